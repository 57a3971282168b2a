//! `fleet.status` and `history.*`: how the fleet stands, and what has changed on it. They ask no minion.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use natron_jobs::Order;
use natron_model::history::{ChangeEntry, Excerpt, FailureCause, FailureGroup, FleetStatus, Status};
use natron_model::{
    Call, CallError, CallResult, KeyState, MinionId, Registry, Returned, TimeSpan, arguments, glob, to_data,
};
use natron_secrets::Redacted;
use natron_store::{ChangeDetails, ChangeRecord, HistoryFilter};

use super::RunnerContext;
use super::fleet::no_match;
use crate::access::Rights;
use crate::status::Statuses;

const MOST_ENTRIES: usize = 10_000;

arguments! {
    /// Says of each minion whether it is ok, failed, drifted, held, stale or has never run. Fails unless all are ok.
    struct FleetStatusOf for "fleet.status" {
        /// The minions. Without a target, all that the user may know of.
        tgt: Option<String>,
        /// The kind of target, such as `grain` or `compound`.
        tgt_type: String = "glob",
    }

    /// Lists what state runs have changed, newest first.
    struct Changes for "history.changes" {
        /// The minions. Without a target, all that the user may know of.
        tgt: Option<String>,
        /// The kind of target, such as `grain` or `compound`.
        tgt_type: String = "glob",
        /// How far to go back, such as `30d`.
        since: Option<TimeSpan>,
        /// Only the paths, packages and other resources whose names match this glob.
        name: Option<String>,
        /// The most changes to show, up to 10,000.
        limit: usize = 200,
    }

    /// Lists from when until when resources had drifted, newest first.
    struct DriftHistory for "history.drift" {
        /// The minions. Without a target, all that the user may know of.
        tgt: Option<String>,
        /// The kind of target, such as `grain` or `compound`.
        tgt_type: String = "glob",
        /// How far to go back, such as `30d`.
        since: Option<TimeSpan>,
        /// The most intervals to show, up to 10,000.
        limit: usize = 200,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(status).add(changes).add(drift);
}

fn minions(context: &RunnerContext, rights: &Rights, target: Option<&str>, kind: &str) -> CallResult<Vec<MinionId>> {
    let Some(target) = target else {
        let all: Vec<_> = context.read(|ledger| ledger.keys.ids(KeyState::Accepted).cloned().collect())?;
        return Ok(all.into_iter().filter(|id| rights.reaches(id)).collect());
    };
    // Those that the target may mean must not be passed over in silence.
    let selected = context.select(target, kind, None)?;
    let excluded = selected.excluded.into_iter().map(|exclusion| exclusion.minion);
    Ok(selected.matched.into_iter().chain(excluded).collect::<BTreeSet<_>>().into_iter().collect())
}

fn status(context: &RunnerContext, args: FleetStatusOf) -> CallResult {
    let rights = context.rights()?;
    let ids = minions(context, &rights, args.tgt.as_deref(), &args.tgt_type)?;
    if ids.is_empty() {
        return Ok(no_match());
    }
    let connections: Vec<_> =
        context.read(|ledger| ids.into_iter().map(|id| (ledger.fleet.is_connected(&id), id)).collect())?;
    let statuses = Statuses::read(&context.master).map_err(|error| context.error(error))?;

    let highstate = Call::new("state.apply");
    let withheld =
        FailureCause { state: None, comment: "Only who may run state.apply there sees the cause".to_owned() };
    let mut groups = HashMap::<&FailureCause, Vec<MinionId>>::new();
    let mut minions = Vec::new();
    for (is_connected, id) in connections {
        let mut status = statuses.of(&id, is_connected);
        if let Some(cause) = statuses.failure(&id) {
            let cause = if rights.may_read(&highstate, &id) { cause } else { &withheld };
            status.reason.get_or_insert_with(|| cause.state.as_ref().map_or(&cause.comment, |state| &state.id).clone());
            groups.entry(cause).or_default().push(id);
        }
        minions.push(status);
    }
    let mut failures: Vec<_> =
        groups.into_iter().map(|(cause, minions)| FailureGroup { cause: cause.clone(), minions }).collect();
    failures.sort_by_cached_key(|group| (std::cmp::Reverse(group.minions.len()), group.minions.first().cloned()));
    let is_all_ok = minions.iter().all(|minion| minion.status == Status::Ok);
    Ok(Returned { value: to_data(&FleetStatus { minions, failures })?, retcode: (!is_all_ok).into() })
}

/// What the history's runners share.
struct Query {
    rights: Rights,
    /// `None` is all, also those whose keys are gone.
    minions: Option<Vec<MinionId>>,
    since: Timestamp,
}

impl Query {
    /// `None` if the target matches nothing.
    fn new(
        context: &RunnerContext,
        target: Option<&str>,
        kind: &str,
        since: Option<TimeSpan>,
        limit: usize,
    ) -> CallResult<Option<Query>> {
        if !(1..=MOST_ENTRIES).contains(&limit) {
            return Err(CallError::arguments(format!("the argument 'limit' must be from 1 to {MOST_ENTRIES}")));
        }
        let rights = context.rights()?;
        let is_all = context.caller.user.is_unlimited() && target.is_none_or(|target| target == "*" && kind == "glob");
        let minions = if is_all { None } else { Some(minions(context, &rights, target, kind)?) };
        let since = since.and_then(|TimeSpan(time)| Timestamp::now().checked_sub(time).ok());
        let query = Query { rights, minions, since: since.unwrap_or(Timestamp::UNIX_EPOCH) };
        Ok(Some(query).filter(|query| query.minions.as_ref().is_none_or(|minions| !minions.is_empty())))
    }

    fn filter(&self) -> HistoryFilter<'_> {
        HistoryFilter { minions: self.minions.as_deref(), since: self.since }
    }
}

