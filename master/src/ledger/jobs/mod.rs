//! The jobs that are under way.

mod backlog;
mod delivery;
mod follower;
mod job;
mod others;
mod own;
#[cfg(test)]
mod simulation;
mod stopping;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use natron_bus::minion::FromMaster;
use natron_config::MasterConfig;
use natron_model::{Call, Ending, Jid, MinionId, Order, Outcome};
use natron_secrets::Secrets;
use natron_store::{ApprovalWrite, Cluster, JobRecord, Standing, Store, StoreError, Write};

use self::backlog::Backlog;
use self::delivery::{Absence, Aftermath, Delivery};
use self::job::Job;
use super::{Batch, Fleet, later};
use crate::pinned::Pinned;

pub use self::backlog::applies_states;
pub use self::follower::Follower;
pub use self::job::StepSecrets;
pub use self::own::{OwnJobs, end_own_jobs, is_own};

/// Who a job is for.
#[derive(Default)]
pub struct Selection {
    pub matched: Vec<MinionId>,
    /// Minions that the target may mean, but that can't be given the job.
    pub excluded: Vec<(MinionId, Outcome)>,
}

pub struct Jobs {
    /// Those that this master delivers.
    open: BTreeMap<Jid, Job>,
    others: HashMap<Jid, others::OthersJob>,
    backlog: Backlog,
    /// The time in the latest job id. Ids keep growing even if the clock is set back.
    latest: Timestamp,
    /// In a cluster, the last digits of this master's job ids, so that two masters never make the same.
    slot: Option<i64>,
    timeout: Duration,
    secret_keys: Vec<String>,
    store: Arc<Store>,
}

impl Jobs {
    /// `last_alive` is when the master is last known to have been at work.
    pub(super) fn load(
        config: &MasterConfig,
        store: &Arc<Store>,
        fleet: &Fleet,
        now: Timestamp,
        last_alive: Option<Timestamp>,
    ) -> Result<Jobs, StoreError> {
        let mut jobs = Jobs {
            open: BTreeMap::new(),
            others: HashMap::new(),
            backlog: Backlog::default(),
            latest: store.latest_job()?.and_then(|job| job.jid.time()).unwrap_or_default(),
            slot: None,
            timeout: config.timeout,
            secret_keys: config.common.secret_keys.clone(),
            store: store.clone(),
        };
        for job in store.jobs_to_deliver()?.into_iter().filter(|job| !own::is_own(job)) {
            jobs.resume(job, fleet, now, last_alive.unwrap_or(Timestamp::MIN))?;
        }
        Ok(jobs)
    }

    fn resume(
        &mut self,
        job: JobRecord,
        fleet: &Fleet,
        now: Timestamp,
        last_alive: Timestamp,
    ) -> Result<(), StoreError> {
        let JobRecord { jid, created, order, is_redacted } = job;
        let standings = self.store.standings(&jid)?;
        let mut at_work = Vec::new();
        for (minion, standing) in &standings {
            if matches!(standing, Standing::Ended(Ending::Interrupted | Ending::Killed))
                && self.store.outcome(&jid, minion)?.is_some_and(|outcome| outcome.is_at_work)
            {
                at_work.push(minion.clone());
            }
        }
        let mut cancelled_by = None;
        for jid in order.parents.iter().chain([&jid]) {
            cancelled_by = self.store.cancellation(jid)?.map(|cancellation| cancellation.user).or(cancelled_by);
        }
        let stop = cancelled_by.as_ref().map(|_| Absence::Cancelled).or(is_redacted.then_some(Absence::SecretsLost));

        let mut job = self.new_job(&jid, &order, created, standings);
        cancelled_by.iter().for_each(|user| job.pinned.cancel(user));
        let aftermath = Aftermath { last_alive: last_alive.max(created), stop, at_work };
        job.delivery.resume(now, aftermath, |minion| fleet.is_connected(minion));
        self.open.insert(jid, job);
        Ok(())
    }

