//! What a round of changes wants written, and done once it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use natron_bus::Sender;
use natron_bus::minion::FromMaster;
use natron_model::glob;
use natron_store::{MasterId, Receipt, Store, StoreError, Write};
use natron_value::Map;

use super::cluster::Letter;
use crate::events::{Event, Hub};

type Effect = Box<dyn FnOnce(&Result<(), StoreError>) + Send>;

pub struct Batch {
    pub now: Timestamp,
    writes: Vec<Write>,
    effects: Vec<Effect>,
    events: Hub,
    shared: Shared,
}

/// What only the batch of a master in a cluster has.
#[derive(Default)]
struct Shared {
    letters: BTreeMap<MasterId, Vec<Letter>>,
    /// The other masters that have subscribers.
    listeners: Vec<MasterId>,
    reactor_tags: Arc<[String]>,
    session_number: Option<i64>,
    /// Why the batch will not be committed.
    doom: Option<StoreError>,
    sequel: Sequel,
    /// What is to be written once the database is back, if this batch fails.
    arrears: Vec<Write>,
}

/// Who has more to do once the batch is committed.
#[derive(Clone, Copy, Default)]
pub(super) struct Sequel {
    pub ledger: bool,
    pub reactor: bool,
}

impl Batch {
    pub(super) fn new(now: Timestamp, events: Hub) -> Batch {
        Batch { now, writes: Vec::new(), effects: Vec::new(), events, shared: Shared::default() }
    }

    pub fn is_heard(&self, tag: &str) -> bool {
        self.events.is_wanted(tag) || !self.shared.listeners.is_empty() || self.is_queued(tag)
    }

    fn is_queued(&self, tag: &str) -> bool {
        self.shared.reactor_tags.iter().any(|pattern| glob::matches(pattern, tag))
    }

    /// Publishes an event once the batch is on disk. Its data is built only if somebody listens for the tag.
    pub fn publish(&mut self, tag: String, data: impl FnOnce() -> Map) {
        self.publish_once(None, tag, data);
    }

    /// Two masters can each take a minion's message for new, if it moves between them. The receipt settles who reacts.
    pub(super) fn publish_once(&mut self, receipt: Option<Receipt>, tag: String, data: impl FnOnce() -> Map) {
        if !self.is_heard(&tag) {
            return;
        }
        let event = Event::new(tag, data(), self.now);
        for listener in &self.shared.listeners {
            self.shared.letters.entry(*listener).or_default().push(Letter::Event(event.clone()));
        }
        if self.is_queued(&event.tag) {
            match rmp_serde::to_vec_named(&event) {
                Ok(stored) => self.write(Write::QueueEvent(self.now, stored, receipt)),
                Err(error) => tracing::error!("cannot keep {:?} for the reactor: {error}", event.tag),
            }
            self.shared.sequel.reactor = true;
        }
        self.publish_locally(event);
    }

    pub(super) fn publish_locally(&mut self, event: Event) {
        let events = self.events.clone();
        self.then(move || events.publish(event));
    }

    pub(super) fn publish_also_to(&mut self, listeners: Vec<MasterId>, reactor_tags: Arc<[String]>) {
        (self.shared.listeners, self.shared.reactor_tags) = (listeners, reactor_tags);
    }

    pub(super) fn has_local_listeners(&self) -> bool {
        self.events.has_listeners()
    }

    pub fn write(&mut self, write: Write) {
        self.writes.push(write);
    }

    /// For a write that nobody would repeat, and that does no harm twice. In a cluster it outlasts a lost database.
    pub(super) fn insist_on(&mut self, write: Write) {
        self.shared.arrears.push(write.clone());
        self.write(write);
    }

    /// Takes back a write of this batch, in case its commit fails and yet goes through.
    pub(super) fn if_in_doubt(&mut self, undo: impl IntoIterator<Item = Write>) {
        if self.shared.doom.is_none() {
            self.shared.arrears.extend(undo);
        }
    }

    pub(super) fn take_arrears(&mut self) -> Vec<Write> {
        std::mem::take(&mut self.shared.arrears)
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

    /// Writes to another master, in this batch's commit.
    pub(super) fn post(&mut self, master: MasterId, letter: Letter) {
        self.shared.letters.entry(master).or_default().push(letter);
    }

    pub(super) fn take_letters(&mut self) -> BTreeMap<MasterId, Vec<Letter>> {
        std::mem::take(&mut self.shared.letters)
    }

    /// One number serves all the sessions that a batch opens.
    pub(super) fn session_number(&mut self, store: &Store) -> Option<i64> {
        let cluster = store.cluster()?;
        if self.shared.session_number.is_none() {
            self.shared.session_number = self.read(store, |_| cluster.next_session_number()).ok();
        }
        self.shared.session_number
    }

    /// In a cluster a failed read fails the batch, so that its other changes don't each wait for a lost database.
    pub(super) fn read<T>(
        &mut self,
        store: &Store,
        read: impl FnOnce(&Store) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let found = self.shared.doom.clone().map_or_else(|| read(store), Err);
        if let (Err(error), Some(_)) = (&found, store.cluster()) {
            self.doom(error.clone());
        }
        found
    }

    pub(super) fn doom(&mut self, reason: StoreError) {
        // An earlier commit may have been in doubt, but this one never starts.
        self.shared.doom.get_or_insert(reason).is_uncertain = false;
    }

    pub(super) fn ask_for_another(&mut self) {
        self.shared.sequel.ledger = true;
    }

    pub(super) fn sequel(&self) -> Sequel {
        self.shared.sequel
    }

    /// Fails if the state in memory is now ahead of the store.
    pub(super) fn commit(self, store: &Store) -> Result<(), StoreError> {
        let committed = match self.shared.doom {
            Some(reason) => Err(reason),
            None if self.writes.is_empty() => Ok(()),
            None if store.cluster().is_some() => store.commit(&self.writes),
            None => store.commit(&self.writes).or_else(|error| {
                tracing::error!("{error}");
                if self.writes.iter().all(Write::is_expendable) { Ok(()) } else { Err(error) }
            }),
        };
        self.effects.into_iter().for_each(|effect| effect(&committed));
        committed
    }
}
