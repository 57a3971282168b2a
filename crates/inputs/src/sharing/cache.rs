//! Results, kept with the answers that led to them.

use std::collections::HashMap;
use std::sync::Arc;

use natron_model::ContentHash;
use parking_lot::Mutex;

use super::{Reads, Respondent};

/// How many results are remembered as having been offered once.
const SIGHTINGS: usize = 4096;
/// What an entry takes besides its result, its inquiries and their answers.
const ENTRY_BYTES: usize = 256;

/// Holds at most its capacity in bytes, and starts afresh when it is full.
///
/// The first result of a piece of work lies at the work's own hash. A minion that answers one of its inquiries
/// otherwise is sent on to a place that is named by that answer, and so on. That is only a way to search: no entry
/// is handed out unless every one of its own answers agrees.
pub struct ResultCache<T> {
    capacity: usize,
    held: Mutex<Held<T>>,
}

struct Held<T> {
    entries: HashMap<ContentHash, Arc<Entry<T>>>,
    bytes: usize,
    sightings: Vec<u64>,
    reused: u64,
}

pub struct Entry<T> {
    pub result: T,
    pub reads: Reads,
    /// One for each inquiry.
    answers: Vec<ContentHash>,
}

impl<T> ResultCache<T> {
    pub fn new(capacity: usize) -> ResultCache<T> {
        let held = Held { entries: HashMap::new(), bytes: 0, sightings: vec![0; SIGHTINGS], reused: 0 };
        ResultCache { capacity, held: Mutex::new(held) }
    }

    /// What the work would give this minion, if that is known. `work` is a hash of all that goes in but the facts.
    pub fn find(&self, work: ContentHash, minion: &mut Respondent) -> Option<Arc<Entry<T>>> {
        self.search(work, minion).ok().inspect(|_| self.held.lock().reused += 1)
    }

    /// How many results have been handed out.
    pub fn reused(&self) -> u64 {
        self.held.lock().reused
    }

    /// The entry for a minion, or else the free place for it.
    fn search(&self, work: ContentHash, minion: &mut Respondent) -> Result<Arc<Entry<T>>, ContentHash> {
        let mut place = work;
        loop {
            let entry = self.held.lock().entries.get(&place).cloned().ok_or(place)?;
            let answers = entry.reads.iter().map(|inquiry| minion.digest(inquiry));
            let difference = answers.zip(&entry.answers).enumerate().find(|(_, (own, kept))| own != *kept);
            let Some((position, (answer, _))) = difference else { return Ok(entry) };
            place = ContentHash::of(&[&place.0[..], &position.to_le_bytes(), &answer.0].concat());
        }
    }

    /// Keeps what the work gave this minion, if it seems worth it. `pack` then gives the result and its bytes.
    pub fn offer(
        &self,
        work: ContentHash,
        minion: &mut Respondent,
        reads: Reads,
        pack: impl FnOnce() -> Option<(T, usize)>,
    ) {
        let answers: Vec<_> = reads.iter().map(|inquiry| minion.digest(inquiry)).collect();
        if !self.is_wanted(work, &answers) {
            return;
        }
        let Err(place) = self.search(work, minion) else { return };
        let Some((result, result_bytes)) = pack() else { return };
        let asked: usize = reads.iter().map(|inquiry| inquiry.weight() + size_of::<ContentHash>()).sum();
        let bytes = ENTRY_BYTES + asked + result_bytes;
        if bytes > self.capacity / 2 {
            return;
        }
        let mut held = self.held.lock();
        if held.bytes + bytes > self.capacity {
            (held.entries, held.bytes) = (HashMap::new(), 0);
        }
        held.bytes += bytes;
        held.entries.insert(place, Arc::new(Entry { result, reads, answers }));
    }

    /// Past the first few, a result must come up twice. So a fleet in which each minion has its own takes little room.
    fn is_wanted(&self, work: ContentHash, answers: &[ContentHash]) -> bool {
        let head = |hash: &ContentHash| hash.0.first_chunk().copied().map_or(0, u64::from_le_bytes);
        let mark = answers.iter().fold(head(&work), |mark, answer| mark.rotate_left(7).wrapping_add(head(answer)));
        let mut held = self.held.lock();
        let earlier = std::mem::replace(&mut held.sightings[mark as usize % SIGHTINGS], mark);
        earlier == mark || held.bytes < self.capacity / 16
    }
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;
    use crate::sharing::Inquiry;
    use natron_model::{Facts, Scope};

    const CAPACITY: usize = 100_000;

    fn minion(number: i64) -> Respondent {
        Respondent::new(Facts { grains: map! { "number" => number }, ..Facts::default() })
    }

    fn offer(cache: &ResultCache<i64>, number: i64) {
        let reads = Reads(vec![Inquiry::Key(Scope::Grains, "number".to_owned())]);
        cache.offer(ContentHash::of(b"work"), &mut minion(number), reads, || Some((number, 1000)));
    }

    fn find(cache: &ResultCache<i64>, number: i64) -> Option<i64> {
        cache.find(ContentHash::of(b"work"), &mut minion(number)).map(|entry| entry.result)
    }

    #[test]
    fn results_that_come_up_once_leave_room_for_one_that_comes_up_again() {
        let cache = ResultCache::new(CAPACITY);
        (0..1000).for_each(|number| offer(&cache, number));
        assert!(cache.held.lock().bytes < CAPACITY / 10);
        assert_eq!((find(&cache, 0), find(&cache, 999)), (Some(0), None));
        offer(&cache, 999);
        assert_eq!(find(&cache, 999), Some(999));
    }

    #[test]
    fn never_holds_more_than_its_capacity() {
        let cache = ResultCache::new(CAPACITY);
        for number in (0..1000).flat_map(|number| [number; 2]) {
            offer(&cache, number);
            assert!(cache.held.lock().entries.len() * 1000 <= CAPACITY);
            assert!(find(&cache, number / 2).is_none_or(|found| found == number / 2));
        }
    }
}
