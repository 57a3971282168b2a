//! Where the reactor's events come from.

use std::time::Duration;

use natron_model::glob;
use tokio::runtime::Handle;

use crate::Master;
use crate::events::{Event, Subscription};

/// As with jobs, nothing starts later than this.
const OLDEST: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_secs(1);

pub enum Source {
    Hub(Subscription),
    /// In a cluster each event waits in the store, for the master where it arose or for the one that replaces it.
    Store,
}

impl Source {
    pub fn new(master: &Master) -> Source {
        if master.store.cluster().is_some() {
            return Source::Store;
        }
        let patterns: Vec<_> = master.config.reactor.rules.iter().map(|rule| rule.tags.clone()).collect();
        let wants = move |tag: &str| patterns.iter().any(|pattern| glob::matches(pattern, tag));
        Source::Hub(master.events.subscribe("the reactor", wants))
    }

    /// Waits for an event. `None` once the master stops.
    pub fn next(&mut self, master: &Master, runtime: &Handle) -> Option<Event> {
        if let Source::Hub(events) = self {
            return runtime.block_on(events.next()).map(std::sync::Arc::unwrap_or_clone);
        }
        loop {
            // The ledger reports a lost database.
            let Ok(Some((time, stored))) = master.store.cluster()?.take_event() else {
                master.ledger.wait_for_queued_event(POLL);
                continue;
            };
            match rmp_serde::from_slice::<Event>(&stored) {
                Ok(event) if jiff::Timestamp::now().duration_since(time).as_secs_f64() > OLDEST.as_secs_f64() => {
                    tracing::warn!("not reacting to {:?}, which has waited for more than {OLDEST:?}", event.tag);
                }
                Ok(event) => return Some(event),
                Err(error) => tracing::error!("not reacting to an event that cannot be read: {error}"),
            }
        }
    }
}
