//! Ending the turns of minions that have not started a job.

use std::collections::HashSet;

use natron_model::{Jid, MinionId};
use natron_store::{Cancellation, Write};

use super::Jobs;
use super::delivery::{Absence, DeliveryStep};
use super::job::OpenJob;
use crate::ledger::{Batch, Fleet};

impl Jobs {
    /// Stops the job, or if it is an orchestration, the jobs that it has sent.
    pub(in crate::ledger) fn cancel(&mut self, batch: &mut Batch, fleet: &Fleet, cancelled: &Jid, user: &str) {
        self.others.cancel(cancelled, user);
        self.open.retain(|jid, job| {
            if jid != cancelled && !job.order.parents.contains(cancelled) {
                return true;
            }
            job.pinned.cancel(user);
            batch.write(Write::Cancel(jid.clone(), Cancellation { user: user.to_owned(), is_heeded: true }));
            let steps = job.delivery.halt(batch.now, Absence::Cancelled);
            job.advance(batch, fleet, &mut self.backlog, steps)
        });
    }

    pub(in crate::ledger) fn end_turns(&mut self, batch: &mut Batch, fleet: &Fleet, jid: &Jid, minions: &[MinionId]) {
        let now = batch.now;
        let minions: HashSet<_> = minions.iter().collect();
        self.take_steps(batch, fleet, jid, |job| {
            job.delivery.withdraw(now, Absence::KilledBeforeTurn, |minion| minions.contains(minion))
        });
    }

    pub fn stop_for_changed_trees(&mut self, batch: &mut Batch, fleet: &Fleet, jid: &Jid) {
        let now = batch.now;
        self.take_steps(batch, fleet, jid, |job| match job.pinned.cancelled_by() {
            Some(_) => Vec::new(),
            None => job.delivery.halt(now, Absence::TreesChanged),
        });
    }

    /// Does nothing unless this master delivers the job.
    pub(super) fn take_steps(
        &mut self,
        batch: &mut Batch,
        fleet: &Fleet,
        jid: &Jid,
        decide: impl FnOnce(&mut OpenJob) -> Vec<DeliveryStep>,
    ) {
        let Some(job) = self.open.get_mut(jid) else { return };
        let steps = decide(job);
        if !job.advance(batch, fleet, &mut self.backlog, steps) {
            self.open.remove(jid);
        }
    }
}
