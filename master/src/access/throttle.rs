//! Slowing down those who guess passwords.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(60);
/// Failures within the window, from one source. A name is never locked for others, or anybody could lock anybody out.
const MOST_FOR_A_NAME: u32 = 5;
const MOST_FOR_ALL_NAMES: u32 = 30;
const MOST_TALLIES: usize = 20_000;

/// Where a request comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Address(IpAddr),
    Uid(u32),
}

impl From<IpAddr> for Source {
    /// One host can use any address of its /64.
    fn from(address: IpAddr) -> Source {
        Source::Address(match address.to_canonical() {
            IpAddr::V6(address) if !address.is_loopback() => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Source::Address(address) => address.fmt(f),
            Source::Uid(uid) => write!(f, "uid {uid}"),
        }
    }
}

/// Tallies are kept under a hash, so that a long name takes no more room.
#[derive(Default)]
pub struct Throttle(HashMap<u64, Tally>);

struct Tally {
    ends: Instant,
    failures: u32,
}

impl Throttle {
    fn limits(&self, source: Source, name: &str) -> [(u64, u32); 2] {
        let key = |name: Option<&str>| self.0.hasher().hash_one((source, name));
        [(key(Some(name)), MOST_FOR_A_NAME), (key(None), MOST_FOR_ALL_NAMES)]
    }

    /// How long it is until this login may be tried.
    pub fn wait(&self, source: Source, name: &str, now: Instant) -> Option<Duration> {
        let reached = |(key, most)| self.0.get(&key).filter(|tally| tally.failures >= most && tally.ends > now);
        self.limits(source, name).into_iter().filter_map(reached).map(|tally| tally.ends - now).max()
    }

    pub fn note_failure(&mut self, source: Source, name: &str, now: Instant) {
        let mut horizon = now;
        // When it is full, those that would end soonest go, many at a time.
        while self.0.len() >= MOST_TALLIES {
            self.0.retain(|_, tally| tally.ends > horizon + WINDOW / 8);
            horizon += WINDOW / 8;
        }
        for (key, _) in self.limits(source, name) {
            let tally = self.0.entry(key).or_insert(Tally { ends: now, failures: 0 });
            if tally.ends <= now {
                *tally = Tally { ends: now + WINDOW, failures: 0 };
            }
            tally.failures += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(address: &str) -> Source {
        address.parse::<IpAddr>().unwrap().into()
    }

    #[test]
    fn a_guesser_waits_and_nobody_else_does() {
        let mut throttle = Throttle::default();
        let now = Instant::now();
        let guesser = source("2001:db8::1");
        for _ in 0..MOST_FOR_A_NAME {
            assert_eq!(throttle.wait(guesser, "ann", now), None);
            throttle.note_failure(guesser, "ann", now);
        }
        assert_eq!(throttle.wait(source("2001:db8::2"), "ann", now), Some(WINDOW));
        assert_eq!(throttle.wait(guesser, "bob", now), None);
        (0..MOST_FOR_ALL_NAMES).for_each(|name| throttle.note_failure(guesser, &name.to_string(), now));
        assert_eq!(throttle.wait(guesser, "bob", now), Some(WINDOW));
        assert_eq!(throttle.wait(source("192.0.2.1"), "ann", now), None);
        assert_eq!(throttle.wait(guesser, "ann", now + WINDOW), None);
    }

    #[test]
    fn many_sources_take_bounded_room() {
        let mut throttle = Throttle::default();
        let now = Instant::now();
        for uid in 0..30_000 {
            throttle.note_failure(Source::Uid(uid), "ann", now + Duration::from_millis(uid.into()));
            assert!(throttle.0.len() <= MOST_TALLIES + 1);
        }
    }
}
