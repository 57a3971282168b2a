//! `fleet.status` and `history.*`: how the fleet stands, and what has changed on it. They ask no minion.

use jiff::Timestamp;
use natron_model::history::{Excerpt, Status};
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, CallError, CallResult, MinionId, Registry, Returned, TimeSpan, arguments, to_data};
use natron_store::HistoryFilter;

use super::RunnerContext;
use super::fleet::no_match;
use super::job_filter::TypedTime;
use crate::access::Rights;
use crate::history::{ChangeSearch, MOST_ENTRIES};
use crate::status;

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
        /// Only the changes of states whose SLS matches this glob.
        sls: Option<String>,
        /// Only the changes of the jobs that this user started.
        user: Option<String>,
        /// Only changes from this date or time on, such as `2026-03-01`.
        start_time: Option<TypedTime>,
        /// Only changes from before this date or time.
        end_time: Option<TypedTime>,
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
    let kind = TargetKind::from_name(kind)?;
    let target = target.map(|expression| Target::new(kind, expression));
    let found = status::minions_for(&context.master, &context.caller.user, rights, target.as_ref());
    context.wait_unless_stopped(found).map_err(CallError::Failed)?.map_err(|error| context.error(error))
}

fn status(context: &RunnerContext, args: FleetStatusOf) -> CallResult {
    let rights = context.rights()?;
    let ids = minions(context, &rights, args.tgt.as_deref(), &args.tgt_type)?;
    if ids.is_empty() {
        return Ok(no_match());
    }
    let report = context.wait(status::report(&context.master, &rights, ids))?;
    let is_all_ok = report.minions.iter().all(|minion| minion.status == Status::Ok);
    Ok(Returned { value: to_data(&report)?, retcode: (!is_all_ok).into() })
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
}

fn changes(context: &RunnerContext, args: Changes) -> CallResult {
    let Changes { tgt, tgt_type, since, name, limit, sls, user, start_time, end_time } = args;
    let Some(query) = Query::new(context, tgt.as_deref(), &tgt_type, since, limit)? else { return Ok(no_match()) };
    let since = Some(query.since).max(start_time.map(|TypedTime(time)| time));
    let before = end_time.map(|TypedTime(time)| time);
    let search = ChangeSearch { minions: query.minions, since, before, name, sls, user, skip: 0, limit };
    let excerpt = search.run(&context.master.store, &query.rights).map_err(|error| context.error(error))?;
    Ok(to_data(&excerpt)?.into())
}

fn drift(context: &RunnerContext, DriftHistory { tgt, tgt_type, since, limit }: DriftHistory) -> CallResult {
    let Some(query) = Query::new(context, tgt.as_deref(), &tgt_type, since, limit)? else { return Ok(no_match()) };
    let filter = HistoryFilter { minions: query.minions.as_deref(), since: query.since };
    let mut entries = context.master.store.drift_history(filter, limit + 1).map_err(|error| context.error(error))?;
    let has_more = entries.len() > limit;
    entries.truncate(limit);
    let found = entries.len();
    let call = Call::new("state.drift");
    entries.retain(|interval| query.rights.may_read(&call, &interval.minion));
    Ok(to_data(&Excerpt { has_more, withheld: found - entries.len(), entries })?.into())
}
