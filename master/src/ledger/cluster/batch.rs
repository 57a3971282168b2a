//! What a batch has to do for the other masters.

use std::collections::BTreeMap;
use std::sync::Arc;

use natron_model::glob;
use natron_store::{MasterId, Receipt, Store, StoreError, Write};

use super::PeerMessage;
use crate::events::Event;
use crate::ledger::Batch;

/// Nothing in it has any effect on a master that is alone.
#[derive(Default)]
pub struct ClusterBatch {
    pub(super) messages: BTreeMap<MasterId, Vec<PeerMessage>>,
    /// The other masters that have subscribers.
    pub(super) listeners: Vec<MasterId>,
    pub(super) reactor_tags: Arc<[String]>,
    session_number: Option<i64>,
    /// Why the batch will not be committed.
    abort_reason: Option<StoreError>,
    /// What is to be written once the database is back, if this batch fails.
    pub(super) pending_writes: Vec<Write>,
    /// Whether the ledger is to start another batch at once.
    pub(super) has_more_mail: bool,
    pub(super) has_queued_event: bool,
}

impl ClusterBatch {
    pub fn wants_event(&self, tag: &str) -> bool {
        !self.listeners.is_empty() || self.is_for_reactor(tag)
    }

    fn is_for_reactor(&self, tag: &str) -> bool {
        self.reactor_tags.iter().any(|pattern| glob::matches(pattern, tag))
    }

    /// Writes to another master, in this batch's commit.
    pub(super) fn post(&mut self, master: MasterId, message: PeerMessage) {
        self.messages.entry(master).or_default().push(message);
    }

    pub(super) fn abort(&mut self, reason: StoreError) {
        // An earlier commit may have been in doubt, but this one never starts.
        self.abort_reason.get_or_insert(reason).is_uncertain = false;
    }
}

impl Batch {
    /// Passes an event to the other masters' subscribers, and queues it for the reactor. Two masters can each take a
    /// minion's message for new, if it moves between them. The receipt settles who reacts.
    pub(in crate::ledger) fn share_event(&mut self, event: &Event, receipt: Option<Receipt>) {
        for listener in self.cluster.listeners.clone() {
            self.cluster.post(listener, PeerMessage::Event(event.clone()));
        }
        if self.cluster.is_for_reactor(&event.tag) {
            match rmp_serde::to_vec_named(event) {
                Ok(stored) => self.write(Write::QueueEvent(self.now, stored, receipt)),
                Err(error) => tracing::error!("cannot keep {:?} for the reactor: {error}", event.tag),
            }
            self.cluster.has_queued_event = true;
        }
    }

    /// For a write that nobody would repeat, and that does no harm twice. In a cluster it outlasts a lost database.
    pub(in crate::ledger) fn insist_on(&mut self, write: Write) {
        self.cluster.pending_writes.push(write.clone());
        self.write(write);
    }

    /// Takes back a write of this batch, in case its commit fails and yet goes through.
    pub(in crate::ledger) fn if_in_doubt(&mut self, undo: impl IntoIterator<Item = Write>) {
        if self.cluster.abort_reason.is_none() {
            self.cluster.pending_writes.extend(undo);
        }
    }

    /// In a cluster a failed read fails the batch, so that its other changes don't each wait for a lost database.
    pub(in crate::ledger) fn read<T>(
        &mut self,
        store: &Store,
        read: impl FnOnce(&Store) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        if let Some(reason) = &self.cluster.abort_reason {
            return Err(reason.clone());
        }
        read(store).inspect_err(|error| {
            if super::is_shared(store) {
                self.cluster.abort(error.clone());
            }
        })
    }

    /// One number serves all the sessions that a batch opens.
    pub(super) fn session_number(&mut self, store: &Store) -> Option<i64> {
        let cluster = store.cluster()?;
        if self.cluster.session_number.is_none() {
            self.cluster.session_number = self.read(store, |_| cluster.next_session_number()).ok();
        }
        self.cluster.session_number
    }

    /// Unlike [`Batch::commit`], it fails even if all its writes were expendable.
    pub(super) fn commit_to_shared(mut self, store: &Store) -> Result<(), StoreError> {
        let committed = match self.cluster.abort_reason.take() {
            Some(reason) => Err(reason),
            None => self.write_to(store),
        };
        self.conclude(committed)
    }
}
