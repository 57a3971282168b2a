//! Who may have a password checked now.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};

use super::{Refusal, Source};

const LANES: usize = 256;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The checks of one back end, so that one which hangs does not hold up the others.
pub struct Turns {
    places: Semaphore,
    /// Guesses at one name from one source share a lane, so the throttle has counted each before the next starts.
    lanes: [Mutex<()>; LANES],
    hasher: RandomState,
}

pub struct Turn<'a> {
    _lane: MutexGuard<'a, ()>,
    _place: SemaphorePermit<'a>,
}

impl Turns {
    pub fn new(most_at_once: usize) -> Turns {
        let lanes = std::array::from_fn(|_| Mutex::new(()));
        Turns { places: Semaphore::new(most_at_once), lanes, hasher: RandomState::new() }
    }

    pub async fn take(&self, source: Source, name: &str) -> Result<Turn<'_>, Refusal> {
        let lane = &self.lanes[self.hasher.hash_one((source, name)) as usize % LANES];
        let wait = async { Some(Turn { _lane: lane.lock().await, _place: self.places.acquire().await.ok()? }) };
        let turn = tokio::time::timeout(LONGEST_WAIT, wait).await.ok().flatten();
        turn.ok_or_else(|| Refusal::Busy("too many logins are waiting; try again".to_owned()))
    }
}
