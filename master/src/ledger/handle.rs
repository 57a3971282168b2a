//! The ledger's thread, and the way to it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::cluster::EventQueue;
use super::{Batch, Ledger};
use crate::events::Hub;

/// Enough to decode and walk data at the nesting limit.
pub const STACK_SIZE: usize = 8 << 20;

/// A commit costs the store most of a job's pages, however few results it has, so a large fleet needs large batches.
const LONGEST_QUEUE: usize = 32_768;
/// What a batch may take before its commit. It keeps a batch of large results small.
const GATHERING: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_millis(200);

/// Longer than any wait for the database.
const LONGEST_BATCH: Duration = Duration::from_secs(45);

type LedgerTask = Box<dyn FnOnce(&mut Ledger, &mut Batch) + Send>;

#[derive(Clone)]
pub struct Handle {
    changes: mpsc::Sender<LedgerTask>,
    /// Where the reactor's events wait, if not in the hub.
    pub event_queue: Option<EventQueue>,
    latest_batch: Arc<Mutex<Instant>>,
}

pub fn start(mut ledger: Ledger, events: Hub) -> std::io::Result<Handle> {
    let (sender, mut changes) = mpsc::channel::<LedgerTask>(LONGEST_QUEUE);
    let latest_batch = Arc::new(Mutex::new(Instant::now()));
    let event_queue = EventQueue::of(&ledger.store);
    let handle = Handle { changes: sender, event_queue: event_queue.clone(), latest_batch: latest_batch.clone() };
    let changes_to_wake = handle.changes.downgrade();
    // If the queue is full, a batch is about to start anyway.
    let start_batch = move || drop(changes_to_wake.upgrade().map(|changes| changes.try_send(Box::new(|_, _| ()))));
    ledger.connect_cluster(Arc::new(start_batch), event_queue);
    let receivers = Arc::new(ledger.config.receivers.clone());
    std::thread::Builder::new().name("ledger".to_owned()).stack_size(STACK_SIZE).spawn(move || {
        while let Some(first) = changes.blocking_recv() {
            *latest_batch.lock() = Instant::now();
            let mut batch = Batch::new(Timestamp::now(), events.clone(), receivers.clone());
            ledger.prepare_in_cluster(&mut batch);
            let began = Instant::now();
            first(&mut ledger, &mut batch);
            while began.elapsed() < GATHERING
                && let Ok(change) = changes.try_recv()
            {
                change(&mut ledger, &mut batch);
            }
            if let Err(error) = ledger.commit(batch) {
                return tracing::error!("{error}");
            }
        }
    })?;
    Ok(handle)
}

impl Handle {
    /// Queues a change, and does not wait for its commit.
    pub async fn tell(&self, change: impl FnOnce(&mut Ledger, &mut Batch) + Send + 'static) {
        // If the thread has stopped, `keep_time` ends the master.
        let _ = self.changes.send(Box::new(change)).await;
    }

    /// Whether the thread hangs, as it does on a disk that does not answer.
    pub fn is_stuck(&self) -> bool {
        self.latest_batch.lock().elapsed() > LONGEST_BATCH
    }

    /// How many changes wait for the thread.
    pub fn backlog(&self) -> usize {
        self.changes.max_capacity() - self.changes.capacity()
    }

    /// Makes a change, and gives the answer once everything that it rests on is committed.
    pub async fn ask<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Ledger, &mut Batch) -> T + Send + 'static,
    ) -> anyhow::Result<T> {
        let (reply, answer) = oneshot::channel();
        self.tell(|ledger, batch| {
            let value = change(ledger, batch);
            batch.finally(|committed| drop(reply.send(committed.clone().map(|()| value))));
        })
        .await;
        Ok(answer.await.map_err(|_| stopped())??)
    }

    /// Looks at the state without waiting for a commit, so what it sees may yet be rolled back.
    pub async fn read<T: Send + 'static>(&self, look: impl FnOnce(&Ledger) -> T + Send + 'static) -> anyhow::Result<T> {
        let (reply, answer) = oneshot::channel();
        self.tell(|ledger, _| drop(reply.send(ledger.outage().cloned().map_or_else(|| Ok(look(ledger)), Err)))).await;
        answer.await.map_err(|_| stopped())?.context("nothing was done, since this master has lost its database")
    }

    /// Drives the ledger's time-outs. Returns only if the ledger has stopped.
    pub async fn keep_time(&self) -> anyhow::Result<()> {
        while !self.changes.is_closed() {
            self.tell(Ledger::tick).await;
            tokio::time::sleep(TICK).await;
        }
        Err(stopped())
    }
}

fn stopped() -> anyhow::Error {
    anyhow!("the master can no longer keep its records")
}
