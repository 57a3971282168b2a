//! The jobs that the master runs itself, such as orchestrations. They are in the history, but never delivered.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use natron_jobs::{JobResult, Order};
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, Jid, JobStatus, MinionId};
use natron_secrets::Redacted;
use natron_store::{Cancellation, JobRecord, Store, StoreError, Write};

use crate::ledger::{Batch, Ledger};
use crate::stop::Stop;

/// Stands before a runner's name in the history. No minion has a module of that name.
const PREFIX: &str = "runner.";

pub fn is_own(job: &JobRecord) -> bool {
    job.order.call.function.starts_with(PREFIX)
}

/// The master's own jobs that are under way. Their threads go on whatever becomes of a commit, so these are never read back from the store.
#[derive(Default)]
pub struct OwnJobs(HashMap<Jid, OwnJob>);

struct OwnJob {
    parents: Vec<Jid>,
    stop: Arc<Stop>,
    /// Each secret that its steps have held, with the minions that they went to.
    shared_secrets: HashMap<String, HashSet<MinionId>>,
}

impl OwnJobs {
    /// Why one of these was stopped, if one was.
    pub fn stop_reason(&self, jids: &[Jid]) -> Option<&str> {
        jids.iter().find_map(|jid| self.0.get(jid)?.stop.reason())
    }

    pub fn cancel(&self, batch: &mut Batch, cancelled: &Jid, user: &str, kills: bool) {
        for (jid, job) in self.0.iter().filter(|(jid, job)| *jid == cancelled || job.parents.contains(cancelled)) {
            job.stop.trigger(format!("the job {cancelled} was cancelled by {user}"));
            if kills {
                job.stop.machine.kill_commands();
            }
            batch.write(Write::Cancel(jid.clone(), Cancellation { user: user.to_owned(), is_heeded: true }));
        }
    }

    /// Notes that a step gives `secrets` to `minions`. Returns them, and those that earlier steps gave to all of these.
    pub fn share_secrets(&mut self, parents: &[Jid], secrets: Vec<String>, minions: &[MinionId]) -> Vec<String> {
        let Some(job) = parents.first().and_then(|outermost| self.0.get_mut(outermost)) else { return secrets };
        for secret in secrets {
            job.shared_secrets.entry(secret).or_default().extend(minions.iter().cloned());
        }
        let known_to_all = job.shared_secrets.iter().filter(|(_, told)| minions.iter().all(|it| told.contains(it)));
        known_to_all.map(|(secret, _)| secret.clone()).collect()
    }
}

impl Ledger {
    /// Records that the master, under the name `id`, has started a runner.
    pub fn begin_own(
        &mut self,
        batch: &mut Batch,
        id: MinionId,
        call: Redacted<Call>,
        user: Redacted<String>,
        parents: Vec<Jid>,
    ) -> (Jid, Arc<Stop>) {
        let jid = self.jobs.next_jid(batch.now);
        let order = Redacted::derive((&id, call, user, &parents[..]), |(id, call, user, parents)| {
            let mut call = call.into_inner();
            call.function.insert_str(0, PREFIX);
            let target = Target::new(TargetKind::List, id.as_str());
            Order { parents: parents.to_vec(), ..Order::new(target, call, user.into_inner()) }
        });
        tracing::info!("job {jid}: {} runs {}", order.user, order.call.function);
        let stop = Arc::<Stop>::default();
        if let Some(reason) = self.own_jobs.stop_reason(&parents) {
            stop.trigger(reason.to_owned());
        }
        // A job whose start could not be recorded never runs, so nothing else would remove it.
        self.own_jobs.0.retain(|_, job| Arc::strong_count(&job.stop) > 1);
        let job = OwnJob { parents, stop: stop.clone(), shared_secrets: HashMap::new() };
        self.own_jobs.0.insert(jid.clone(), job);

        let record = JobRecord { jid: jid.clone(), created: batch.now, order, is_redacted: true };
        batch.write(Write::AddJob(Box::new(record), vec![id.clone()]));
        batch.write(Write::Running(jid.clone(), id.clone()));
        let never_ran = JobResult::failed("The master lost its database, and did not start this job.");
        batch.if_in_doubt([Write::Ended(jid.clone(), id, never_ran), Write::JobFinished(jid.clone(), batch.now)]);
        (jid, stop)
    }

    /// Records the result even if the database is lost for a while, since nothing else would end the job.
    pub fn end_own(&mut self, batch: &mut Batch, jid: Jid, id: MinionId, result: JobResult) {
        self.own_jobs.0.remove(&jid);
        batch.insist_on(Write::Ended(jid.clone(), id, result));
        batch.insist_on(Write::JobFinished(jid, batch.now));
    }
}

/// Ends those that an earlier master left unfinished.
pub fn end_own_jobs(store: &Store) -> Result<(), StoreError> {
    let mut writes = Vec::new();
    for job in store.jobs_to_deliver()?.into_iter().filter(is_own) {
        writes.extend(interruptions(store, job.jid)?);
    }
    if writes.is_empty() { Ok(()) } else { store.commit(&writes) }
}

/// The writes that end one whose master has gone.
pub(in crate::ledger) fn interruptions(store: &Store, jid: Jid) -> Result<Vec<Write>, StoreError> {
    let reason = "The master stopped while it ran this job. The jobs that it had sent go on; no further step is taken.";
    let result = JobResult { status: JobStatus::Interrupted, ..JobResult::failed(reason) };
    let ended = store.standings(&jid)?.into_iter().map(|(id, _)| Write::Ended(jid.clone(), id, result.clone()));
    Ok(ended.chain([Write::JobFinished(jid.clone(), Timestamp::now())]).collect())
}
