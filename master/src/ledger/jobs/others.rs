//! The jobs that other masters deliver: knowing whose they are, following them, and taking them over.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use natron_bus::client::{ClientReply, Update};
use natron_bus::minion::FromMaster;
use natron_model::{Jid, MinionId};
use natron_store::{Inheritance, MasterId, Standing, Store, StoreError};

use super::backlog::Queueing;
use super::follower::News;
use super::{Follower, Jobs, own, unfinished};
use crate::ledger::{Batch, Fleet};
use crate::pinned::Pinned;

const POLL: Duration = Duration::from_millis(200);

pub(super) struct OthersJob {
    master: MasterId,
    queueing: Queueing,
    pub(super) parents: Vec<Jid>,
    /// For the minions that this master holds.
    pub(super) pinned: Arc<Pinned>,
}

impl Jobs {
    /// `jobs` is all that other masters deliver now.
    pub(in crate::ledger) fn note_others(
        &mut self,
        jobs: impl Iterator<Item = (Jid, MasterId)>,
    ) -> Result<(), StoreError> {
        let mut gone = std::mem::take(&mut self.others);
        for (jid, master) in jobs {
            if let Some(known) = gone.remove(&jid) {
                self.others.insert(jid, OthersJob { master, ..known });
            } else if let Some(job) = self.store.job(&jid)? {
                let queueing = Queueing::of(&job.order);
                if queueing.is_held() {
                    self.backlog.add(&jid, queueing, unfinished(&self.store.standings(&jid)?));
                }
                let pinned = Arc::new(Pinned::for_others_job(&jid, &job.order.call.function));
                self.others.insert(jid, OthersJob { master, queueing, parents: job.order.parents, pinned });
            }
        }
        // One that this master has taken over comes back into the backlog when it is resumed.
        gone.iter().filter(|(_, job)| job.queueing.is_held()).for_each(|(jid, _)| self.backlog.remove_everywhere(jid));
        Ok(())
    }

    /// Finds out on which minions the held jobs of other masters have ended.
    pub(super) fn read_others_backlog(&mut self, batch: &mut Batch) {
        for (jid, _) in self.others.iter().filter(|(_, job)| job.queueing.is_held()) {
            // If the store cannot be read, this batch fails anyway.
            let Ok(standings) = batch.read(&self.store, |store| store.standings(jid)) else { return };
            let ended = standings.iter().filter(|(_, standing)| matches!(standing, Standing::Ended(_)));
            ended.for_each(|(minion, _)| self.backlog.remove(jid, minion));
        }
    }

    pub(in crate::ledger) fn other_master(&self, jid: &Jid) -> Option<MasterId> {
        self.others.get(jid).map(|job| job.master)
    }

    pub(in crate::ledger) fn inherit(
        &mut self,
        batch: &mut Batch,
        fleet: &Fleet,
        Inheritance { jobs, last_alive }: Inheritance,
    ) -> Result<(), StoreError> {
        for jid in &jobs {
            self.others.remove(jid);
            self.backlog.remove_everywhere(jid);
            match self.store.job(jid)? {
                Some(job) if own::is_own(&job) => {
                    own::endings(&self.store, job.jid)?.into_iter().for_each(|it| batch.write(it))
                }
                Some(job) => self.resume(job, fleet, batch.now, last_alive)?,
                None => {}
            }
        }
        self.enquire(batch, fleet, |jid| jobs.contains(jid));
        Ok(())
    }

    /// Asks the minions that had leave to start whether they still know the job. One that lost it in a restart said
    /// so on connecting, but perhaps to a master that has gone since.
    pub(in crate::ledger) fn enquire(&self, batch: &mut Batch, fleet: &Fleet, is_wanted: impl Fn(&Jid) -> bool) {
        for (jid, job) in self.open.iter().filter(|(jid, _)| is_wanted(jid)) {
            job.delivery.running().for_each(|minion| fleet.tell(batch, minion, FromMaster::Enquire(jid.clone())));
        }
    }

    pub(in crate::ledger) fn connected_elsewhere(&mut self, batch: &mut Batch, fleet: &Fleet, minion: &MinionId) {
        let is_running = |(_, job): &(_, &super::Job)| job.delivery.is_running(minion);
        let running: Vec<_> = self.open.iter().filter(is_running).map(|(jid, _)| jid.clone()).collect();
        self.connected(batch, fleet, minion, &running);
        running.into_iter().for_each(|jid| fleet.tell(batch, minion, FromMaster::Enquire(jid)));
    }

    /// The minion has answered that it does not know the job.
    pub(in crate::ledger) fn forgotten(&mut self, batch: &mut Batch, fleet: &Fleet, minion: &MinionId, jid: &Jid) {
        let now = batch.now;
        self.take_steps(batch, fleet, jid, |job| match job.delivery.is_running(minion) {
            true => Vec::from_iter(job.delivery.connected(now, minion, false)),
            false => Vec::new(),
        });
    }
}

/// Follows a job through the store, so its results come without their secrets.
pub(super) fn watch(store: Arc<Store>, jid: Jid) -> Follower {
    let (feed, follower) = Follower::new(&store, &jid, 64);
    let poll = move || {
        let send = |news| feed.0.blocking_send(news).ok();
        let mut told = HashMap::new();
        while !feed.0.is_closed() {
            let is_over = store.cluster()?.deliverer(&jid).ok()?.is_none();
            for (minion, standing) in store.standings(&jid).ok()? {
                let earlier = told.insert(minion.clone(), standing).unwrap_or(Standing::Waiting);
                match standing {
                    _ if standing == earlier => {}
                    Standing::Ended(_) => send(News::Stored(minion))?,
                    _ => send(News::Reply(Arc::new(ClientReply::Update(Update::Running { minion, activity: None }))))?,
                }
            }
            if is_over {
                return send(News::Reply(Arc::new(ClientReply::Done)));
            }
            std::thread::sleep(POLL);
        }
        None
    };
    // If the thread or the store fails, the follower finds its channel closed, and follows again.
    let _ = std::thread::Builder::new().name("follower".to_owned()).spawn(poll);
    follower
}
