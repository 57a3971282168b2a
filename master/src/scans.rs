//! Letting those who wait for a snapshot at the same time have the same one.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Mutex;

/// Runs one scan at a time. Each caller gets one that began after its call, so no edit goes unseen, and a fleet
/// that connects all at once costs a few scans instead of one for each minion.
pub struct Scans<T> {
    begun: AtomicU64,
    /// The latest scan, with the number that it had among those begun.
    latest: Mutex<Option<(u64, T)>>,
}

impl<T> Default for Scans<T> {
    fn default() -> Scans<T> {
        Scans { begun: AtomicU64::new(0), latest: Mutex::new(None) }
    }
}

impl<T: Clone> Scans<T> {
    /// `scan` must do nothing until it is awaited.
    pub async fn fresh<E>(&self, scan: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let too_old = self.begun.load(Ordering::SeqCst);
        let mut latest = self.latest.lock().await;
        if let Some((_, found)) = latest.as_ref().filter(|(number, _)| *number > too_old) {
            return Ok(found.clone());
        }
        let number = self.begun.fetch_add(1, Ordering::SeqCst) + 1;
        Ok(latest.insert((number, scan.await?)).1.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn those_who_arrive_during_a_scan_share_the_next() {
        let scans = Scans::default();
        let count = AtomicU64::new(0);
        let ask = || {
            scans.fresh(async {
                tokio::task::yield_now().await;
                Ok::<_, ()>(count.fetch_add(1, Ordering::SeqCst) + 1)
            })
        };
        assert_eq!(tokio::join!(ask(), ask(), ask()), (Ok(1), Ok(2), Ok(2)));
        assert_eq!(ask().await, Ok(3));
    }
}
