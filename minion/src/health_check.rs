//! `--health-check`: an SLS that must succeed after a job for the job to count as a success.

use std::sync::atomic::Ordering;

use natron_jobs::{FullResult, JobResult};
use natron_model::{Call, JobStatus, Return, StateResult, Verdict};
use natron_value::{Value, map};

use crate::session::Session;

/// A job that has failed is not checked, and neither is a dry run, since the check could change something.
pub fn make(session: &Session, call: &Call, sls: &str, result: &mut FullResult) {
    let is_dry_run = call.asks_for_dry_run() || result.redacted.value.as_run().is_some_and(|record| record.is_dry_run);
    result.redacted.is_checked = result.redacted.status == JobStatus::Succeeded;
    if !result.redacted.is_checked || is_dry_run {
        return;
    }
    session.job.is_checking_health.store(true, Ordering::Relaxed);
    let check = session.run(&Call { kwargs: map! { "queue" => true }, ..Call::new("state.apply").arg(sls) }).redacted;
    result.edit(&check, add_to_return);
    if !has_passed(&check) {
        result.redacted.overrule();
    }
}

fn has_passed(check: &JobResult) -> bool {
    let is_proof = |states: &[StateResult]| states.iter().all(|state| state.verdict == Verdict::Succeeded);
    check.retcode == 0 && check.value.states().is_some_and(|states| is_proof(&states))
}

fn add_to_return(value: &mut Return, check: &JobResult) {
    match value {
        Return::Run(record) => record.append(as_states(check)),
        Return::Data(_) if has_passed(check) => {}
        Return::Data(data) => {
            let failed = as_states(check).into_iter().filter(|state| state.verdict != Verdict::Succeeded);
            let mut report = map! { "return" => std::mem::take(data) };
            failed.for_each(|state| drop(report.insert(state.id, state.comment)));
            *data = report.into();
        }
    }
}

/// What a check does is no part of the history of changes, since undo does not know of it.
fn as_states(check: &JobResult) -> Vec<StateResult> {
    let Some(states) = check.value.states().filter(|states| !states.is_empty()) else {
        let errors: Vec<_> = check.value.to_value().one_or_many().iter().map(Value::to_string).collect();
        let stand_in = StateResult::stand_in("state", "apply", "health check", "health check", Verdict::Failed);
        return vec![StateResult { comment: format!("It ran no state. {}", errors.join("\n")), ..stand_in }];
    };
    let marked = |state: &StateResult| StateResult {
        id: format!("health check: {}", state.id),
        applied: Vec::new(),
        ..state.clone()
    };
    states.iter().map(marked).collect()
}
