//! The jobs that other masters deliver: knowing whose they are, following them, and taking them over.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use natron_bus::client::{ClientReply, Update};
use natron_bus::minion::FromMaster;
use natron_model::{Jid, MinionId};
use natron_store::{Inheritance, MasterId, Standing, Store};
use tokio::sync::mpsc;

use super::{Follower, Jobs, own};
use crate::ledger::{Batch, Fleet};
use crate::trees::Pinned;

const POLL: Duration = Duration::from_millis(200);

pub(super) struct OthersJob {
    master: MasterId,
    /// For the minions that this master holds.
    pub(super) pinned: Arc<Pinned>,
}

impl Jobs {
    pub(in crate::ledger) fn note_others(&mut self, jobs: impl Iterator<Item = (Jid, MasterId)>) {
        let mut before = std::mem::take(&mut self.others);
        for (jid, master) in jobs {
            let pinned = before.remove(&jid).map(|job| job.pinned).unwrap_or_default();
            self.others.insert(jid, OthersJob { master, pinned });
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
    ) -> Result<(), natron_store::StoreError> {
        for jid in &jobs {
            self.others.remove(jid);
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
        if let Some(job) = self.open.get_mut(jid).filter(|job| job.delivery.is_running(minion)) {
            let step = job.delivery.connected(batch.now, minion, false);
            if !job.advance(batch, fleet, step) {
                self.open.remove(jid);
            }
        }
    }
}

/// Follows a job through the store, so its results come without their secrets.
pub(super) fn watch(store: Arc<Store>, jid: Jid) -> Follower {
    let (updates, follower) = mpsc::channel(64);
    // If the thread or the store fails, the follower finds its channel closed, and follows again.
    let _ = std::thread::Builder::new().name("follower".to_owned()).stack_size(crate::ledger::STACK_SIZE).spawn(
        move || {
            let (send, mut told) = (|reply| updates.blocking_send(Arc::new(reply)).ok(), HashMap::new());
            while !updates.is_closed() {
                let is_over = store.cluster()?.deliverer(&jid).ok()?.is_none();
                for (minion, standing) in store.standings(&jid).ok()? {
                    if standing != told.insert(minion.clone(), standing).unwrap_or(Standing::Waiting) {
                        send(ClientReply::Update(match store.outcome(&jid, &minion).ok()? {
                            Some(outcome) if standing != Standing::Running => {
                                Update::Ended { minion, outcome: outcome.into() }
                            }
                            _ => Update::Running { minion, activity: None },
                        }))?;
                    }
                }
                if is_over {
                    return send(ClientReply::Done);
                }
                std::thread::sleep(POLL);
            }
            None
        },
    );
    follower
}
