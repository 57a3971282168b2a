//! What a minion says about a job.

use natron_jobs::FullResult;
use natron_model::{Jid, MinionId};
use serde::{Deserialize, Serialize};

use super::{Batch, Ledger};

#[derive(Serialize, Deserialize)]
pub enum JobNews {
    Claim,
    Progress(String),
    Finished(Box<FullResult>),
    /// It was asked, and knows nothing of the job.
    Unknown,
    Rebooting,
}

impl Ledger {
    /// From a minion that this master holds.
    pub fn hear(&mut self, batch: &mut Batch, minion: &MinionId, jid: Jid, news: JobNews) {
        if let Some(news) = self.route(batch, minion, &jid, news) {
            self.act_on(batch, minion, jid, news);
        }
    }

    pub(super) fn act_on(&mut self, batch: &mut Batch, minion: &MinionId, jid: Jid, news: JobNews) {
        match news {
            JobNews::Claim => self.jobs.claim(batch, &self.fleet, minion, jid),
            JobNews::Progress(activity) => self.jobs.progress(batch, minion, &jid, activity),
            JobNews::Finished(result) => {
                self.announce_late_result(batch, minion, &jid, &result.redacted);
                self.jobs.finish(batch, &self.fleet, minion, jid, *result);
            }
            JobNews::Rebooting => self.jobs.expect_reboot(batch, minion, &jid),
            JobNews::Unknown => self.jobs.forgotten(batch, &self.fleet, minion, &jid),
        }
    }
}
