//! Getting a message to the master that holds a minion, or that delivers a job.

use std::collections::BTreeMap;

use natron_bus::minion::{FromMaster, Offer};
use natron_model::{Jid, MinionId};
use natron_store::Deliverer;

use super::PeerMessage;
use crate::ledger::{Batch, Fleet, Halt, JobNews, Ledger};

impl Fleet {
    /// For a minion that is not connected here.
    pub(in crate::ledger) fn tell_elsewhere(&self, batch: &mut Batch, minion: &MinionId, message: FromMaster) {
        if let Some(master) = self.other_master(minion) {
            let session = self.session_number(minion);
            batch.cluster.post(master, PeerMessage::ToMinion { minion: minion.clone(), session, message });
        }
    }

    /// Likewise. Each master gets the offer once, for all of its minions.
    pub(in crate::ledger) fn offer_elsewhere(
        &self,
        batch: &mut Batch,
        minions: Vec<MinionId>,
        offer: impl Fn() -> Offer,
    ) {
        let mut by_master = BTreeMap::<_, Vec<_>>::new();
        for minion in minions {
            if let Some(master) = self.other_master(&minion) {
                by_master.entry(master).or_default().push(minion);
            }
        }
        for (master, minions) in by_master {
            batch.cluster.post(master, PeerMessage::Offer { offer: offer(), minions });
        }
    }
}

impl Ledger {
    /// Passes what a minion says to the master that delivers the job. Gives it back if this one is to act on it.
    pub(in crate::ledger) fn route(
        &self,
        batch: &mut Batch,
        minion: &MinionId,
        jid: &Jid,
        news: JobNews,
    ) -> Option<JobNews> {
        match self.other_deliverer(batch, jid) {
            Deliverer::NotNeeded => return Some(news),
            Deliverer::Master(master) => {
                let session = self.fleet.session_number(minion);
                let message = PeerMessage::FromMinion { minion: minion.clone(), session, jid: jid.clone(), news };
                batch.cluster.post(master, message);
            }
            // The minion will repeat itself, or be asked again.
            Deliverer::Awaited => {}
        }
        None
    }

    /// It is not passed on again, so that no message can go round in circles.
    pub(super) fn hear_from_peer(&mut self, batch: &mut Batch, minion: &MinionId, jid: Jid, news: JobNews) {
        if self.other_deliverer(batch, &jid) == Deliverer::NotNeeded {
            self.act_on(batch, minion, jid, news);
        }
    }

    /// No other is needed for this master's own job. Nor for one that is over or never was, which any can answer for.
    fn other_deliverer(&self, batch: &mut Batch, jid: &Jid) -> Deliverer {
        let Some(cluster) = self.store.cluster().filter(|_| !self.jobs.is_open(jid)) else {
            return Deliverer::NotNeeded;
        };
        if let Some(master) = self.jobs.others.master_of(jid) {
            return Deliverer::Master(master);
        }
        match batch.read(&self.store, |_| cluster.deliverer(jid)) {
            Ok(Deliverer::Master(master)) if Some(master) == cluster.id() => Deliverer::NotNeeded,
            Ok(deliverer) => deliverer,
            Err(_) => Deliverer::Awaited,
        }
    }

    pub(in crate::ledger) fn halt_elsewhere(&self, batch: &mut Batch, jid: &Jid, halt: &Halt) {
        for master in self.membership.iter().flat_map(|membership| membership.peers.keys()) {
            batch.cluster.post(*master, PeerMessage::Halt { jid: jid.clone(), halt: halt.clone() });
        }
    }
}