    /// It also takes its place in its minions' backlog.
    fn new_job(&mut self, jid: &Jid, order: &Order, created: Timestamp, standings: Vec<(MinionId, Standing)>) -> Job {
        self.backlog.add(jid, backlog::Queueing::of(order), unfinished(&standings));
        Job::new(jid.clone(), order, standings.len(), Delivery::new(&order.rollout, self.timeout, created, standings))
    }

    /// Closes all followers.
    pub(super) fn forget_all(&mut self) {
        self.open.clear();
    }

    pub(super) fn take_slot(&mut self, slot: i64) {
        self.slot = Some(slot);
    }

    pub(super) fn next_jid(&mut self, now: Timestamp) -> Jid {
        let earliest = now.max(later(self.latest, Duration::from_micros(1)));
        let to_slot = self.slot.map_or(0, |slot| (slot - earliest.as_microsecond()).rem_euclid(Cluster::SLOTS));
        self.latest = later(earliest, Duration::from_micros(to_slot.unsigned_abs()));
        Jid::at(self.latest)
    }

    pub(super) fn is_open(&self, jid: &Jid) -> bool {
        self.open.contains_key(jid)
    }

    /// Records a job and starts to deliver it. Returns its id, its minions and its updates.
    pub(super) fn submit(
        &mut self,
        batch: &mut Batch,
        fleet: &Fleet,
        order: Order,
        Selection { matched, excluded }: Selection,
        secrets: Option<StepSecrets>,
    ) -> (Jid, Vec<MinionId>, Follower) {
        let jid = self.next_jid(batch.now);
        let waiting = matched.into_iter().map(|minion| (minion, Standing::Waiting));
        let standings: Vec<_> =
            waiting.chain(excluded.iter().map(|(id, o)| (id.clone(), Standing::Ended(o.ending)))).collect();
        let minions: Vec<_> = standings.iter().map(|(minion, _)| minion.clone()).collect();
        let mut job = self.new_job(&jid, &order, batch.now, standings);

        let call = self.redact(&order.call, secrets.as_ref().map(|secrets| secrets.known.clone()));
        job.secrets = secrets;
        tracing::info!("job {jid}: {} runs {} on {} minions", order.user, call.function, minions.len());
        let (is_redacted, order) = (call != order.call, Order { call, ..order });
        job.redacted_call = order.call.clone();
        crate::events::tags::job_started(batch, &jid, &order, &minions);
        let record = JobRecord { jid: jid.clone(), created: batch.now, order, is_redacted };
        batch.write(Write::AddJob(Box::new(record), minions.clone()));

        let follower = job.follow(&self.store);
        excluded.into_iter().for_each(|(minion, outcome)| job.record(batch, minion, outcome));
        if job.advance(batch, fleet, &mut self.backlog, []) {
            self.open.insert(jid.clone(), job);
        }
        (jid, minions, follower)
    }

    fn redact(&self, call: &Call, known: Option<Secrets>) -> Call {
        let mut secrets = known.unwrap_or_else(|| Secrets::new(&self.secret_keys));
        secrets.learn_declared(call, natron_catalogue::signature(&call.function));
        secrets.redactor().call(call)
    }

    /// The updates from now on, or `None` if the job is not under way.
    pub fn follow(&mut self, jid: &Jid) -> Option<Follower> {
        let own = self.open.get_mut(jid).map(|job| job.follow(&self.store));
        own.or_else(|| self.others.contains_key(jid).then(|| others::watch(self.store.clone(), jid.clone())))
    }

    /// The snapshots that all of a job's minions on this master share.
    pub fn pinned(&self, jid: &Jid) -> Option<Arc<Pinned>> {
        self.open.get(jid).map(|job| &job.pinned).or(self.others.get(jid).map(|job| &job.pinned)).cloned()
    }

