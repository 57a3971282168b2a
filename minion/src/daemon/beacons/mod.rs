//! Keeping the beacons of the config and of pillar running. A minion without any has no thread or process for them.

mod watcher;

use std::sync::{Arc, mpsc};

use jiff::Timestamp;
use natron_config::{Beacon, Beacons};
use natron_model::Jid;
use natron_value::Map;
use parking_lot::Mutex;

use self::watcher::Watcher;
use super::Daemon;

/// A beacon may render templates.
const STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Watchers {
    /// Dropping a sender ends its beacon.
    running: Mutex<Vec<(Beacon, mpsc::Sender<()>)>>,
    /// What the beacons see. It is kept only while there are any.
    pillar: Mutex<Option<Arc<Map>>>,
}

impl Daemon {
    /// Starts and ends beacons as the config and this pillar say. Without a pillar, those that run go on.
    pub(super) fn follow_beacons(self: &Arc<Self>, pillar: Option<&Map>) {
        let mut running = self.beacons.running.lock();
        if pillar.is_none() && !running.is_empty() {
            return;
        }
        let Beacons { enabled, problems } = Beacons::of(&self.profile().opts, pillar.unwrap_or(&Map::new()));
        problems.iter().for_each(|problem| tracing::error!("{problem}"));
        *self.beacons.pillar.lock() = pillar.filter(|_| !enabled.is_empty()).cloned().map(Arc::new);

        // One that has only moved in its file keeps what it has seen so far.
        let is_same = |old: &Beacon, new: &Beacon| old.name == new.name && old.written == new.written;
        running.retain(|(old, _)| enabled.iter().any(|new| is_same(old, new)));
        // The master remembers a few jobs of each minion, so the beacons ask as one.
        let jid = Jid::at(Timestamp::now());
        for beacon in enabled {
            if running.iter().any(|(old, _)| is_same(old, &beacon)) {
                continue;
            }
            let (sender, stop) = mpsc::channel();
            let watcher = Watcher::new(self.clone(), beacon.clone(), jid.clone());
            let thread = std::thread::Builder::new().name("beacon".to_owned()).stack_size(STACK_BYTES);
            match thread.spawn(move || watcher.run(&stop)) {
                Ok(_) => running.push((beacon, sender)),
                Err(error) => tracing::error!("the beacon '{}' cannot be started: {error}", beacon.name),
            }
        }
    }
}
