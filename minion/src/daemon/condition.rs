//! Telling the master of the host's drift and hold, whenever they change and on each new connection.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use natron_bus::minion::{JobRequest, Reply};
use natron_config::DriftMode;
use natron_model::condition::Condition;
use natron_model::{ContentHash, Jid};
use natron_secrets::Redacted;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::Daemon;
use crate::baseline::summary;
use crate::hold;

/// A job waits for the report, so it must not take long when the master is cut off.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(5);
/// Exists while the master may believe that something is amiss. A healthy fleet so has nothing to say on connecting.
const MARKER: &str = "condition-reported";

#[derive(Default)]
pub struct Reporter {
    /// Of what the master has stored. Locked for the length of a report, so that none overtakes another.
    stored: tokio::sync::Mutex<Option<ContentHash>>,
    is_new_connection: AtomicBool,
    due: Notify,
}

impl Reporter {
    pub fn note_welcome(&self) {
        self.is_new_connection.store(true, Ordering::Relaxed);
        self.due.notify_one();
    }
}

impl Daemon {
    pub(super) async fn keep_master_informed(&self) {
        loop {
            self.reporter.due.notified().await;
            while !Box::pin(self.try_report(false)).await {
                let _ = timeout(RETRY, self.reporter.due.notified()).await;
            }
        }
    }

    /// What cannot be reported now is reported later.
    pub(super) async fn report_condition(&self) {
        if timeout(PATIENCE, Box::pin(self.try_report(true))).await != Ok(true) {
            self.reporter.due.notify_one();
        }
    }

    /// `false` if it has to be tried again. `insists` does not go by the marker, which a rebuilt host has lost.
    async fn try_report(&self, insists: bool) -> bool {
        let mut stored = self.reporter.stored.lock().await;
        if self.reporter.is_new_connection.swap(false, Ordering::Relaxed) {
            *stored = None;
        }
        // The next welcome makes it due again.
        if *self.master_takes_run_records.lock() != Some(true) {
            return true;
        }
        let data_dir = self.profile().data_dir.clone();
        let is_watching = self.drift.config.mode != DriftMode::Off;
        let drift = if is_watching { summary::findings(&data_dir).drift } else { Vec::new() };
        let condition = Condition { drift, hold: hold::current(&data_dir) };
        let is_fine = condition == Condition::default();
        let marker = data_dir.join(MARKER);
        let hash = natron_bus::encode(&condition).ok().map(|bytes| ContentHash::of(&bytes));
        if hash == *stored || (is_fine && !insists && stored.is_none() && !marker.exists()) {
            return true;
        }
        if !is_fine && !marker.exists() {
            let _ = natron_fs::write_durably(&marker, b"");
        }

        *stored = None;
        let request = Box::new(JobRequest::Condition(Redacted::by_shape(condition)));
        match timeout(RETRY, self.uplink.ask_once(Jid::at(Timestamp::now()), request)).await {
            Ok(Some(Reply::Data(_))) => *stored = hash,
            Ok(Some(Reply::Failed(errors))) => tracing::warn!("the master did not take the host's condition: {errors}"),
            _ => {}
        }
        if is_fine && stored.is_some() {
            let _ = natron_fs::remove_file(&marker);
        }
        stored.is_some()
    }
}
