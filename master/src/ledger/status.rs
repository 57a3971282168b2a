//! Keeping each minion's status up to date: from the results of its runs, and from what it says of its host.

use std::collections::HashMap;

use anyhow::ensure;
use jiff::Timestamp;
use natron_jobs::{JobResult, Order};
use natron_model::condition::{Condition, Drift};
use natron_model::history::FailureCause;
use natron_model::{Call, Jid, JobStatus, MinionId, RunScope, StateResult, Verdict};
use natron_secrets::Redacted;
use natron_store::{ConditionChange, LastRun, RunOutcome, Write};
use natron_value::Value;

use super::{Batch, Ledger, Link, applies_states};
use crate::events::tags;

const LARGEST_CONDITION: usize = 4 << 20;
const LONGEST_CAUSE: usize = 300;
const LONGEST_REVISION: usize = 256;
/// The options that leave a highstate whole.
const PLAIN_OPTIONS: [&str; 6] = ["test", "queue", "concurrent", "failhard", "undo_on_failure", "confirm_within"];

type Parts<'a> = (Timestamp, &'a Jid, &'a Redacted<Order>, &'a JobResult);

/// Notes a result, if it says whether the minion is as it should be.
pub fn note_result(batch: &mut Batch, minion: &MinionId, jid: &Jid, order: &Redacted<Order>, result: &JobResult) {
    if outcome(&order.call, result).is_some() {
        batch.write(Write::LastRun(minion.clone(), Redacted::derive((batch.now, jid, order, result), last_run)));
    }
}

/// Likewise for one that replaces "interrupted". It counts only if no later run has ended since.
pub fn note_late_result(batch: &mut Batch, minion: &MinionId, jid: &Jid, order: &Redacted<Order>, result: &JobResult) {
    if applies_states(&order.call.function) && !order.call.asks_for_dry_run() {
        batch.write(Write::LateLastRun(minion.clone(), Redacted::derive((batch.now, jid, order, result), last_run)));
    }
}

fn last_run((time, jid, order, result): Parts<'_>) -> LastRun {
    let revision = result.value.as_run().and_then(|record| record.revision.as_ref());
    LastRun {
        jid: jid.clone(),
        time,
        revision: revision.map(|revision| revision.label().chars().take(LONGEST_REVISION).collect()),
        outcome: outcome(&order.call, result).unwrap_or(RunOutcome::Partial),
    }
}

/// Any real run can fail a minion, but only a whole highstate can clear it.
fn outcome(call: &Call, result: &JobResult) -> Option<RunOutcome> {
    if result.is_checked && result.status == JobStatus::Failed && !result.is_state_run {
        return Some(RunOutcome::Failed(FailureCause {
            state: None,
            comment: "Its health check has failed".to_owned(),
        }));
    }
    if !applies_states(&call.function) || result.is_refused || call.asks_for_dry_run() {
        return None;
    }
    let failed = || Some(RunOutcome::Failed(cause(result)));
    match (result.value.as_run(), result.status) {
        (Some(record), _) if record.is_dry_run || record.scope == RunScope::Held => None,
        (Some(record), JobStatus::Succeeded) => match record.scope {
            RunScope::Whole => Some(RunOutcome::Converged),
            RunScope::Undo => Some(RunOutcome::Undone),
            RunScope::Override => Some(RunOutcome::Overridden),
            RunScope::Part | RunScope::Held | RunScope::TakenBack => None,
        },
        // A repair that has left drift.
        (Some(record), _) if record.scope == RunScope::Part && record.succeeded() && !result.is_checked => None,
        (Some(_), _) | (None, JobStatus::Interrupted | JobStatus::Killed) => failed(),
        // A slip in a typed call is no fault of the host's.
        (None, _) if !is_plain_highstate(call) => None,
        (None, JobStatus::Failed) => failed(),
        // From a minion of the first release, which sends no record.
        (None, JobStatus::Succeeded) => {
            let states = result.value.states()?;
            states.iter().all(|state| state.verdict == Verdict::Succeeded).then_some(RunOutcome::Converged)
        }
        (None, _) => None,
    }
}

fn is_plain_highstate(call: &Call) -> bool {
    let is_plain = |key: &Value| key.as_str().is_some_and(|key| PLAIN_OPTIONS.contains(&key));
    natron_catalogue::nature(&call.function).applies_top_file
        && call.args.is_empty()
        && call.kwargs.keys().all(is_plain)
}

fn cause(result: &JobResult) -> FailureCause {
    let states = result.value.states().unwrap_or_default();
    let failed = states.iter().find(|state| state.verdict == Verdict::Failed);
    let text = match failed {
        Some(state) => state.comment.clone(),
        None if !states.is_empty() => "The run failed, though none of its states did".to_owned(),
        None => result.value.to_value().one_or_many().first().map(Value::to_string).unwrap_or_default(),
    };
    let first_line = text.trim().lines().next().unwrap_or_default();
    FailureCause { state: failed.map(StateResult::label), comment: first_line.chars().take(LONGEST_CAUSE).collect() }
}

/// Whether the result calls for an undo when its job is taken back.
pub fn may_have_changed(result: &JobResult) -> bool {
    let has_changed = |state: &StateResult| match result.value.as_run() {
        Some(record) if record.is_dry_run || record.scope == RunScope::TakenBack => false,
        Some(_) if !state.lacks_resources => state.has_changed_host(),
        _ => state.has_changes() && state.verdict != Verdict::Pending,
    };
    matches!(result.status, JobStatus::Interrupted | JobStatus::Killed)
        || result.value.states().is_some_and(|states| states.iter().any(has_changed))
}

impl Ledger {
    /// `size` is the message's on the wire.
    pub fn take_condition(
        &mut self,
        batch: &mut Batch,
        link: &Link,
        mut condition: Redacted<Condition>,
        size: usize,
    ) -> anyhow::Result<()> {
        let is_within_limits = size <= LARGEST_CONDITION && condition.drift.len() <= Condition::MOST_DRIFT;
        ensure!(
            is_within_limits,
            "it is limited to {} MiB and {} resources",
            LARGEST_CONDITION >> 20,
            Condition::MOST_DRIFT
        );
        ensure!(self.fleet.is_daemon(link), "only the minion's daemon reports it");
        self.admit(batch, link, size)?;
        let minion = &link.minion;
        let stored = Redacted::by_shape(batch.read(&self.store, |store| store.condition(minion))?);

        let begun = Redacted::derive((&condition, &stored), |(now, before)| missing_from(&before.drift, &now.drift));
        let ended = Redacted::derive((&condition, &stored), |(now, before)| missing_from(&now.drift, &before.drift));
        tags::drift(batch, minion, "begin", &begun);
        tags::drift(batch, minion, "end", &ended);
        condition.edit(&stored, |now, before| {
            let known = by_identity(&before.drift);
            now.drift.retain(|drift| known.get(&(&drift.resource, drift.since)).is_none_or(|known| *known != drift));
        });
        let change = ConditionChange { time: batch.now, current: condition, ended: ended.into_inner() };
        batch.write(Write::Condition(minion.clone(), Box::new(change)));
        Ok(())
    }
}

fn by_identity(all: &[Drift]) -> HashMap<(&natron_model::ResourceId, Timestamp), &Drift> {
    all.iter().map(|drift| ((&drift.resource, drift.since), drift)).collect()
}

/// Those of `others` that are not among `known`.
fn missing_from(known: &[Drift], others: &[Drift]) -> Vec<Drift> {
    let known = by_identity(known);
    others.iter().filter(|drift| !known.contains_key(&(&drift.resource, drift.since))).cloned().collect()
}
