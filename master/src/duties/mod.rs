//! What the master does by the clock: its `schedule`, and `presence` events.
//!
//! Only the leading master does them. It commits its progress together with each step, and the next one goes on from there.

mod presence;
mod schedule;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use natron_store::Write;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Master;
use crate::ledger::cluster::Term;
use crate::ledger::{Batch, Ledger};

pub use self::schedule::USER_PREFIX;

const POLL: Duration = Duration::from_millis(500);
/// How long a duty rests after the store has failed it.
const REST: Duration = Duration::from_secs(5);

/// One duty, for one term.
#[derive(Clone, Copy)]
struct Duty {
    name: &'static str,
    term: Term,
}

pub fn start(master: &Arc<Master>) {
    if !master.config.schedule.is_empty() {
        tokio::spawn(schedule::keep(master.clone()));
    }
    if let Some(interval) = master.config.presence_interval {
        tokio::spawn(presence::keep(master.clone(), interval));
    }
}

/// `None` unless this master leads, and has its store.
pub async fn term(master: &Master) -> Option<Term> {
    master.ledger.ask(|ledger, _| ledger.term()).await.ok().flatten()
}

impl Duty {
    /// Waits until this master leads.
    async fn take_up(master: &Master, name: &'static str) -> Duty {
        loop {
            if let Some(term) = term(master).await {
                return Duty { name, term };
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// What another version of Natron has left may not be readable. The duty then starts afresh.
    fn progress<T: DeserializeOwned + Default>(self, master: &Master) -> anyhow::Result<T> {
        let stored = tokio::task::block_in_place(|| master.store.progress(self.name))?;
        Ok(stored.and_then(|bytes| rmp_serde::from_slice(&bytes).ok()).unwrap_or_default())
    }

    fn note_progress(self, batch: &mut Batch, progress: &impl Serialize) -> anyhow::Result<()> {
        batch.write(Write::Progress(self.name, rmp_serde::to_vec_named(progress)?));
        Ok(())
    }

    /// Commits a step, unless the term is over.
    async fn step<T: Send + 'static>(
        self,
        master: &Master,
        change: impl FnOnce(&Ledger, &mut Batch) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let taken = master.ledger.ask(move |ledger, batch| {
            let is_in_office = ledger.term() == Some(self.term);
            is_in_office.then(|| change(ledger, batch))
        });
        taken.await?.context("another master has taken over")?
    }

    async fn rest(self, reason: anyhow::Error) {
        tracing::warn!("this master has put its {} aside: {reason:#}", self.name);
        tokio::time::sleep(REST).await;
    }
}
