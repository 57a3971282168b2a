//! Taking a beacon's events to the master, each once and in order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use natron_bus::ask::Ask;
use natron_bus::minion::MinionEvent;
use natron_model::{CallResult, Jid};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::daemon::Daemon;

/// All beacons together get half of what the master allows a minion, so that its mine and schedule still get through.
const TIME_PER_EVENT: Duration = Duration::from_millis(20);
const BURST: Duration = Duration::from_secs(20);
/// As on the master, an event counts once more for each of these.
const BYTES_PER_EVENT: usize = 16 << 10;

/// When all events so far will have been paid for.
#[derive(Default)]
pub struct Pace(Mutex<Option<Instant>>);

impl Pace {
    /// Books an event of this size, and tells for how long it must wait.
    fn book(&self, bytes: usize, now: Instant) -> Duration {
        // The master refuses what is larger than this anyway.
        let weight = 1 + (bytes / BYTES_PER_EVENT).min(64) as u32;
        let mut paid = self.0.lock();
        let until = paid.map_or(now, |paid| paid.max(now)) + TIME_PER_EVENT * weight;
        *paid = Some(until);
        until.duration_since(now).saturating_sub(BURST)
    }
}

pub struct Courier {
    pub daemon: Arc<Daemon>,
    pub runtime: Handle,
    pub jid: Jid,
}

impl Courier {
    /// For how long to wait before the event is sent.
    pub fn book(&self, event: &MinionEvent) -> Duration {
        let bytes = natron_bus::encode(event).map_or(0, |encoded| encoded.len());
        self.daemon.beacons.pace.book(bytes, Instant::now())
    }

    /// `None` if the master is away. It is safe to try again, since the master knows an event by its token.
    pub fn send(&self, event: &MinionEvent) -> Option<CallResult<()>> {
        let request = Box::new(event.clone().into_request());
        let reply = self.runtime.block_on(self.daemon.uplink.ask_once(self.jid.clone(), request))?;
        Some(reply.read::<<MinionEvent as Ask>::Answer>().map(drop).map_err(Into::into))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_burst_of_a_thousand_come_fifty_a_second() {
        let pace = Pace::default();
        let now = Instant::now();
        let waits: Vec<_> = (0..1050).map(|_| pace.book(100, now)).collect();
        assert_eq!((waits[999], waits[1049]), (Duration::ZERO, Duration::from_secs(1)));
        assert_eq!(pace.book(49 * BYTES_PER_EVENT, now), Duration::from_secs(2));
        assert_eq!(pace.book(100, now + 2 * BURST), Duration::ZERO);
    }
}
