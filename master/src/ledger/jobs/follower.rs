//! Getting a job's updates as they happen.

use std::sync::Arc;

use natron_bus::client::{ClientReply, Update};
use natron_model::{Jid, MinionId};
use natron_store::Store;
use tokio::sync::mpsc;

/// A follower with more updates than this still to read is not handed further large results, so that a slow terminal
/// cannot make the master hold a whole fleet's.
const SHORT_QUEUE: usize = 4;

#[derive(Clone)]
pub enum JobUpdate {
    Reply(Arc<ClientReply>),
    /// The job has ended on this minion, and the store has the result.
    Stored(MinionId),
}

/// A job's updates, and last `Done`. If they end before that, the follower should follow again.
pub struct Follower {
    update: mpsc::Receiver<JobUpdate>,
    jid: Jid,
    store: Arc<Store>,
}

/// The job's end of a [`Follower`].
#[derive(Clone)]
pub struct Feed(pub mpsc::Sender<JobUpdate>);

impl Follower {
    pub fn new(store: &Arc<Store>, jid: &Jid, capacity: usize) -> (Feed, Follower) {
        let (sender, update) = mpsc::channel(capacity);
        (Feed(sender), Follower { update, jid: jid.clone(), store: store.clone() })
    }

    pub async fn next(&mut self) -> Option<Arc<ClientReply>> {
        match self.update.recv().await? {
            JobUpdate::Reply(reply) => Some(reply),
            JobUpdate::Stored(minion) => {
                let result = tokio::task::block_in_place(|| self.store.result(&self.jid, &minion)).ok()??;
                Some(Arc::new(ClientReply::Update(Update::Ended { minion, result: Box::new(result.into()) })))
            }
        }
    }

    /// Whether an update is waiting.
    pub fn has_more(&self) -> bool {
        !self.update.is_empty()
    }
}

impl Feed {
    pub fn is_lagging(&self) -> bool {
        self.0.max_capacity() - self.0.capacity() > SHORT_QUEUE
    }
}
