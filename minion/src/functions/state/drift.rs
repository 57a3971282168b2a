//! `state.drift`, `state.repair` and `state.owner`: the functions of the baseline.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use natron_jobs::ClearResult;
use natron_model::condition::DriftReport;
use natron_model::{
    CallError, CallResult, Keywords, Registry, Return, Returned, RunRecord, RunScope, StateResult, Verdict, arguments,
    to_data,
};
use natron_value::{Value, map};

use super::apply::RunsStates;
use super::execute::{Work, execute, with_record};
use super::options::Run;
use crate::baseline::{self, Baseline, Extent};
use crate::session::Session;

arguments! {
    /// Looks at all that the last runs have left, and lists what has changed since. It fails if anything has.
    #[nature(read_only, varies)]
    struct Drift for "state.drift" {}

    /// Names the states that manage a path. It fails if none does.
    #[nature(read_only)]
    struct Owner for "state.owner" {
        /// The path, or the name of a package, service, account or other resource.
        name: String,
    }

    /// Applies again only the states whose resources have drifted, and those that react to them.
    #[nature(runs_states)]
    pub(super) struct RepairDrift for "state.repair" {
        /// Shows what would change, and changes nothing.
        test: Option<bool>,
        /// Waits for a run that is under way, instead of failing.
        queue: Option<bool>,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(drift).add(owner);
}

fn sweep(session: &Session) -> CallResult<Baseline> {
    let swept = baseline::sweep(session, Extent::Everything);
    let baseline = swept.map_err(|error| CallError::failed(format!("cannot look for drift: {error}")))?;
    session.job.daemon.condition_changed();
    Ok(baseline)
}

fn drift(session: &Arc<Session>, _: Drift) -> CallResult {
    let baseline = sweep(session)?;
    let report = DriftReport { watched: baseline.watched_count(), drift: baseline.drift(session) };
    Ok(Returned { value: to_data(&report)?, retcode: (!report.drift.is_empty()).into() })
}

fn owner(session: &Arc<Session>, Owner { name }: Owner) -> CallResult<Value> {
    let baseline = Baseline::read(&session.job.data_dir);
    let path = Path::new(&name);
    let real_path = session.host.real_path(path).ok().filter(|_| path.is_absolute());
    let names = [Some(path.components().as_path()), real_path.as_deref()];
    let mut owners = names.into_iter().flatten().map(|name| baseline.owners_of(&name.to_string_lossy()));
    match owners.find(|owners| !owners.is_empty()) {
        Some(owners) => to_data(&owners),
        None => Err(CallError::failed(format!("no state of the last runs manages {name}"))),
    }
}

impl RunsStates for RepairDrift {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        let is_automatic = caller.job.starter.is_automatic;
        let baseline = sweep(caller)?;
        let is_local = caller.job.master.line().is_none();
        let Some(repair) = baseline.next_repair(is_automatic, is_local) else {
            let now = Timestamp::now();
            let mut result = with_record(RunRecord::of_states(Vec::new(), RunScope::Part, now, now));
            conclude(caller, &mut result);
            return Ok(result);
        };
        if is_automatic {
            Baseline::edit(caller, |baseline| baseline.count_repair(&repair));
        }
        let mut options = map! { "test" => self.test, "queue" => self.queue };
        options.retain(|_, value| !value.is_null());
        let run = Run::new(caller, Keywords(options), true)?;
        let mut result = execute(caller, &run, &run.request(repair.selection()), Work::Repair(&repair))?;
        conclude(caller, &mut result);
        Ok(result)
    }
}

/// A repair that leaves drift has failed. No state has, so the host counts as drifted and not as failed.
fn conclude(session: &Session, result: &mut ClearResult) {
    let Return::Run(record) = result.value.expose_mut() else { return };
    if record.is_dry_run || !record.succeeded() {
        return;
    }
    let left = Baseline::read(&session.job.data_dir).drift(session).len();
    let say = |verdict, comment: &str| StateResult {
        comment: comment.to_owned(),
        ..StateResult::stand_in("state", "repair", "repair", "repair", verdict)
    };
    if left > 0 {
        let comment =
            format!("No repair could put {left} of the resources right. See state.drift, and run a highstate.");
        record.append([say(Verdict::Pending, &comment)]);
        result.overrule();
    } else if record.states.is_empty() {
        record.append([say(Verdict::Succeeded, "Nothing has drifted")]);
    }
}
