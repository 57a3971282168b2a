//! What a round of changes wants written, and done once it is.

use std::sync::Arc;

use jiff::Timestamp;
use natron_bus::Sender;
use natron_bus::minion::FromMaster;
use natron_config::{Receiver, ReceiversConfig};
use natron_secrets::Redacted;
use natron_store::{Outgoing, Receipt, Store, StoreError, Write};
use natron_value::Map;

use super::cluster::ClusterBatch;
use super::jobs::FailedRollout;
use crate::events::{Event, Hub};

type Effect = Box<dyn FnOnce(&Result<(), StoreError>) + Send>;

pub struct Batch {
    pub now: Timestamp,
    writes: Vec<Write>,
    effects: Vec<Effect>,
    pub(super) events: Hub,
    receivers: Arc<ReceiversConfig>,
    pub(super) cluster: ClusterBatch,
    /// Their undo is started in this same batch, so that a master that stops cannot lose it.
    pub(super) failed_rollouts: Vec<FailedRollout>,
}

impl Batch {
    pub(super) fn new(now: Timestamp, events: Hub, receivers: Arc<ReceiversConfig>) -> Batch {
        Batch {
            now,
            writes: Vec::new(),
            effects: Vec::new(),
            events,
            receivers,
            cluster: ClusterBatch::default(),
            failed_rollouts: Vec::new(),
        }
    }

    pub fn has_listener(&self, tag: &str) -> bool {
        self.events.is_wanted(tag) || self.cluster.wants_event(tag) || self.receivers.of_tag(tag).next().is_some()
    }

    /// Publishes an event once the batch is on disk. Its data is built only if somebody listens for the tag.
    pub fn publish(&mut self, tag: String, data: impl FnOnce() -> Redacted<Map>) {
        self.publish_once(None, tag, data);
    }

    /// For an event that a minion may send again. The receipt makes sure that it gets only one reaction.
    pub(super) fn publish_once(&mut self, receipt: Option<Receipt>, tag: String, data: impl FnOnce() -> Redacted<Map>) {
        if self.has_listener(&tag) {
            let event = Event::new(tag, data(), self.now);
            self.writes.extend(self.outgoing(&event));
            self.share_event(&event, receipt);
            self.publish_locally(event);
        }
    }

    /// For the event of a write that outlasts a lost database. So do the copies for returners.
    pub fn publish_insistently(&mut self, tag: String, data: impl FnOnce() -> Redacted<Map>) {
        if self.has_listener(&tag) {
            let event = Event::new(tag, data(), self.now);
            self.outgoing(&event).into_iter().for_each(|write| self.insist_on(write));
            self.share_event(&event, None);
            self.publish_locally(event);
        }
    }

    /// Likewise for a record that only these receivers get.
    pub fn send_to_receivers(&mut self, receivers: Vec<String>, tag: String, data: Redacted<Map>) {
        self.insist_on(Write::Outgoing(Box::new(Outgoing { receivers, created: self.now, tag, data })));
    }

    /// `None` unless a returner gets the event.
    fn outgoing(&self, Event { tag, data }: &Event) -> Option<Write> {
        let receivers: Vec<_> = self.receivers.of_tag(tag).map(Receiver::name).collect();
        let is_wanted = !receivers.is_empty();
        let outgoing = || Outgoing { receivers, created: self.now, tag: tag.clone(), data: data.clone() };
        is_wanted.then(|| Write::Outgoing(Box::new(outgoing())))
    }

    pub(super) fn publish_locally(&mut self, event: Event) {
        let events = self.events.clone();
        self.then(move || events.publish(event));
    }

    pub fn write(&mut self, write: Write) {
        self.writes.push(write);
    }

    /// Does something once the batch is on disk, and not at all if the commit fails.
    pub fn then(&mut self, effect: impl FnOnce() + Send + 'static) {
        self.finally(|committed| {
            if committed.is_ok() {
                effect();
            }
        });
    }

    pub(super) fn finally(&mut self, effect: impl FnOnce(&Result<(), StoreError>) + Send + 'static) {
        self.effects.push(Box::new(effect));
    }

    pub fn send(&mut self, sender: &Sender<FromMaster>, message: FromMaster) {
        let sender = sender.clone();
        self.then(move || {
            if let Err(error) = sender.send(&message) {
                tracing::error!("cannot send to a minion: {error}");
            }
        });
    }

    /// Commits to a store of this master's own. Fails if the state in memory is now ahead of the store.
    pub(super) fn commit(self, store: &Store) -> Result<(), StoreError> {
        let committed = self.write_to(store).or_else(|error| {
            tracing::error!("{error}");
            if self.writes.iter().all(Write::is_expendable) { Ok(()) } else { Err(error) }
        });
        self.conclude(committed)
    }

    pub(super) fn write_to(&self, store: &Store) -> Result<(), StoreError> {
        if self.writes.is_empty() { Ok(()) } else { store.commit(&self.writes) }
    }

    /// Does what was to follow the commit.
    pub(super) fn conclude(self, committed: Result<(), StoreError>) -> Result<(), StoreError> {
        self.effects.into_iter().for_each(|effect| effect(&committed));
        committed
    }
}
