//! The jobs that wait for their host to restart.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use natron_bus::minion::{FromMinion, Offer};
use natron_jobs::FullResult;
use natron_model::{Call, Jid};

use super::Daemon;
use crate::job::Task;
use crate::job_process::note_failed_reboot;
use crate::journal::{self, Reboot};

/// A host that is still up after this long is not going to restart.
const LONGEST_SHUTDOWN: SignedDuration = SignedDuration::from_mins(10);

impl Daemon {
    /// The master then waits longer for this minion.
    pub(super) fn announce_reboot(&self, jid: Jid) {
        if *self.master_takes_run_records.lock() == Some(true) {
            self.send(&FromMinion::Rebooting(jid));
        }
    }

    pub(super) fn tend_reboot(self: &Arc<Self>, jid: Jid, reboot: Reboot) {
        let has_rebooted = reboot.boot_id != journal::boot_id();
        // A health check needs the master.
        let is_welcomed = self.master_takes_run_records.lock().is_some();
        if has_rebooted && is_welcomed {
            self.jobs.journal.forget_reboot(&jid);
            let offer = Offer {
                returners: reboot.returners.clone(),
                health_check: reboot.health_check.clone(),
                ..Offer::new(jid, Call::new(&reboot.function))
            };
            self.resume(offer, Task::AfterReboot(reboot.into()));
        } else if !has_rebooted && Timestamp::now().duration_since(reboot.asked) > LONGEST_SHUTDOWN {
            let mut result = FullResult::from(reboot.result);
            note_failed_reboot(&mut result, &format!("it is still up {LONGEST_SHUTDOWN:#} after it was told to"));
            self.finish(&jid, result);
        }
    }
}
