//! The jobs that are under way.

mod backlog;
mod delivery;
mod follower;
mod job;
pub(super) mod own;
#[cfg(test)]
mod simulation;
mod stopping;
mod undo;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use natron_bus::minion::FromMaster;
use natron_config::MasterConfig;
use natron_jobs::{FullResult, JobResult, Order};
use natron_model::{Call, Jid, JobStatus, MinionId};
use natron_secrets::{Redacted, Secrets, Sensitive};
use natron_store::{ApprovalWrite, JobRecord, Standing, Store, StoreError, Write};

use self::backlog::Backlog;
use self::delivery::{Absence, Delivery, StoredProgress};
use super::cluster::OtherMasters;
use super::{Batch, Fleet, later, status};
use crate::pinned::Pinned;

pub(super) use self::backlog::Queueing;
pub use self::backlog::applies_states;
pub use self::follower::Follower;
pub(super) use self::follower::JobUpdate;
pub use self::job::Activity;
pub(super) use self::job::OpenJob;
pub use self::job::StepSecrets;
pub use self::own::{OwnJobs, end_own_jobs, is_own};
pub(super) use self::undo::FailedRollout;
pub use self::undo::undo_order;

/// Who a job is for.
#[derive(Default)]
pub struct Recipients {
    pub matched: Vec<MinionId>,
    /// Minions that the target may mean, but that can't be given the job.
    pub excluded: Vec<Exclusion>,
}

pub struct Exclusion {
    pub minion: MinionId,
    pub status: JobStatus,
    pub reason: String,
}

