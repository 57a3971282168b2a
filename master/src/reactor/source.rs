//! Where the reactor's events come from.

use std::sync::Arc;

use natron_model::glob;
use tokio::runtime::Handle;

use crate::Master;
use crate::events::{Event, Subscription};
use crate::ledger::cluster::EventQueue;

pub enum EventSource {
    Hub(Subscription),
    Queue(EventQueue),
}

impl EventSource {
    pub fn new(master: &Master) -> EventSource {
        if let Some(queue) = master.ledger.event_queue.clone() {
            return EventSource::Queue(queue);
        }
        let patterns: Vec<_> = master.config.reactor.rules.iter().map(|rule| rule.tags.clone()).collect();
        let wants = move |tag: &str| patterns.iter().any(|pattern| glob::matches(pattern, tag));
        EventSource::Hub(master.events.subscribe("the reactor", wants))
    }

    /// Waits for an event. `None` once the master stops.
    pub fn next(&mut self, runtime: &Handle) -> Option<Event> {
        match self {
            EventSource::Hub(events) => runtime.block_on(events.next()).map(Arc::unwrap_or_clone),
            EventSource::Queue(queue) => queue.next(),
        }
    }
}