    pub(super) fn claim(&mut self, batch: &mut Batch, fleet: &Fleet, minion: &MinionId, jid: Jid) {
        let mut job = self.open.get_mut(&jid);
        let granted = job.as_mut().is_some_and(|job| job.delivery.claim(minion));
        fleet.tell(batch, minion, FromMaster::Permit { jid: jid.clone(), granted });
        match job {
            Some(job) if granted => {
                batch.write(Write::Running(jid, minion.clone()));
                for order in crate::approval::orders_of_call(&job.call) {
                    batch.write(crate::approval::stored(&self.secret_keys, minion, ApprovalWrite::Order(order)));
                }
                job.announce_running(batch, minion, None);
            }
            // The job was cancelled after an earlier claim was granted. Only the minion knows whether it heard of that.
            Some(job) if job.delivery.is_running(minion) => fleet.tell(batch, minion, FromMaster::Enquire(jid)),
            _ => {}
        }
    }

    pub(super) fn progress(&mut self, batch: &mut Batch, minion: &MinionId, jid: &Jid, activity: String) {
        if let Some(job) = self.open.get_mut(jid).filter(|job| job.delivery.is_running(minion)) {
            job.announce_running(batch, minion, Some(activity));
        }
    }

    /// Takes a minion's result. One for a job that was never this minion's changes nothing.
    pub(super) fn finish(
        &mut self,
        batch: &mut Batch,
        fleet: &Fleet,
        minion: &MinionId,
        jid: Jid,
        mut outcome: Outcome,
    ) {
        // The other endings say that the job never ran, which only the master can know.
        if !matches!(outcome.ending, Ending::Succeeded | Ending::Interrupted | Ending::Killed) {
            outcome.ending = Ending::Failed;
        }
        // A job that needed no claim was not journalled, so the minion waits for no word about it.
        let mut is_held = true;
        if let Some(job) = self.open.get_mut(&jid) {
            is_held = !job.delivery.is_offered(minion);
            if job.delivery.finish(batch.now, minion, outcome.ending, outcome.is_at_work) {
                job.record(batch, minion.clone(), outcome);
                self.backlog.remove(&jid, minion);
            }
            let frees_others = job.queueing.is_held();
            if !job.advance(batch, fleet, &mut self.backlog, []) {
                self.open.remove(&jid);
            }
            if frees_others {
                self.open
                    .retain(|_, job| !job.delivery.wake(minion) || job.advance(batch, fleet, &mut self.backlog, []));
            }
        } else {
            self.backlog.remove(&jid, minion);
            batch.write(Write::EndedLate(jid.clone(), minion.clone(), outcome));
        }
        if is_held {
            fleet.tell(batch, minion, FromMaster::Stored(jid));
        }
    }

    pub(super) fn connected(&mut self, batch: &mut Batch, fleet: &Fleet, minion: &MinionId, known: &[Jid]) {
        let is_due = |jid: &Jid| self.open.get(jid).is_some_and(|job| !job.delivery.is_interrupted(minion));
        self.backlog.retain(minion, |jid| known.contains(jid) || is_due(jid) || self.others.contains_key(jid));
        self.open.retain(|jid, job| {
            let step = job.delivery.connected(batch.now, minion, known.contains(jid));
            job.advance(batch, fleet, &mut self.backlog, step)
        });
    }

    pub(super) fn disconnected(&mut self, batch: &mut Batch, fleet: &Fleet, minion: &MinionId) {
        self.open.retain(|_, job| {
            job.delivery.disconnected(batch.now, minion);
            job.advance(batch, fleet, &mut self.backlog, [])
        });
    }

    pub(super) fn tick(&mut self, batch: &mut Batch, fleet: &Fleet) {
        if self.open.values().any(|job| job.delivery.has_minions_behind()) {
            self.read_others_backlog(batch);
        }
        self.open.retain(|_, job| {
            job.delivery.wake_all();
            let steps = job.delivery.expire(batch.now);
            job.advance(batch, fleet, &mut self.backlog, steps)
        });
    }
}

fn unfinished(standings: &[(MinionId, Standing)]) -> impl Iterator<Item = MinionId> {
    standings.iter().filter(|(_, standing)| !matches!(standing, Standing::Ended(_))).map(|(minion, _)| minion.clone())
}
