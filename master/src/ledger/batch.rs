//! What a round of changes wants written, and done once it is.

use jiff::Timestamp;
use natron_bus::Sender;
use natron_bus::minion::FromMaster;
use natron_store::{Store, StoreError, Write};
use natron_value::Map;

use crate::events::{Event, Hub};

type Effect = Box<dyn FnOnce(&Result<(), StoreError>) + Send>;

pub struct Batch {
    pub now: Timestamp,
    writes: Vec<Write>,
    effects: Vec<Effect>,
    events: Option<Hub>,
}

impl Batch {
    pub(super) fn new(now: Timestamp) -> Batch {
        Batch { now, writes: Vec::new(), effects: Vec::new(), events: None }
    }

    pub(super) fn publishing_to(self, events: Hub) -> Batch {
        Batch { events: Some(events), ..self }
    }

    pub fn is_heard(&self, tag: &str) -> bool {
        self.events.as_ref().is_some_and(|events| events.is_wanted(tag))
    }

    /// Publishes an event once the batch is on disk. Its data is built only if somebody listens for the tag.
    pub fn publish(&mut self, tag: String, data: impl FnOnce() -> Map) {
        if let Some(events) = self.events.as_ref().filter(|events| events.is_wanted(&tag)).cloned() {
            let event = Event::new(tag, data(), self.now);
            self.then(move || events.publish(event));
        }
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

    /// Fails if the state in memory is now ahead of the store.
    pub(super) fn commit(self, store: &Store) -> Result<(), StoreError> {
        let mut committed = if self.writes.is_empty() { Ok(()) } else { store.commit(&self.writes) };
        if let Err(error) = &committed {
            tracing::error!("{error}");
            if self.writes.iter().all(Write::is_expendable) {
                committed = Ok(());
            }
        }
        self.effects.into_iter().for_each(|effect| effect(&committed));
        committed
    }
}
