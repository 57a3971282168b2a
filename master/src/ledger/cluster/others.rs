//! The jobs that other masters deliver: knowing whose they are, following them, and taking them over.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use natron_bus::client::{ClientReply, Update};
use natron_bus::minion::FromMaster;
use natron_model::{Jid, MinionId};
use natron_store::{Cluster, Deliverer, Inheritance, MasterId, Standing, Store, StoreError};

use crate::ledger::jobs::{JobUpdate, OpenJob, Queueing, own, unfinished};
use crate::ledger::{Batch, Fleet, Follower, Jobs};
use crate::pinned::Pinned;

const POLL: Duration = Duration::from_millis(200);

/// What this master's jobs have to know of the others'.
#[derive(Default)]
pub struct OtherMasters {
    jobs: HashMap<Jid, OthersJob>,
    /// The last digits of this master's job ids, so that two masters never make the same.
    pub(super) slot: Option<i64>,
}

struct OthersJob {
    master: MasterId,
    queueing: Queueing,
    parents: Vec<Jid>,
    /// For the minions that this master holds.
    pinned: Arc<Pinned>,
}

impl OtherMasters {
    pub fn deliver(&self, jid: &Jid) -> bool {
        self.jobs.contains_key(jid)
    }

    pub(super) fn master_of(&self, jid: &Jid) -> Option<MasterId> {
        self.jobs.get(jid).map(|job| job.master)
    }

    pub fn pinned(&self, jid: &Jid) -> Option<&Arc<Pinned>> {
        self.jobs.get(jid).map(|job| &job.pinned)
    }

    pub fn follow(&self, store: &Arc<Store>, jid: &Jid) -> Option<Follower> {
        self.deliver(jid).then(|| watch(store.clone(), jid.clone()))
    }

    /// Refuses further compiles for the job, or for the jobs that it has sent.
    pub fn cancel(&self, cancelled: &Jid, user: &str) {
        let affected = self.jobs.iter().filter(|(jid, job)| *jid == cancelled || job.parents.contains(cancelled));
        affected.for_each(|(_, job)| job.pinned.cancel(user));
    }

    /// The first time from `earliest` on that no other master puts into a job id.
    pub fn own_time(&self, earliest: Timestamp) -> Timestamp {
        let to_slot = self.slot.map_or(0, |slot| (slot - earliest.as_microsecond()).rem_euclid(Cluster::SLOTS));
        crate::ledger::later(earliest, Duration::from_micros(to_slot.unsigned_abs()))
    }
}

impl Jobs {
    /// `jobs` is all that other masters deliver now.
    pub(super) fn note_others(&mut self, jobs: impl Iterator<Item = (Jid, MasterId)>) -> Result<(), StoreError> {
        let mut gone = std::mem::take(&mut self.others.jobs);
        for (jid, master) in jobs {
            if let Some(known) = gone.remove(&jid) {
                self.others.jobs.insert(jid, OthersJob { master, ..known });
            } else if let Some(job) = self.store.job(&jid)? {
                let queueing = Queueing::of(&job.order);
                if queueing.is_held() {
                    self.backlog.add(&jid, queueing, unfinished(&self.store.standings(&jid)?));
                }
                let pinned = Arc::new(Pinned::for_others_job(&jid, &job.order.call.function));
                self.others
                    .jobs
                    .insert(jid, OthersJob { master, queueing, parents: job.order.into_inner().parents, pinned });
            }
        }
        // One that this master has taken over comes back into the backlog when it is resumed.
        gone.iter().filter(|(_, job)| job.queueing.is_held()).for_each(|(jid, _)| self.backlog.remove_everywhere(jid));
        Ok(())
    }

    /// Finds out on which minions the held jobs of other masters have ended.
    pub(in crate::ledger) fn read_others_backlog(&mut self, batch: &mut Batch) {
        for (jid, _) in self.others.jobs.iter().filter(|(_, job)| job.queueing.is_held()) {
            // If the store cannot be read, this batch fails anyway.
            let Ok(standings) = batch.read(&self.store, |store| store.standings(jid)) else { return };
            let ended = standings.iter().filter(|(_, standing)| matches!(standing, Standing::Ended(_)));
            ended.for_each(|(minion, _)| self.backlog.remove(jid, minion));
        }
    }

    pub(super) fn inherit(
        &mut self,
        batch: &mut Batch,
        fleet: &Fleet,
        Inheritance { jobs, last_alive }: Inheritance,
    ) -> Result<(), StoreError> {
        for jid in &jobs {
            self.others.jobs.remove(jid);
            self.backlog.remove_everywhere(jid);
            match self.store.job(jid)? {
                Some(job) if own::is_own(&job) => {
                    own::interruptions(&self.store, job.jid)?.into_iter().for_each(|it| batch.write(it))
                }
                Some(job) => self.resume(job, fleet, batch.now, last_alive)?,
                None => {}
            }
        }
        self.enquire(batch, fleet, |jid| jobs.contains(jid));
        Ok(())
    }

    /// Asks the minions that had permission to start whether they still know the job. One that lost it in a restart said
    /// so on connecting, but perhaps to a master that has gone since.
    pub(super) fn enquire(&self, batch: &mut Batch, fleet: &Fleet, is_wanted: impl Fn(&Jid) -> bool) {
        for (jid, job) in self.open.iter().filter(|(jid, _)| is_wanted(jid)) {
            job.delivery.running().for_each(|minion| fleet.tell(batch, minion, FromMaster::Enquire(jid.clone())));
        }
    }

    pub(super) fn connected_elsewhere(&mut self, batch: &mut Batch, fleet: &Fleet, minion: &MinionId) {
        let is_running = |(_, job): &(_, &OpenJob)| job.delivery.is_running(minion);
        let running: Vec<_> = self.open.iter().filter(is_running).map(|(jid, _)| jid.clone()).collect();
        self.connected(batch, fleet, minion, &running);
        running.into_iter().for_each(|jid| fleet.tell(batch, minion, FromMaster::Enquire(jid)));
    }
}

/// Follows a job through the store, so its results come without their secrets.
fn watch(store: Arc<Store>, jid: Jid) -> Follower {
    let (feed, follower) = Follower::new(&store, &jid, 64);
    let poll = move || {
        let send = |news| feed.0.blocking_send(news).ok();
        let mut told = HashMap::new();
        while !feed.0.is_closed() {
            let is_over = store.cluster()?.deliverer(&jid).ok()? == Deliverer::NotNeeded;
            for (minion, standing) in store.standings(&jid).ok()? {
                let earlier = told.insert(minion.clone(), standing).unwrap_or(Standing::Waiting);
                match standing {
                    _ if standing == earlier => {}
                    Standing::Ended(_) => send(JobUpdate::Stored(minion))?,
                    _ => send(JobUpdate::Reply(Arc::new(ClientReply::Update(Update::Running {
                        minion,
                        activity: None,
                    }))))?,
                }
            }
            if is_over {
                return send(JobUpdate::Reply(Arc::new(ClientReply::Done)));
            }
            std::thread::sleep(POLL);
        }
        None
    };
    // If the thread or the store fails, the follower finds its channel closed, and follows again.
    let _ = std::thread::Builder::new().name("follower".to_owned()).spawn(poll);
    follower
}
