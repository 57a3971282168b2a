//! What a minion says about a job, on its way to the master that delivers that job.

use natron_model::{Jid, MinionId, Outcome};
use natron_store::MasterId;
use serde::{Deserialize, Serialize};

use super::cluster::Letter;
use super::{Batch, Ledger};

#[derive(Serialize, Deserialize)]
pub enum JobNews {
    Claim,
    Progress(String),
    Finished(Box<Outcome>),
    /// It was asked, and knows nothing of the job.
    Unknown,
}

enum Deliverer {
    /// Also for a job that is over or never was, which any master can answer for.
    This,
    Other(MasterId),
    /// Nobody for now. The minion will repeat itself, or be asked again.
    Undecided,
}

impl Ledger {
    /// From a minion that this master holds.
    pub fn hear(&mut self, batch: &mut Batch, minion: &MinionId, jid: Jid, news: JobNews) {
        match self.deliverer(batch, &jid) {
            Deliverer::This => self.act_on(batch, minion, jid, news),
            Deliverer::Other(master) => {
                let session = self.fleet.session_number(minion);
                batch.post(master, Letter::FromMinion { minion: minion.clone(), session, jid, news });
            }
            Deliverer::Undecided => {}
        }
    }

    /// It is not passed on again, so that no letter can go round in circles.
    pub(super) fn hear_by_letter(&mut self, batch: &mut Batch, minion: &MinionId, jid: Jid, news: JobNews) {
        if let Deliverer::This = self.deliverer(batch, &jid) {
            self.act_on(batch, minion, jid, news);
        }
    }

    fn deliverer(&self, batch: &mut Batch, jid: &Jid) -> Deliverer {
        let Some(cluster) = self.store.cluster().filter(|_| !self.jobs.is_open(jid)) else { return Deliverer::This };
        if let Some(master) = self.jobs.other_master(jid) {
            return Deliverer::Other(master);
        }
        match batch.read(&self.store, |_| cluster.deliverer(jid)) {
            Ok(None) => Deliverer::This,
            Ok(Some(master)) if master == cluster.id() => Deliverer::This,
            Ok(Some(Some(master))) => Deliverer::Other(master),
            Ok(Some(None)) | Err(_) => Deliverer::Undecided,
        }
    }

    fn act_on(&mut self, batch: &mut Batch, minion: &MinionId, jid: Jid, news: JobNews) {
        match news {
            JobNews::Claim => self.jobs.claim(batch, &self.fleet, minion, jid),
            JobNews::Progress(activity) => self.jobs.progress(batch, minion, &jid, activity),
            JobNews::Finished(outcome) => {
                self.announce_late_result(batch, minion, &jid, &outcome);
                self.jobs.finish(batch, &self.fleet, minion, jid, *outcome);
            }
            JobNews::Unknown => self.jobs.forgotten(batch, &self.fleet, minion, &jid),
        }
    }
}
