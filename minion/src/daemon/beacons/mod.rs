//! Keeping the beacons of the config and of pillar running. A minion without any has no thread or process for them.
//!
//! A `watcher` is one beacon's thread. It asks one of the `probes` for events, and hands them to its `courier`.

mod courier;
mod probes;
mod requests;
mod watcher;

use std::io::{self, PipeWriter};
use std::sync::Arc;

use jiff::Timestamp;
use natron_config::{Beacon, Beacons};
use natron_model::Jid;
use natron_value::{Map, Value, map};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::courier::Pace;
pub use self::requests::{BeaconRequest, Survey};
use self::watcher::Watcher;
use super::Daemon;
use super::schedule::Edits;
use crate::profile::Profile;

/// The key in the config and in pillar.
const KEY: &str = "beacons";
/// A beacon may render templates.
const STACK_BYTES: usize = 8 << 20;

pub struct Watchers {
    roster: Mutex<Roster>,
    pace: Pace,
}

/// Which beacons are wanted, and which run.
struct Roster {
    /// The config's entries.
    config: Map,
    /// What `beacons.add` and its kin have made of them.
    edits: Edits,
    saved: Edits,
    /// The pillar's `beacons`, under that key.
    of_pillar: Map,
    pillar: Pillar,
    running: Vec<Running>,
}

/// What the beacons see, and learn the secrets from.
#[derive(Clone)]
enum Pillar {
    /// No beacon starts before the master has been asked. It is not kept while there are no beacons.
    Unknown,
    Failed,
    Held(Arc<Map>),
}

struct Running {
    beacon: Beacon,
    /// Dropping it ends the beacon.
    _stop: PipeWriter,
    /// Closes once the beacon has begun to watch, or has failed to.
    starting: Option<oneshot::Receiver<()>>,
}

impl Watchers {
    /// The caller holds the lock on the minion's folder.
    pub fn new(profile: &Profile) -> Watchers {
        let config = entries_in(&profile.opts);
        // A file that cannot be read must not keep the daemon from starting, or nobody could mend it from afar.
        let loaded = Edits::load_of(KEY, &profile.data_dir).inspect_err(|error| tracing::error!("{error}"));
        let loaded = loaded.unwrap_or_default();
        let saved = loaded.clone().in_force(&config);
        // Or an edit that has lapsed would come back with the old config.
        if saved != loaded {
            saved.save_of(KEY, &profile.data_dir).unwrap_or_else(|error| tracing::error!("{error}"));
        }
        let edits = saved.clone();
        let roster =
            Roster { config, edits, saved, of_pillar: Map::new(), pillar: Pillar::Unknown, running: Vec::new() };
        Watchers { roster: Mutex::new(roster), pace: Pace::default() }
    }
}

/// The entries under the key `beacons`.
pub fn entries_in(data: &Map) -> Map {
    data.get(KEY).and_then(Value::as_map).cloned().unwrap_or_default()
}

impl Daemon {
    /// Starts and ends beacons as the config and this pillar say. Without a pillar, the last one counts.
    pub(super) fn follow_beacons(self: &Arc<Self>, pillar: Option<&Map>) {
        let mut roster = self.beacons.roster.lock();
        match (pillar, &roster.pillar) {
            (Some(pillar), _) => {
                roster.of_pillar = pillar.get(KEY).map(|entries| map! { KEY => entries }).unwrap_or_default();
                roster.pillar = Pillar::Held(Arc::new(pillar.clone()));
            }
            (None, Pillar::Unknown) => roster.pillar = Pillar::Failed,
            (None, _) => return,
        }
        self.align_beacons(&mut roster);
    }

    /// Brings the running beacons in line with the rest of the roster. Tells whether they wait for a pillar.
    fn align_beacons(self: &Arc<Self>, roster: &mut Roster) -> bool {
        let own = roster.edits.entries_over(&roster.config);
        // A config that is no mapping is to be complained of.
        let opts = if own == roster.config {
            self.profile().opts.clone()
        } else {
            map! { KEY => own }
        };
        let Beacons { enabled, problems } = Beacons::of(&opts, &roster.of_pillar);
        problems.iter().for_each(|problem| tracing::error!("{problem}"));

        // One that has only moved in its file keeps what it has seen so far.
        let is_same = |old: &Running, new: &Beacon| old.beacon.name == new.name && old.beacon.written == new.written;
        roster.running.retain(|old| enabled.iter().any(|new| is_same(old, new)));
        if enabled.is_empty() {
            roster.pillar = Pillar::Unknown;
        } else if matches!(roster.pillar, Pillar::Unknown) {
            return true;
        }
        // The master remembers a few jobs of each minion, so the beacons ask as one.
        let jid = Jid::at(Timestamp::now());
        for beacon in enabled {
            if !roster.running.iter().any(|old| is_same(old, &beacon)) {
                match self.start_beacon(&beacon, &jid) {
                    Ok(running) => roster.running.push(running),
                    Err(error) => tracing::error!("the beacon '{}' cannot be started: {error}", beacon.name),
                }
            }
        }
        false
    }

    fn start_beacon(self: &Arc<Self>, beacon: &Beacon, jid: &Jid) -> io::Result<Running> {
        let (stop, _stop) = io::pipe()?;
        let (started, starting) = oneshot::channel();
        let runtime = tokio::runtime::Handle::current();
        let (daemon, own, jid) = (self.clone(), beacon.clone(), jid.clone());
        let thread = std::thread::Builder::new().name("beacon".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(move || Watcher::new(daemon, runtime, own, jid, stop).run(started))?;
        Ok(Running { beacon: beacon.clone(), _stop, starting: Some(starting) })
    }
}
