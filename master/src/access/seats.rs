//! Bounding connections, so that no one source can take all of them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Source;

const MOST_IN_ALL: usize = 1024;
const MOST_FOR_A_SOURCE: usize = 256;

#[derive(Clone, Default)]
pub struct Seats(Arc<Mutex<Taken>>);

#[derive(Default)]
struct Taken {
    all: usize,
    by_source: HashMap<Source, usize>,
}

/// Given back on drop.
pub struct Seat(Seats, Source);

impl Seats {
    pub fn take(&self, source: Source) -> Option<Seat> {
        let mut taken = self.0.lock();
        if taken.all >= MOST_IN_ALL || taken.by_source.get(&source) >= Some(&MOST_FOR_A_SOURCE) {
            tracing::debug!("no room for another connection from {source}");
            return None;
        }
        taken.all += 1;
        *taken.by_source.entry(source).or_default() += 1;
        Some(Seat(self.clone(), source))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut taken = self.0.0.lock();
        taken.all -= 1;
        if let Some(count @ 2..) = taken.by_source.remove(&self.1) {
            taken.by_source.insert(self.1, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_source_leaves_room_for_others() {
        let seats = Seats::default();
        let fill = |uid| std::iter::from_fn(|| seats.take(Source::Uid(uid))).collect::<Vec<_>>();
        let held: Vec<_> = (0..5).map(fill).collect();
        assert_eq!(held.iter().map(Vec::len).collect::<Vec<_>>(), [256, 256, 256, 256, 0]);
        drop(held);
        assert!(seats.0.lock().by_source.is_empty() && seats.take(Source::Uid(0)).is_some());
    }
}
