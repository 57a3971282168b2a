//! Starting jobs and stopping them, whichever master delivers them.

use anyhow::bail;
use natron_jobs::Order;
use natron_model::{Call, Jid, JobStatus, MinionId};
use natron_secrets::{Secrets, Sensitive};
use natron_store::{Cancellation, Write};
use serde::{Deserialize, Serialize};

use super::jobs::StepSecrets;
use super::{Batch, Follower, Ledger, Recipients};

/// What is to stop of a job.
#[derive(Clone, Serialize, Deserialize)]
pub enum Halt {
    /// All that has not started. `kills` also ends the commands that an orchestration runs on the master.
    Cancel { user: String, kills: bool },
    /// The turns of these minions.
    Turns(Vec<MinionId>),
}

impl Ledger {
    /// Records a job and starts to deliver it, unless it has no minions. Returns its id, its minions and its updates.
    pub fn submit(
        &mut self,
        batch: &mut Batch,
        order: Order,
        mut selection: Recipients,
        secrets: Option<Secrets>,
    ) -> anyhow::Result<Option<(Jid, Vec<MinionId>, Follower)>> {
        if let Some(reason) = self.own_jobs.stop_reason(&order.parents) {
            bail!("{reason}");
        }
        if let Some(count) = order.rollout.subset {
            selection.matched.retain(|minion| self.fleet.is_connected(minion));
            fastrand::shuffle(&mut selection.matched);
            selection.matched.truncate(count);
        }
        let is_undecided = selection.excluded.iter().any(|exclusion| exclusion.status == JobStatus::Skipped);
        if selection.matched.is_empty() && !is_undecided {
            return Ok(None);
        }
        // This comes first, since a kill frees a place in the batch.
        if let Some(victim) = job_to_kill(&order.call) {
            self.halt(batch, victim, Halt::Turns(selection.matched.clone()));
        }
        let secrets = secrets.map(|known| {
            let shared = self.own_jobs.share_secrets(&order.parents, known.found_in(&order.call), &selection.matched);
            StepSecrets { known, shared: Sensitive::new(shared) }
        });
        Ok(Some(self.jobs.submit(batch, &self.fleet, order, selection, secrets)))
    }

    /// Acts here, and tells the other masters. One that takes the job over finds a cancellation in the store.
    pub fn halt(&mut self, batch: &mut Batch, jid: Jid, halt: Halt) {
        if let Halt::Cancel { user, .. } = &halt {
            batch.write(Write::Cancel(jid.clone(), Cancellation { user: user.clone(), is_heeded: false }));
        }
        self.halt_elsewhere(batch, &jid, &halt);
        self.heed(batch, &jid, halt);
    }

    pub(super) fn heed(&mut self, batch: &mut Batch, jid: &Jid, halt: Halt) {
        match halt {
            Halt::Cancel { user, kills } => {
                self.own_jobs.cancel(batch, jid, &user, kills);
                self.jobs.cancel(batch, &self.fleet, jid, &user);
            }
            Halt::Turns(minions) => self.jobs.end_turns(batch, &self.fleet, jid, &minions),
        }
    }
}

fn job_to_kill(call: &Call) -> Option<Jid> {
    let is_kill = natron_catalogue::nature(&call.function).kills_job;
    call.args.first().or(call.kwargs.get("jid")).filter(|_| is_kill)?.to_string().parse().ok()
}
