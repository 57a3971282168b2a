//! The ledger's thread, and the way to it.

use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};

use super::{Batch, Ledger};
use crate::events::Hub;

/// Enough to decode and walk data at the nesting limit.
pub const STACK_SIZE: usize = 8 << 20;

const LARGEST_BATCH: usize = 2048;
const TICK: Duration = Duration::from_millis(200);

type Change = Box<dyn FnOnce(&mut Ledger, &mut Batch) + Send>;

#[derive(Clone)]
pub struct Handle(mpsc::Sender<Change>);

pub fn start(mut ledger: Ledger, events: Hub) -> std::io::Result<Handle> {
    let (sender, mut changes) = mpsc::channel::<Change>(LARGEST_BATCH);
    std::thread::Builder::new().name("ledger".to_owned()).stack_size(STACK_SIZE).spawn(move || {
        let mut round = Vec::new();
        while changes.blocking_recv_many(&mut round, LARGEST_BATCH) > 0 {
            let mut batch = Batch::new(Timestamp::now()).publishing_to(events.clone());
            round.drain(..).for_each(|change| change(&mut ledger, &mut batch));
            if batch.commit(&ledger.store).is_err()
                && let Err(error) = ledger.roll_back(Timestamp::now())
            {
                return tracing::error!("{error}");
            }
        }
    })?;
    Ok(Handle(sender))
}

impl Handle {
    /// Queues a change, and does not wait for its commit.
    pub async fn tell(&self, change: impl FnOnce(&mut Ledger, &mut Batch) + Send + 'static) {
        // If the thread has stopped, `keep_time` ends the master.
        let _ = self.0.send(Box::new(change)).await;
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
        self.tell(|ledger, _| drop(reply.send(look(ledger)))).await;
        answer.await.map_err(|_| stopped())
    }

    /// Drives the ledger's time-outs. Returns only if the ledger has stopped.
    pub async fn keep_time(&self) -> anyhow::Result<()> {
        while !self.0.is_closed() {
            self.tell(Ledger::tick).await;
            tokio::time::sleep(TICK).await;
        }
        Err(stopped())
    }
}

fn stopped() -> anyhow::Error {
    anyhow!("the master can no longer keep its records")
}