pub struct Jobs {
    /// The jobs that this master delivers.
    pub(super) open: BTreeMap<Jid, OpenJob>,
    pub(super) others: OtherMasters,
    pub(super) backlog: Backlog,
    /// The time in the latest job id. Ids keep growing even if the clock is set back.
    latest: Timestamp,
    timeout: Duration,
    secret_keys: Vec<String>,
    pub(super) store: Arc<Store>,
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
            others: OtherMasters::default(),
            backlog: Backlog::default(),
            latest: store.latest_job()?.and_then(|job| job.jid.time()).unwrap_or_default(),
            timeout: config.timeout,
            secret_keys: config.common.secret_keys.clone(),
            store: store.clone(),
        };
        for job in store.jobs_to_deliver()?.into_iter().filter(|job| !own::is_own(job)) {
            jobs.resume(job, fleet, now, last_alive.unwrap_or(Timestamp::MIN))?;
        }
        Ok(jobs)
    }

    pub(super) fn resume(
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
            if self.store.has_commands_left(&jid, minion, *standing)? {
                at_work.push(minion.clone());
            }
        }
        let mut changed = BTreeSet::new();
        for (minion, _) in standings.iter().filter(|_| order.rollout.undoes_on_failure) {
            if self.store.result(&jid, minion)?.is_some_and(|result| status::may_have_changed(&result)) {
                changed.insert(minion.clone());
            }
        }
        let mut cancelled_by = None;
        for jid in order.parents.iter().chain([&jid]) {
            cancelled_by = self.store.cancellation(jid)?.map(|cancellation| cancellation.user).or(cancelled_by);
        }
        let stop = match cancelled_by {
            Some(_) => Some(Absence::Cancelled),
            None => is_redacted.then_some(Absence::SecretsLost),
        };

        let call = Sensitive::new(order.call.clone());
        let mut job = self.new_job(&jid, order, call, created, standings);
        job.changed = changed;
        cancelled_by.iter().for_each(|user| job.pinned.cancel(user));
        let stored = StoredProgress { last_alive: last_alive.max(created), stop, at_work };
        job.delivery.resume(now, stored, |minion| fleet.is_connected(minion));
        self.open.insert(jid, job);
        Ok(())
    }

    /// Prepares a job for delivery, and enters it in its minions' backlog.
    fn new_job(
        &mut self,
        jid: &Jid,
        order: Redacted<Order>,
        call: Sensitive<Call>,
        created: Timestamp,
        standings: Vec<(MinionId, Standing)>,
    ) -> OpenJob {
        self.backlog.add(jid, Queueing::of(&order), unfinished(&standings));
        let size = standings.len();
        let delivery = Delivery::new(&order.rollout, self.timeout, created, standings);
        OpenJob::new(jid.clone(), order, call, size, delivery)
    }

    /// Closes all followers.
    pub(super) fn forget_all(&mut self) {
        self.open.clear();
    }

    pub(super) fn next_jid(&mut self, now: Timestamp) -> Jid {
        let earliest = now.max(later(self.latest, Duration::from_micros(1)));
        self.latest = self.others.own_time(earliest);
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
        Recipients { matched, excluded }: Recipients,
        secrets: Option<StepSecrets>,
    ) -> (Jid, Vec<MinionId>, Follower) {
        let jid = self.next_jid(batch.now);
        let waiting = matched.into_iter().map(|minion| (minion, Standing::Waiting));
        let ended = excluded.iter().map(|exclusion| (exclusion.minion.clone(), Standing::Ended(exclusion.status)));
        let standings: Vec<_> = waiting.chain(ended).collect();
        let minions: Vec<_> = standings.iter().map(|(minion, _)| minion.clone()).collect();

        let call = Sensitive::new(order.call.clone());
        let order = self.redact(order, secrets.as_ref().map(|secrets| secrets.known.clone()));
        tracing::info!("job {jid}: {} runs {} on {} minions", order.user, order.call.function, minions.len());
        crate::events::tags::job_started(batch, &jid, &order, &minions);
        let is_redacted = order.call != *call.expose();
        let record = JobRecord { jid: jid.clone(), created: batch.now, order: order.clone(), is_redacted };
        batch.write(Write::AddJob(Box::new(record), minions.clone()));

        let mut job = self.new_job(&jid, order, call, batch.now, standings);
        job.secrets = secrets;
        let follower = job.follow(&self.store);
        for Exclusion { minion, status, reason } in excluded {
            job.record(batch, minion, JobResult::missing(status, &reason).into(), false);
        }
        if job.advance(batch, fleet, &mut self.backlog, []) {
            self.open.insert(jid.clone(), job);
        }
        (jid, minions, follower)
    }

    fn redact(&self, order: Order, known: Option<Secrets>) -> Redacted<Order> {
        let mut secrets = known.unwrap_or_else(|| Secrets::new(&self.secret_keys));
        for part in order.call.parts().iter() {
            secrets.learn_declared(part, natron_catalogue::signature(&part.function));
        }
        if let Some(metadata) = order.metadata.as_ref().and_then(natron_value::Value::as_map) {
            secrets.learn_arguments(metadata);
        }
        secrets.redactor().redact(order)
    }

    /// The updates from now on, or `None` if the job is not under way.
    pub fn follow(&mut self, jid: &Jid) -> Option<Follower> {
        let own = self.open.get_mut(jid).map(|job| job.follow(&self.store));
        own.or_else(|| self.others.follow(&self.store, jid))
    }

    /// Only the master that delivers a job hears of its progress.
    pub fn activities(&self, jid: &Jid) -> Option<&HashMap<MinionId, Activity>> {
        self.open.get(jid).map(|job| &job.activities)
    }

    /// The snapshots that all of a job's minions on this master share.
    pub fn pinned(&self, jid: &Jid) -> Option<Arc<Pinned>> {
        self.open.get(jid).map(|job| &job.pinned).or(self.others.pinned(jid)).cloned()
    }

    pub(super) fn claim(&mut self, batch: &mut Batch, fleet: &Fleet, minion: &MinionId, jid: Jid) {
        let mut job = self.open.get_mut(&jid);
        let granted = job.as_mut().is_some_and(|job| job.delivery.claim(minion));
        fleet.tell(batch, minion, FromMaster::Permit { jid: jid.clone(), granted });
        match job {
            Some(job) if granted => {
                batch.write(Write::Running(jid, minion.clone()));
                for order in crate::approval::orders_of_call(job.call.expose()) {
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

    pub(super) fn expect_reboot(&mut self, batch: &mut Batch, minion: &MinionId, jid: &Jid) {
        if let Some(job) = self.open.get_mut(jid).filter(|job| job.delivery.is_running(minion)) {
            job.delivery.expect_reboot(minion);
            job.announce_running(batch, minion, Some("rebooting".to_owned()));
        }
    }

    /// Takes a minion's result. One for a job that was never this minion's changes nothing.
    pub(super) fn finish(
        &mut self,
        batch: &mut Batch,
        fleet: &Fleet,
        minion: &MinionId,
        jid: Jid,
        mut result: FullResult,
    ) {
        result.redacted.distrust_status();
        // A job that needed no claim was not journalled, so the minion waits for no word about it.
        let mut is_held = true;
        if let Some(job) = self.open.get_mut(&jid) {
            is_held = !job.delivery.is_offered(minion);
            require_health_check(&job.order, &mut result);
            let is_late = job.delivery.is_interrupted(minion);
            if job.delivery.finish(batch.now, minion, result.redacted.status, result.redacted.is_at_work) {
                job.record(batch, minion.clone(), result, is_late);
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
            if let Ok(Some(job)) = batch.read(&self.store, |store| store.job(&jid)) {
                require_health_check(&job.order, &mut result);
                status::note_late_result(batch, minion, &jid, &job.order, &result.redacted);
            }
            batch.write(Write::EndedLate(jid.clone(), minion.clone(), result.redacted));
        }
        if is_held {
            fleet.tell(batch, minion, FromMaster::Stored(jid));
        }
    }

    /// The minion has answered that it does not know the job.
    pub(super) fn forgotten(&mut self, batch: &mut Batch, fleet: &Fleet, minion: &MinionId, jid: &Jid) {
        let now = batch.now;
        self.take_steps(batch, fleet, jid, |job| match job.delivery.is_running(minion) {
            true => Vec::from_iter(job.delivery.connected(now, minion, false)),
            false => Vec::new(),
        });
    }

    pub(super) fn connected(&mut self, batch: &mut Batch, fleet: &Fleet, minion: &MinionId, known: &[Jid]) {
        let is_due = |jid: &Jid| self.open.get(jid).is_some_and(|job| !job.delivery.is_interrupted(minion));
        self.backlog.retain(minion, |jid| known.contains(jid) || is_due(jid) || self.others.deliver(jid));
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

/// A minion of an earlier release passes a health check over, and silence is not a pass.
fn require_health_check(order: &Order, result: &mut FullResult) {
    let JobResult { status, is_checked, .. } = result.redacted;
    if order.rollout.health_check.is_some() && status == JobStatus::Succeeded && !is_checked {
        *result = JobResult::failed("ERROR: the job ran, but this minion is too old to make a health check").into();
    }
}

pub(super) fn unfinished(standings: &[(MinionId, Standing)]) -> impl Iterator<Item = MinionId> {
    standings.iter().filter(|(_, standing)| !matches!(standing, Standing::Ended(_))).map(|(minion, _)| minion.clone())
}
