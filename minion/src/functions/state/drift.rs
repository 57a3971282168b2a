//! `state.drift`, `state.repair` and `state.owner`: the functions of the baseline.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use natron_jobs::ClearResult;
use natron_model::condition::DriftReport;
use natron_model::{
    CallError, CallResult, Keywords, Registry, Returned, RunRecord, RunScope, StateResult, Verdict, arguments, to_data,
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
        let Some(repair) = baseline.next_repair(is_automatic) else {
            return Ok(with_record(nothing_to_repair(baseline.drift(caller).len())));
        };
        if is_automatic {
            Baseline::edit(caller, |baseline| baseline.count_repair(&repair));
        }
        let mut options = map! { "test" => self.test, "queue" => self.queue };
        options.retain(|_, value| !value.is_null());
        let run = Run::new(caller, Keywords(options), true)?;
        execute(caller, &run, &run.request(repair.selection()), Work::Repair(&repair))
    }
}

fn nothing_to_repair(drifted: usize) -> RunRecord {
    let (verdict, comment) = match drifted {
        0 => (Verdict::Succeeded, "Nothing has drifted"),
        _ => (Verdict::Failed, "What has drifted was repaired too often, or is from a run that cannot be repeated"),
    };
    let result = StateResult::stand_in("state", "repair", "repair", "repair", verdict);
    let now = Timestamp::now();
    let record =
        RunRecord::of_states(vec![StateResult { comment: comment.to_owned(), ..result }], RunScope::Part, now, now);
    // It has tried nothing, so it says nothing of the host's status.
    RunRecord { is_dry_run: true, ..record }
}
