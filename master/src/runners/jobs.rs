//! `jobs.*`: the history of jobs.

use std::collections::HashSet;

use natron_model::target::{KnownMinion, Target, TargetKind};
use natron_model::{
    CallError, CallResult, Ending, Jid, MinionId, OneOrMany, Outcome, Registry, Returned, arguments, glob,
};
use natron_store::{JobRecord, Revision, Standing, Store, StoreError};
use natron_value::{Map, Value, map};

use super::Context;
use crate::ledger::is_own;

arguments! {
    /// Lists the jobs that are kept, with who ran what.
    #[unsupported(ext_source, outputter, search_metadata, start_time, end_time, display_progress)]
    struct ListJobs for "jobs.list_jobs" {
        /// Only jobs whose function matches one of these globs.
        search_function: OneOrMany<String>,
        /// Only jobs whose target matches one of these globs.
        search_target: OneOrMany<String>,
    }

    /// Shows what a job gave on each minion, or why it gave nothing. Fails unless it succeeded on all.
    #[unsupported(ext_source, display_progress)]
    struct LookupJid for "jobs.lookup_jid" {
        /// The job's id.
        jid: String,
        /// Whether to show the minions that returned.
        returned: bool = true,
        /// Whether to show the minions that did not.
        missing: bool = true,
        /// Only those of the job's minions that match this target.
        tgt: Option<String>,
        /// The kind of target, such as `list` or `grain`.
        tgt_type: String = "glob",
    }

    /// Shows a job with its standing and return on each minion.
    #[unsupported(ext_source, display_progress)]
    struct ListJob for "jobs.list_job" {
        /// The job's id.
        jid: String,
        /// Only those of the job's minions that match this target.
        tgt: Option<String>,
        /// The kind of target, such as `list` or `grain`.
        tgt_type: String = "glob",
    }

    /// Shows what `jobs.list_job` does, under the job's id.
    #[unsupported(ext_source)]
    struct PrintJob for "jobs.print_job" {
        /// The job's id.
        jid: String,
        /// Only those of the job's minions that match this target.
        tgt: Option<String>,
        /// The kind of target, such as `list` or `grain`.
        tgt_type: String = "glob",
    }

    /// Lists the jobs that are under way, and how far each minion has come.
    #[unsupported(display_progress)]
    struct Active for "jobs.active" {}
}

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_jobs).add(lookup_jid).add(list_job).add(active);
    registry.add(|context, PrintJob { jid, tgt, tgt_type }| {
        Ok(map! { jid.clone() => list_job(context, ListJob { jid, tgt, tgt_type })? })
    });
}

fn list_jobs(context: &Context, args: ListJobs) -> CallResult<Map> {
    let passes = |globs: &[String], text: &str| globs.is_empty() || globs.iter().any(|glob| glob::matches(glob, text));
    let mut jobs = readable(context, Store::jobs)?;
    jobs.retain(|job| passes(&args.search_function.0, &job.order.call.function));
    jobs.retain(|job| passes(&args.search_target.0, &job.order.target.expression));
    Ok(jobs.iter().map(|job| (&job.jid, describe(job))).collect())
}

/// Those of the `listed` jobs that the user may read.
fn readable(context: &Context, listed: fn(&Store) -> Result<Vec<JobRecord>, StoreError>) -> CallResult<Vec<JobRecord>> {
    let (rights, master) = (context.rights()?, &context.master);
    let check = |job| rights.may_read_job(master, &job).map(|may_read| may_read.then_some(job)).transpose();
    let jobs = listed(&master.store).and_then(|jobs| jobs.into_iter().filter_map(check).collect());
    jobs.map_err(|error| context.error(error))
}

fn describe(JobRecord { created, order, .. }: &JobRecord) -> Map {
    let mut arguments = order.call.args.clone();
    if !order.call.kwargs.is_empty() {
        arguments.push(order.call.kwargs.clone().into());
    }
    map! {
        "Function" => &order.call.function,
        "Arguments" => arguments,
        "Target" => &order.target.expression,
        "Target-type" => order.target.kind.name(),
        "User" => &order.user,
        "StartTime" => created.strftime("%Y, %b %d %T.%6f").to_string(),
    }
}

pub(super) fn find(context: &Context, jid: &str) -> CallResult<JobRecord> {
    let jid: Jid = jid.parse().map_err(CallError::Arguments)?;
    let unknown =
        || CallError::Failed(format!("there is no job {jid}; finished jobs are kept for `keep_jobs_seconds`"));
    context.rights()?.find_job(&context.master, &jid).map_err(|error| context.error(error))?.ok_or_else(unknown)
}

