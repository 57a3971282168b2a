//! Handing each event to those who want it, without ever waiting for one of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::Event;

/// How many bytes of events may wait for one subscriber. A larger event gets through only to an empty queue.
const BACKLOG: usize = 32 << 20;

#[derive(Clone, Default)]
pub struct Hub(Arc<Mutex<Vec<Subscriber>>>);

struct Subscriber {
    wants: Box<dyn Fn(&str) -> bool + Send>,
    /// Whether it wants all tags while somebody is behind it, and none otherwise.
    is_relay: bool,
    queue: mpsc::UnboundedSender<(Arc<Event>, usize)>,
    load: Arc<Load>,
}

#[derive(Default)]
struct Load {
    bytes: AtomicUsize,
    missed: AtomicUsize,
}

/// The events since [`Hub::subscribe`], in order. Dropping it ends the subscription.
pub struct Subscription {
    name: &'static str,
    queue: mpsc::UnboundedReceiver<(Arc<Event>, usize)>,
    load: Arc<Load>,
}

impl Hub {
    /// `name` is for the log. `wants` is given each tag on the ledger's thread, so it must be quick.
    pub fn subscribe(&self, name: &'static str, wants: impl Fn(&str) -> bool + Send + 'static) -> Subscription {
        self.add(name, Box::new(wants), false)
    }

    /// Subscribes to all events, for the times when `has_audience` holds.
    pub fn relay(&self, name: &'static str, has_audience: impl Fn() -> bool + Send + 'static) -> Subscription {
        self.add(name, Box::new(move |_| has_audience()), true)
    }

    /// Whether anybody may want an event, whatever its tag.
    pub fn has_listeners(&self) -> bool {
        self.0.lock().iter().any(|it| !it.queue.is_closed() && (!it.is_relay || (it.wants)("")))
    }

    fn add(&self, name: &'static str, wants: Box<dyn Fn(&str) -> bool + Send>, is_relay: bool) -> Subscription {
        let (sender, queue) = mpsc::unbounded_channel();
        let load = Arc::<Load>::default();
        self.0.lock().push(Subscriber { wants, is_relay, queue: sender, load: load.clone() });
        Subscription { name, queue, load }
    }

    /// Whether an event with this tag is worth building.
    pub fn is_wanted(&self, tag: &str) -> bool {
        let mut subscribers = self.0.lock();
        subscribers.retain(|subscriber| !subscriber.queue.is_closed());
        subscribers.iter().any(|subscriber| (subscriber.wants)(tag))
    }

    /// How many bytes wait for the subscriber who is furthest behind.
    pub fn backlog(&self) -> usize {
        let subscribers = self.0.lock();
        let present = subscribers.iter().filter(|subscriber| !subscriber.queue.is_closed());
        present.map(|subscriber| subscriber.load.bytes.load(Relaxed)).max().unwrap_or(0)
    }

    /// For this master's subscribers alone. A new event goes through `Batch::publish`.
    pub fn publish(&self, event: Event) {
        let size = event.size();
        let event = Arc::new(event);
        for Subscriber { queue, load, .. } in self.0.lock().iter().filter(|subscriber| (subscriber.wants)(&event.tag)) {
            let waiting = load.bytes.load(Relaxed);
            if waiting > 0 && waiting + size > BACKLOG {
                load.missed.fetch_add(1, Relaxed);
            } else {
                load.bytes.fetch_add(size, Relaxed);
                let _ = queue.send((event.clone(), size));
            }
        }
    }
}

impl Subscription {
    /// Safe to cancel. `None` once the hub is gone.
    pub async fn next(&mut self) -> Option<Arc<Event>> {
        let (event, size) = self.queue.recv().await?;
        self.load.bytes.fetch_sub(size, Relaxed);
        if self.queue.is_empty()
            && let missed @ 1.. = self.take_missed()
        {
            tracing::warn!("{} was too slow, and missed {missed} events", self.name);
        }
        Some(event)
    }

    /// How many events found the queue full since the last call.
    pub fn take_missed(&self) -> usize {
        self.load.missed.swap(0, Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use natron_secrets::Redacted;
    use natron_value::map;

    use super::*;

    #[tokio::test]
    async fn a_stalled_subscriber_loses_only_its_own_events() {
        let hub = Hub::default();
        let stalled = hub.subscribe("stalled", |_| true);
        let mut brisk = hub.subscribe("brisk", |_| true);
        for number in 0..100 {
            hub.publish(Event::new(
                number.to_string(),
                Redacted::derive((), |()| map! { "text" => "x".repeat(1 << 20) }),
                Timestamp::UNIX_EPOCH,
            ));
            assert_eq!(brisk.next().await.unwrap().tag, number.to_string());
        }
        assert!(stalled.load.bytes.load(Relaxed) <= BACKLOG);
        assert_eq!((stalled.take_missed(), brisk.take_missed()), (69, 0));
    }

    #[test]
    fn a_tag_is_wanted_only_while_somebody_listens_for_it() {
        let hub = Hub::default();
        let subscription = hub.subscribe("test", |tag| tag == "a");
        assert!(hub.is_wanted("a") && !hub.is_wanted("b"));
        drop(subscription);
        assert!(!hub.is_wanted("a"));
    }
}
