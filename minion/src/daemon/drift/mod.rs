//! Deciding when to look for drift. The looking is done by a process of its own, so the daemon stays small.

mod path_events;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use natron_bus::minion::{Occasion, Offer};
use natron_config::{DriftConfig, DriftMode};
use natron_model::{Call, Jid};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use self::path_events::PathEvents;
use super::Daemon;
use crate::baseline::{Extent, summary};
use crate::job::{Assignment, Task};
use crate::{hold, run_marker};

/// An editor saves in several steps.
const SETTLING_TIME: Duration = Duration::from_millis(200);
/// A file that is written all the time costs at most one look in this time.
const SHORTEST_GAP: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(365 * 86_400);

pub struct DriftWatch {
    pub config: DriftConfig,
    /// Not for the minions of a pack, since a user has only 128 inotify instances.
    uses_inotify: bool,
    new_baseline: Notify,
}

impl DriftWatch {
    pub fn new(config: DriftConfig, uses_inotify: bool) -> DriftWatch {
        DriftWatch { config, uses_inotify, new_baseline: Notify::new() }
    }

    pub fn note_new_baseline(&self) {
        if self.uses_inotify {
            self.new_baseline.notify_one();
        }
    }
}

impl Daemon {
    pub(super) async fn watch_for_drift(self: &Arc<Self>) {
        let watch = &self.drift;
        if watch.config.mode == DriftMode::Off {
            return;
        }
        let data_dir = self.profile().data_dir.clone();
        let interval = watch.config.interval.min(LONGEST_INTERVAL);
        // Minions that start together do not sweep together.
        let mut next_sweep = Instant::now() + interval.mul_f64(0.5 + fastrand::f64() / 2.0);
        let mut next_look = Instant::now();
        let mut events = PathEvents::default();
        watch.note_new_baseline();
        loop {
            tokio::select! {
                () = sleep_until(next_sweep) => {}
                () = watch.new_baseline.notified() => {}
                () = events.next() => sleep(SETTLING_TIME).await,
            }
            sleep_until(next_look).await;
            // What a run changes is no drift.
            while run_marker::look(&data_dir).is_under_way {
                sleep(SETTLING_TIME).await;
            }
            let is_sweep = Instant::now() >= next_sweep;
            if is_sweep {
                next_sweep = Instant::now() + interval;
            }
            if !summary::exists(&data_dir) {
                continue;
            }
            // Before the look, so that nothing falls between the two.
            if watch.uses_inotify {
                events.renew(data_dir.clone()).await;
            }
            next_look = Instant::now() + SHORTEST_GAP;
            let runs = run_marker::look(&data_dir);
            Box::pin(self.look(if is_sweep { Extent::Everything } else { Extent::Paths })).await;
            // The look has then given way to a run.
            if runs.is_under_way || run_marker::look(&data_dir) != runs {
                next_sweep = if is_sweep { next_look } else { next_sweep };
                watch.note_new_baseline();
            }
        }
    }

    async fn look(self: &Arc<Self>, extent: Extent) {
        let offer = Offer::new(Jid::at(Timestamp::now()), Call::new("state.drift"));
        let assignment = Assignment { task: Task::Sweep(extent), ..self.assignment(offer) };
        let data_dir = assignment.profile.data_dir.clone();
        if let Err(error) = self.jobs.launcher.run(assignment).await.flatten() {
            tracing::error!("cannot look for drift: {error}");
        }
        self.report_condition().await;

        // A repair needs the master for its compile.
        let may_repair = self.drift.config.mode == DriftMode::Repair && self.uplink.is_connected();
        if may_repair && summary::findings(&data_dir).is_repair_due && hold::current(&data_dir).is_none() {
            self.start_on_occasion(Occasion::Drift, Call::new("state.repair"), 1);
        }
    }
}