/// The job's minions that a target means. One that goes by id also finds those whose keys are gone.
fn standings(context: &Context, jid: &Jid, target: Option<&str>, kind: &str) -> CallResult<Vec<(MinionId, Standing)>> {
    let mut standings = context.master.store.standings(jid)?;
    let Some(expression) = target else { return Ok(standings) };
    let matcher =
        Target::new(TargetKind::from_name(kind)?, expression).parse(&context.master.config.common.nodegroups)?;
    if matcher.reads_grains() || matcher.reads_pillar() {
        let matched: HashSet<_> = context.select(expression, kind, None)?.matched.into_iter().collect();
        standings.retain(|(minion, _)| matched.contains(minion));
    } else {
        let by_id = |id: &MinionId| KnownMinion { id: id.clone(), grains: Map::new(), pillar: Map::new() };
        standings.retain(|(minion, _)| matcher.matches(&by_id(minion)));
    }
    if standings.is_empty() {
        return Err(CallError::Failed(format!("none of the minions of the job {jid} matches '{expression}'")));
    }
    Ok(standings)
}

fn outcome(context: &Context, job: &JobRecord, minion: &MinionId) -> CallResult<Option<Outcome>> {
    let Some(outcome) = context.master.store.outcome(&job.jid, minion)? else { return Ok(None) };
    Ok(Some(if is_own(job) {
        context.with_steps(&job.jid, outcome)?
    } else {
        context.for_return(&job.jid, minion, outcome)
    }))
}

fn lookup_jid(context: &Context, args: LookupJid) -> CallResult {
    let job = find(context, &args.jid)?;
    for Revision { remote, reference, commit } in context.master.store.revisions(&job.jid)? {
        context.caller.remark(&format!("Revision: {remote}@{reference} {commit}"));
    }
    let (mut returns, mut succeeded) = (Map::new(), true);
    for (minion, standing) in standings(context, &job.jid, args.tgt.as_deref(), &args.tgt_type)? {
        succeeded &= standing == Standing::Ended(Ending::Succeeded);
        let has_returned = matches!(standing, Standing::Ended(Ending::Succeeded | Ending::Failed));
        if if has_returned { args.returned } else { args.missing } {
            let outcome = outcome(context, &job, &minion)?;
            if outcome.as_ref().is_some_and(|outcome| outcome.is_state_run) {
                context.show_as_states();
            }
            let pending = || format!("Minion has not returned yet. The job is {} there.", standing.name()).into();
            returns.insert(&minion, outcome.map_or_else(pending, |outcome| outcome.value));
        }
    }
    Ok(Returned { value: returns.into(), retcode: (!succeeded).into() })
}

fn list_job(context: &Context, args: ListJob) -> CallResult<Map> {
    let (job, store) = (find(context, &args.jid)?, &context.master.store);
    let mut results = Map::new();
    for (minion, standing) in standings(context, &job.jid, args.tgt.as_deref(), &args.tgt_type)? {
        let mut result =
            map! { "state" => standing.name(), "success" => standing == Standing::Ended(Ending::Succeeded) };
        if let Some(outcome) = outcome(context, &job, &minion)? {
            result.update(&map! { "return" => outcome.value, "retcode" => outcome.retcode });
        }
        results.insert(&minion, result);
    }
    let mut described = describe(&job);
    described.update(&map! { "jid" => &job.jid, "Minions" => results.keys().collect::<Value>(), "Result" => results });
    if let Some(cancellation) = store.cancellation(&job.jid)? {
        described.insert("Cancelled-by", cancellation.user);
    }
    let revisions = store.revisions(&job.jid)?;
    if !revisions.is_empty() {
        let describe = |it: Revision| map! { "remote" => it.remote, "ref" => it.reference, "commit" => it.commit };
        described.insert("Revisions", revisions.into_iter().map(describe).collect::<Value>());
    }
    Ok(described)
}

fn active(context: &Context, _: Active) -> CallResult<Map> {
    let mut jobs = Map::new();
    for job in readable(context, Store::unfinished_jobs)? {
        let standings = context.master.store.standings(&job.jid)?;
        let those = |is_wanted: fn(Standing) -> bool| -> Value {
            standings.iter().filter(|(_, standing)| is_wanted(*standing)).map(|(minion, _)| minion).collect()
        };
        let mut described = describe(&job);
        described.update(&map! {
            "Running" => those(|standing| standing == Standing::Running),
            "Waiting" => those(|standing| standing == Standing::Waiting),
            "Returned" => those(|standing| matches!(standing, Standing::Ended(_))),
        });
        jobs.insert(&job.jid, described);
    }
    Ok(jobs)
}
