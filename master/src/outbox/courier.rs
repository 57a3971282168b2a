//! Taking one receiver's records to it, in order and at least once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use natron_config::{Feed, Receiver};
use natron_store::{Waiting, Write};
use tokio::runtime::Handle;

use super::destination::Destination;
use crate::{Master, duties, metrics};

const POLL: Duration = Duration::from_millis(200);
/// For a master that does not lead.
const STANDBY_POLL: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const BETWEEN_COMPLAINTS: Duration = Duration::from_secs(300);
/// Unless `event_return_queue` is longer.
const RECORDS_AT_ONCE: usize = 500;
const BYTES_AT_ONCE: u64 = 8 << 20;

pub struct Courier {
    master: Arc<Master>,
    runtime: Handle,
    name: String,
    /// How many records to wait for.
    queue_length: usize,
    destination: Destination,
    /// The records up to this id have waited long enough.
    released: i64,
    /// Delivered, but still in the store.
    to_delete: Vec<i64>,
    trouble: Option<Trouble>,
}

/// Failures in a row.
struct Trouble {
    pause: Duration,
    logged: Instant,
}

impl Courier {
    pub fn new(master: &Arc<Master>, receiver: &Receiver, destination: Destination) -> Courier {
        Courier {
            master: master.clone(),
            runtime: Handle::current(),
            name: receiver.name(),
            queue_length: if receiver.feed == Feed::Events { master.config.receivers.queue_length } else { 0 },
            destination,
            released: 0,
            to_delete: Vec::new(),
            trouble: None,
        }
    }

    pub fn run(mut self) {
        loop {
            let pause = self.round().unwrap_or_else(|error| self.note_failure(&error));
            std::thread::sleep(pause);
        }
    }

    /// Gives the time until the next round.
    fn round(&mut self) -> anyhow::Result<Duration> {
        if !self.to_delete.is_empty() {
            self.master.store.commit(&[Write::DeleteOutgoing(self.to_delete.clone())])?;
            self.to_delete.clear();
        }
        let waiting = self.master.store.waiting_for(&self.name, RECORDS_AT_ONCE.max(self.queue_length))?;
        if waiting.is_empty() {
            self.trouble = None;
        }
        if !self.is_due(&waiting) {
            return Ok(POLL);
        }
        if self.runtime.block_on(duties::term(&self.master)).is_none() {
            return Ok(STANDBY_POLL);
        }
        // A receiver may take the start of a batch and fail at its end, and must not get that start at every attempt.
        let most = if self.trouble.is_some() { 1 } else { usize::MAX };
        let ids = first_batch(&waiting, most);
        let records = self.master.store.outgoing(&ids)?;
        if !records.is_empty() {
            self.destination.deliver(records).map_err(|error| anyhow::anyhow!("{error}"))?;
        }
        self.to_delete = ids;
        if self.trouble.take().is_some() {
            tracing::warn!("the returner {} works again", self.name);
        }
        Ok(Duration::ZERO)
    }

    fn is_due(&mut self, waiting: &[Waiting]) -> bool {
        let (Some(oldest), Some(newest)) = (waiting.first(), waiting.last()) else { return false };
        let waited = Duration::try_from(Timestamp::now().duration_since(oldest.created)).unwrap_or_default();
        if waiting.len() >= self.queue_length
            || waiting.iter().map(|record| record.size).sum::<u64>() >= self.master.config.receivers.largest_backlog / 2
            || self.master.config.receivers.longest_wait.is_some_and(|longest| waited >= longest)
        {
            self.released = newest.id;
        }
        oldest.id <= self.released
    }

    fn note_failure(&mut self, error: &anyhow::Error) -> Duration {
        metrics::RETURNER_FAILURES.add();
        let is_news = self.trouble.as_ref().is_none_or(|trouble| trouble.logged.elapsed() > BETWEEN_COMPLAINTS);
        let trouble = self.trouble.get_or_insert(Trouble { pause: POLL, logged: Instant::now() });
        if is_news {
            // The reason may quote a minion's data, which must not forge a line of the log.
            let reason = format!("{error:#}").replace(char::is_control, " ");
            tracing::error!("the returner {} failed, and its records wait in the store: {reason}", self.name);
            trouble.logged = Instant::now();
        }
        trouble.pause = (trouble.pause * 2).min(LONGEST_RETRY);
        trouble.pause
    }
}

/// A record that is too large for a batch goes alone.
fn first_batch(waiting: &[Waiting], most: usize) -> Vec<i64> {
    let mut ids = Vec::new();
    let mut size = 0;
    for record in waiting.iter().take(most) {
        size += record.size;
        if size > BYTES_AT_ONCE && !ids.is_empty() {
            break;
        }
        ids.push(record.id);
    }
    ids
}
