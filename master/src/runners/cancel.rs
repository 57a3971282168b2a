//! `jobs.cancel`: stopping a rollout, a held job or an orchestration, whichever master has it.

use std::time::{Duration, Instant};

use natron_jobs::Order;
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, CallError, CallResult, Jid, JobStatus, MinionId, Registry, Returned, arguments};
use natron_store::{JobRecord, Standing, Store, StoreError};
use natron_value::{Map, Value};

use super::RunnerContext;
use crate::ledger::{Halt, is_own};

/// Long enough for another master to take over the job of one that has died.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);
/// A message to a master that dies is lost, and a kill finds nothing while the job's process is only starting.
const REPEAT: Duration = Duration::from_secs(1);
const KILL_ROUNDS: usize = 5;

arguments! {
    /// Lets nothing further of a job start: no waiting minion, and no step of an orchestration. Returns how the job,
    /// and each step that was under way, stands on its minions.
    struct Cancel for "jobs.cancel" {
        /// The job's id.
        jid: String,
        /// Also ends what is running, as `saltutil.kill_job` does. It fails if something could not be ended.
        kill: bool = false,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(cancel);
}

fn cancel(context: &RunnerContext, Cancel { jid, kill }: Cancel) -> CallResult {
    let store = &context.master.store;
    let job = super::jobs::find(context, &jid)?;
    let jid = &job.jid;
    let mut affected = under_way(store, jid)?;
    if affected.is_empty() {
        context.caller.remark(&format!("The job {jid} had already ended."));
    } else {
        halt(context, jid, kill)?;
        // An orchestration may have begun one more step meanwhile.
        affected.extend(under_way(store, jid)?);
    }
    let mut survivors = Vec::new();
    if kill {
        survivors = kill_running(context, jid)?;
    }

    let mut report = Map::new();
    for job in affected.iter().chain([&job]) {
        report.insert(&job.jid, minions_by_standing(store, &job.jid)?);
    }
    if !survivors.is_empty() {
        let names: Vec<_> = survivors.iter().map(MinionId::as_str).collect();
        context
            .caller
            .remark(&format!("Nothing further starts, but the job may still be at work on: {}", names.join(", ")));
    }
    Ok(Returned { value: report.into(), retcode: (!survivors.is_empty()).into() })
}

/// The job and its steps, as far as they have not ended.
fn under_way(store: &Store, jid: &Jid) -> Result<Vec<JobRecord>, StoreError> {
    let is_meant = |job: &JobRecord| job.jid == *jid || job.order.parents.contains(jid);
    store.unfinished_jobs().filter(|job| job.as_ref().map_or(true, is_meant)).collect()
}

/// Returns once every master that has a part of the job has stopped it.
fn halt(context: &RunnerContext, jid: &Jid, kills: bool) -> CallResult<()> {
    let store = &context.master.store;
    let is_heeded = || {
        for job in under_way(store, jid)? {
            if !store.cancellation(&job.jid)?.is_some_and(|cancellation| cancellation.is_heeded) {
                return Ok(false);
            }
        }
        Ok(true)
    };
    let since = Instant::now();
    while since.elapsed() < PATIENCE {
        let cancelled = jid.clone();
        let halt = Halt::Cancel { user: context.caller.user.name().to_owned(), kills };
        context.wait(context.master.ledger.ask(move |ledger, batch| ledger.halt(batch, cancelled, halt)))?;
        if comes_true(is_heeded)? {
            return Ok(());
        }
    }
    Err(CallError::failed("the cancellation is on record, but the master that has the job has not answered"))
}

/// Returns where the job may still be at work.
fn kill_running(context: &RunnerContext, jid: &Jid) -> CallResult<Vec<MinionId>> {
    let store = &context.master.store;
    let mut jobs = under_way(store, jid)?;
    jobs.extend(store.job(jid)?.filter(|job| jobs.iter().all(|other| other.jid != job.jid)));
    let all_at_work = || -> Result<Vec<MinionId>, StoreError> {
        let mut minions = Vec::new();
        for job in &jobs {
            minions.extend(at_work(store, &job.jid)?);
        }
        Ok(minions)
    };
    for _ in 0..KILL_ROUNDS {
        let mut has_missed_one = false;
        for job in jobs.iter().filter(|job| !is_own(job)) {
            let minions = at_work(store, &job.jid)?;
            if minions.is_empty() {
                continue;
            }
            let ids: Vec<_> = minions.iter().map(MinionId::as_str).collect();
            let call = Call::new("saltutil.kill_job").arg(&job.jid);
            let order = Order::new(Target::new(TargetKind::List, ids.join(",")), call, context.caller.user.name());
            let results = context.gather(order, |_, _, result| result.redacted.status)?;
            has_missed_one |= results.iter().any(|(_, status)| *status != JobStatus::Succeeded);
        }
        if comes_true(|| Ok(all_at_work()?.is_empty()))? || has_missed_one {
            break;
        }
    }
    Ok(all_at_work()?)
}

fn at_work(store: &Store, jid: &Jid) -> Result<Vec<MinionId>, StoreError> {
    let mut minions = Vec::new();
    for (minion, standing) in store.standings(jid)? {
        if standing == Standing::Running || store.has_commands_left(jid, &minion, standing)? {
            minions.push(minion);
        }
    }
    Ok(minions)
}

/// Whether the store shows something within [`REPEAT`].
fn comes_true(check: impl Fn() -> Result<bool, StoreError>) -> Result<bool, StoreError> {
    let since = Instant::now();
    while !check()? {
        if since.elapsed() > REPEAT {
            return Ok(false);
        }
        std::thread::sleep(POLL);
    }
    Ok(true)
}

fn minions_by_standing(store: &Store, jid: &Jid) -> Result<Map, StoreError> {
    let mut groups = Map::new();
    for (minion, standing) in store.standings(jid)? {
        if let Value::List(minions) = groups.get_or_insert_with(standing.name(), || Value::List(Vec::new())) {
            minions.push((&minion).into());
        }
    }
    Ok(groups)
}
