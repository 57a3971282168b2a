//! Starting jobs and stopping them, whichever master delivers them.

use anyhow::bail;
use natron_model::{Call, Ending, Jid, MinionId, Order};
use natron_secrets::Secrets;
use natron_store::{Cancellation, Write};
use serde::{Deserialize, Serialize};

use super::cluster::Letter;
use super::jobs::StepSecrets;
use super::{Batch, Follower, Ledger, Selection};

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
        mut selection: Selection,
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
        let is_undecided = selection.excluded.iter().any(|(_, outcome)| outcome.ending == Ending::Skipped);
        if selection.matched.is_empty() && !is_undecided {
            return Ok(None);
        }
        // This comes first, since a kill frees a place in the batch.
        if let Some(victim) = job_to_kill(&order.call) {
            self.halt(batch, victim, Halt::Turns(selection.matched.clone()));
        }
        let secrets = secrets.map(|known| {
            let shared = self.own_jobs.share_secrets(&order.parents, known.found_in(&order.call), &selection.matched);
            StepSecrets { known, shared }
        });
        Ok(Some(self.jobs.submit(batch, &self.fleet, order, selection, secrets)))
    }

    /// Acts here, and tells the other masters. One that takes the job over finds a cancellation in the store.
    pub fn halt(&mut self, batch: &mut Batch, jid: Jid, halt: Halt) {
        if let Halt::Cancel { user, .. } = &halt {
            batch.write(Write::Cancel(jid.clone(), Cancellation { user: user.clone(), is_heeded: false }));
        }
        for master in self.other_masters() {
            batch.post(master, Letter::Halt { jid: jid.clone(), halt: halt.clone() });
        }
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
    let is_kill = matches!(call.function.as_str(), "saltutil.kill_job" | "saltutil.term_job");
    call.args.first().or(call.kwargs.get("jid")).filter(|_| is_kill)?.to_string().parse().ok()
}