/// `found` has one more than the limit if there are more. `show` gives `None` for what the user may not read.
fn excerpt<R, T: serde::Serialize>(mut found: Vec<R>, limit: usize, show: impl FnMut(R) -> Option<T>) -> CallResult {
    let has_more = found.len() > limit;
    found.truncate(limit);
    let count = found.len();
    let entries: Vec<T> = found.into_iter().filter_map(show).collect();
    Ok(Returned { value: to_data(&Excerpt { has_more, withheld: count - entries.len(), entries })?, retcode: 0 })
}

fn changes(context: &RunnerContext, Changes { tgt, tgt_type, since, name, limit }: Changes) -> CallResult {
    let Some(query) = Query::new(context, tgt.as_deref(), &tgt_type, since, limit)? else { return Ok(no_match()) };
    let store = &context.master.store;
    let mut found = Vec::new();
    let may_read = |ChangeRecord { jid, minion, .. }: &ChangeRecord| {
        let is_allowed =
            |orders: HashMap<_, Redacted<Order>>| orders.values().any(|it| query.rights.may_read(&it.call, minion));
        context.caller.user.is_unlimited() || store.changing_jobs(&[jid]).is_ok_and(is_allowed)
    };
    let take = |record: ChangeRecord| {
        // Even a count of the hidden matches would tell of their names.
        if name
            .as_ref()
            .is_none_or(|name| glob::matches(name, &record.details.change.resource.name) && may_read(&record))
        {
            found.push(record);
        }
        found.len() <= limit
    };
    store
        .history(query.filter(), name.as_deref().map_or("", longest_literal), take)
        .map_err(|error| context.error(error))?;
    let jids: Vec<_> = found.iter().map(|record| &record.jid).collect::<BTreeSet<_>>().into_iter().collect();
    let orders = store.changing_jobs(&jids).map_err(|error| context.error(error))?;

    excerpt(found, limit, |ChangeRecord { jid, minion, time, details, .. }| {
        let order = orders.get(&jid).filter(|order| query.rights.may_read(&order.call, &minion))?;
        let ChangeDetails { state, revision, cause, change, diff } = details;
        Some(ChangeEntry {
            time,
            minion,
            user: order.user.clone(),
            jid,
            function: order.call.function.clone(),
            revision,
            state,
            cause,
            resource: change.resource,
            before: change.before,
            after: change.after,
            diff,
        })
    })
}

/// A text that every match of the glob holds.
fn longest_literal(glob: &str) -> &str {
    let before_class = glob.split('[').next().unwrap_or_default();
    before_class.split(['*', '?']).max_by_key(|part| part.len()).unwrap_or_default()
}

fn drift(context: &RunnerContext, DriftHistory { tgt, tgt_type, since, limit }: DriftHistory) -> CallResult {
    let Some(query) = Query::new(context, tgt.as_deref(), &tgt_type, since, limit)? else { return Ok(no_match()) };
    let found = context.master.store.drift_history(query.filter(), limit + 1).map_err(|error| context.error(error))?;
    let call = Call::new("state.drift");
    excerpt(found, limit, |interval| query.rights.may_read(&call, &interval.minion).then_some(interval))
}
