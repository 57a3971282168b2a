//! Many minions in one process, for `natron-lab`. They share a thread and what was detected of the host, and their
//! job processes take turns. All else is each minion's own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use natron_config::MinionConfig;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::launcher::Launcher;
use super::{Started, until_signalled};

/// What an idle minion holds open: its lock, its local socket and its connection.
pub const DESCRIPTORS_PER_MINION: u64 = 3;

/// Serves the minions of these config folders until SIGTERM or SIGINT. `on_connected` is called when a master has
/// welcomed each of them.
pub fn run_pack(config_dirs: &[PathBuf], on_connected: impl FnOnce()) -> anyhow::Result<()> {
    until_signalled(async {
        let launcher = Launcher::queued()?;
        let detected = natron_host::grains::detect();
        let start = |dir: &Path| {
            let mut config = MinionConfig::load(dir)?;
            config.resolve_addresses(false)?;
            Started::new(&config, detected.clone(), launcher.clone())
        };
        let mut daemons = Vec::new();
        let mut tasks = JoinSet::new();
        for dir in config_dirs {
            let minion = start(dir).with_context(|| format!("cannot start the minion in {}", dir.display()))?;
            // At this level the id is on every line of the shared log.
            let span = tracing::error_span!("minion", id = %minion.daemon.profile().id);
            daemons.push(minion.daemon.clone());
            tasks.spawn(minion.serve().instrument(span));
            tokio::task::yield_now().await;
        }
        for daemon in daemons {
            while daemon.settings.lock().is_empty() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        on_connected();
        tasks.join_next().await.transpose().context("a minion has stopped").map(drop)
    })
}
