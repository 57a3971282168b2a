//! `jobs.*`: the history of jobs.

use std::collections::HashSet;

use natron_jobs::JobResult;
use natron_model::target::{KnownMinion, Target, TargetKind};
use natron_model::{
    CallError, CallResult, Jid, JobStatus, MinionId, OneOrMany, Registry, Returned, Revision, arguments,
};
use natron_store::{JobRecord, Standing, StoreError};
use natron_value::{Map, Value, map};

use super::RunnerContext;
use super::job_filter::{JobFilter, TypedTime};
use crate::ledger::is_own;

arguments! {
    /// Lists the jobs that are kept, with who ran what, and on how many minions it ended in each way.
    #[unsupported(ext_source, outputter, display_progress)]
    struct ListJobs for "jobs.list_jobs" {
        /// Only jobs whose function matches one of these globs.
        search_function: OneOrMany<String>,
        /// Only jobs whose target matches one of these globs.
        search_target: OneOrMany<String>,
        /// Only jobs whose `--metadata` has one of these keys with its value.
        search_metadata: Option<Map>,
        /// Only jobs that started at this time or later. Without an offset, it is in UTC.
        start_time: Option<TypedTime>,
        /// Only jobs that started at this time or earlier.
        end_time: Option<TypedTime>,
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

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(list_jobs).add(lookup_jid).add(list_job).add(active);
    registry.add(|context, PrintJob { jid, tgt, tgt_type }| {
        Ok(map! { jid.clone() => list_job(context, ListJob { jid, tgt, tgt_type })? })
    });
}

fn list_jobs(context: &RunnerContext, args: ListJobs) -> CallResult<Map> {
    let filter = JobFilter {
        functions: args.search_function.0,
        targets: args.search_target.0,
        metadata: args.search_metadata.unwrap_or_default(),
        earliest: args.start_time,
        latest: args.end_time,
    };
    let store = &context.master.store;
    let wanted = store.jobs().filter(|job| job.as_ref().map_or(true, |job| filter.passes(job)));
    let mut jobs = Map::new();
    each_readable(context, wanted, |job| {
        let counts = store.standing_counts(&job.jid).map_err(|error| context.error(error))?;
        let counts: Vec<_> = counts.iter().map(|(standing, count)| format!("{count} {}", standing.name())).collect();
        let mut described = describe(&job);
        described.insert("Result", counts.join(", "));
        jobs.insert(&job.jid, described);
        Ok(())
    })?;
    Ok(jobs)
}

/// Gives `take` those of the `listed` jobs that the user may read.
fn each_readable(
    context: &RunnerContext,
    listed: impl Iterator<Item = Result<JobRecord, StoreError>>,
    mut take: impl FnMut(JobRecord) -> CallResult<()>,
) -> CallResult<()> {
    let rights = context.rights()?;
    for job in listed {
        let job = job.map_err(|error| context.error(error))?;
        if rights.may_read_job(&context.master, &job).map_err(|error| context.error(error))? {
            take(job)?;
        }
    }
    Ok(())
}

fn describe(JobRecord { created, order, .. }: &JobRecord) -> Map {
    let mut arguments = order.call.args.clone();
    if !order.call.kwargs.is_empty() {
        arguments.push(order.call.kwargs.clone().into());
    }
    let mut described = map! {
        "Function" => &order.call.function,
        "Arguments" => arguments,
        "Target" => &order.target.expression,
        "Target-type" => order.target.kind.name(),
        "User" => &order.user,
        "StartTime" => created.strftime("%Y, %b %d %T.%6f").to_string(),
    };
    if let Some(metadata) = &order.metadata {
        described.insert("Metadata", metadata);
    }
    described
}

pub(super) fn find(context: &RunnerContext, jid: &str) -> CallResult<JobRecord> {
    let jid: Jid = jid.parse().map_err(CallError::Arguments)?;
    let unknown =
        || CallError::Failed(format!("there is no job {jid}; finished jobs are kept for `keep_jobs_seconds`"));
    context.rights()?.find_job(&context.master, &jid).map_err(|error| context.error(error))?.ok_or_else(unknown)
}

/// The job's minions that a target means. One that goes by id also finds those whose keys are gone.
fn standings(
    context: &RunnerContext,
    jid: &Jid,
    target: Option<&str>,
    kind: &str,
) -> CallResult<Vec<(MinionId, Standing)>> {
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

/// The result on one minion, with its value as it is to stand in the runner's return.
fn shown_result(context: &RunnerContext, job: &JobRecord, minion: &MinionId) -> CallResult<Option<JobResult<Value>>> {
    let Some(result) = context.master.store.result(&job.jid, minion)? else { return Ok(None) };
    let rest = result.with_value(());
    let value = if is_own(job) {
        context.with_steps(&job.jid, result)?
    } else {
        context.for_return(&job.jid, minion, result.into())
    };
    Ok(Some(rest.with_value(value)))
}

fn lookup_jid(context: &RunnerContext, args: LookupJid) -> CallResult {
    let job = find(context, &args.jid)?;
    for Revision { remote, reference, commit } in context.master.store.revisions(&job.jid)? {
        context.caller.remark(&format!("Revision: {remote}@{reference} {commit}"));
    }
    let mut returns = Map::new();
    let mut succeeded = true;
    for (minion, standing) in standings(context, &job.jid, args.tgt.as_deref(), &args.tgt_type)? {
        succeeded &= standing == Standing::Ended(JobStatus::Succeeded);
        let has_returned = matches!(standing, Standing::Ended(status) if status.has_returned());
        let is_wanted = if has_returned { args.returned } else { args.missing };
        if is_wanted {
            let result = shown_result(context, &job, &minion)?;
            if result.as_ref().is_some_and(|result| result.is_state_run) {
                context.show_as_states();
            }
            let pending = || format!("Minion has not returned yet. The job is {} there.", standing.name()).into();
            returns.insert(&minion, result.map_or_else(pending, |result| result.value));
        }
    }
    Ok(Returned { value: returns.into(), retcode: (!succeeded).into() })
}

fn list_job(context: &RunnerContext, args: ListJob) -> CallResult<Map> {
    let job = find(context, &args.jid)?;
    let store = &context.master.store;
    let mut results = Map::new();
    for (minion, standing) in standings(context, &job.jid, args.tgt.as_deref(), &args.tgt_type)? {
        let mut entry =
            map! { "state" => standing.name(), "success" => standing == Standing::Ended(JobStatus::Succeeded) };
        if let Some(result) = shown_result(context, &job, &minion)? {
            entry.update(&map! { "return" => result.value, "retcode" => result.retcode });
        }
        results.insert(&minion, entry);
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

fn active(context: &RunnerContext, _: Active) -> CallResult<Map> {
    let mut jobs = Map::new();
    each_readable(context, context.master.store.unfinished_jobs(), |job| {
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
        Ok(())
    })?;
    Ok(jobs)
}
