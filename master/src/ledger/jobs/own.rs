//! The jobs that the master runs itself, such as orchestrations. They are in the history, but never delivered.

use jiff::Timestamp;
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, Ending, Jid, MinionId, Order, Outcome, Rollout};
use natron_store::{JobRecord, Store, StoreError, Write};

use super::Jobs;
use crate::ledger::Batch;

/// Stands before a runner's name in the history. No minion has a module of that name.
const PREFIX: &str = "runner.";

pub(super) fn is_own(job: &JobRecord) -> bool {
    job.order.call.function.starts_with(PREFIX)
}

impl Jobs {
    /// Records that the master, under the name `id`, has started a runner. `call` holds no secrets.
    pub fn begin_own(&mut self, batch: &mut Batch, id: MinionId, call: Call, user: String) -> Jid {
        let jid = self.next_jid(batch.now);
        let call = Call { function: format!("{PREFIX}{}", call.function), ..call };
        tracing::info!("job {jid}: {user} runs {}", call.function);
        let order =
            Order { target: Target::new(TargetKind::List, id.as_str()), call, user, rollout: Rollout::default() };
        let record = JobRecord { jid: jid.clone(), created: batch.now, order, is_redacted: true };
        batch.write(Write::AddJob(Box::new(record), vec![id.clone()]));
        batch.write(Write::Running(jid.clone(), id.clone()));
        let never_ran = Outcome::failed("The master lost its database, and did not start this job.");
        batch.if_in_doubt([Write::Ended(jid.clone(), id, never_ran), Write::JobFinished(jid.clone(), batch.now)]);
        jid
    }

    /// Nothing else would end the job while this master lives.
    pub fn end_own(&mut self, batch: &mut Batch, jid: Jid, id: MinionId, outcome: Outcome) {
        batch.insist_on(Write::Ended(jid.clone(), id, outcome));
        batch.insist_on(Write::JobFinished(jid, batch.now));
    }
}

/// Ends those that an earlier master left unfinished.
pub fn end_own_jobs(store: &Store) -> Result<(), StoreError> {
    let mut writes = Vec::new();
    for job in store.jobs_to_deliver()?.into_iter().filter(is_own) {
        writes.extend(endings(store, job.jid)?);
    }
    if writes.is_empty() { Ok(()) } else { store.commit(&writes) }
}

pub(super) fn endings(store: &Store, jid: Jid) -> Result<Vec<Write>, StoreError> {
    let reason = "The master stopped while it ran this job. The jobs that it had sent go on; no further step is taken.";
    let outcome = Outcome { ending: Ending::Interrupted, ..Outcome::failed(reason) };
    let ended = store.standings(&jid)?.into_iter().map(|(id, _)| Write::Ended(jid.clone(), id, outcome.clone()));
    Ok(ended.chain([Write::JobFinished(jid.clone(), Timestamp::now())]).collect())
}
