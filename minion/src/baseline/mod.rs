//! What the minion's runs have left on the host: each resource that a state manages, and how it stood afterwards.
//!
//! - `update` takes a run in, and `look` compares the host with the result, which is how drift is found.
//! - `repair` picks the states that would put drift right.
//! - `summary` is the little that the daemon needs of it.
//!
//! It stays on the minion. One that cannot be read counts as empty, since the next run makes it again.

mod look;
mod repair;
pub mod summary;
mod update;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use natron_engine::files::PathResource;
use natron_model::{Chunk, ResourceId, ResourceState, StateLabel};
use serde::{Deserialize, Serialize};

use self::look::Stamp;
pub use self::look::{Extent, sweep};
pub use self::repair::Repair;
pub use self::update::{Coverage, Fingerprints, FinishedRun};
use crate::session::Session;

#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    states: BTreeMap<StateKey, Owner>,
    resources: BTreeMap<ResourceId, Watched>,
}

/// The fingerprint of a state's tag, which may hold a secret.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct StateKey(String);

#[derive(Serialize, Deserialize)]
struct Owner {
    /// Without secrets.
    label: StateLabel,
    /// The fingerprint of its arguments.
    arguments: String,
    /// `None` if it cannot be compiled again as it was, as after `state.single` or `pillar=`.
    source: Option<Source>,
    /// Whether it is from the tree of `--local`.
    is_local: bool,
}

/// What to compile to get a state again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Top,
    Sls(Vec<String>),
}

#[derive(Serialize, Deserialize)]
struct Watched {
    claims: Vec<Claim>,
    expected: ResourceState,
    /// How it has drifted, and since when.
    found: Option<(ResourceState, Timestamp)>,
    /// While a path has this stamp, it is as it was last seen.
    stamp: Option<Stamp>,
    /// Set if its name or attributes are secret. It is then reported under this name, and without attributes.
    public_name: Option<ResourceId>,
    /// When it was lately repaired.
    repairs: Vec<Timestamp>,
}

/// A state's interest in a resource.
#[derive(Serialize, Deserialize)]
struct Claim {
    state: StateKey,
    ignored: Vec<String>,
}

impl StateKey {
    fn of(session: &Session, chunk: &Chunk) -> StateKey {
        StateKey(session.host.fingerprint_text(&chunk.tag()))
    }
}

impl Watched {
    /// An attribute counts if any of the states cares about it.
    fn ignores(&self, attribute: &str) -> bool {
        self.claims.iter().all(|claim| claim.ignored.iter().any(|ignored| ignored == attribute))
    }

    fn ignores_content(&self) -> bool {
        PathResource::CONTENT.iter().all(|attribute| self.ignores(attribute))
    }
}

fn path_of(resource: &ResourceId) -> Option<&Path> {
    (resource.kind == PathResource::KIND).then(|| Path::new(&resource.name))
}

fn folder(data_dir: &Path) -> PathBuf {
    data_dir.join("baseline")
}

/// A baseline, with the bytes that it was read from or written as.
#[derive(Default)]
pub struct Loaded {
    baseline: Baseline,
    bytes: Vec<u8>,
}

impl Loaded {
    fn read_bytes(data_dir: &Path) -> Vec<u8> {
        std::fs::read(folder(data_dir).join("resources")).unwrap_or_default()
    }

    pub fn read(data_dir: &Path) -> Loaded {
        let mut loaded = Loaded::default();
        loaded.refresh(data_dir);
        loaded
    }

    /// Decodes the stored baseline, unless it is the one that this holds.
    fn refresh(&mut self, data_dir: &Path) {
        let bytes = Loaded::read_bytes(data_dir);
        if bytes != self.bytes {
            *self = Loaded { baseline: rmp_serde::from_slice(&bytes).unwrap_or_default(), bytes };
        }
    }

    /// Like [`Baseline::edit`]. `change` also says whether it may have changed anything.
    pub fn edit<T>(&mut self, session: &Session, change: impl FnOnce(&mut Baseline) -> (T, bool)) -> T {
        let data_dir = &session.job.data_dir;
        let lock = lock(data_dir);
        self.refresh(data_dir);
        let (outcome, has_changed) = change(&mut self.baseline);
        match lock.and_then(|_lock| Ok(has_changed && self.save(session)?)) {
            Ok(true) => session.job.daemon.condition_changed(),
            Ok(false) => {}
            Err(error) => tracing::warn!("cannot write {}: {error}", folder(data_dir).display()),
        }
        outcome
    }

    /// Says whether the daemon has anything new to learn.
    fn save(&mut self, session: &Session) -> io::Result<bool> {
        let bytes = rmp_serde::to_vec_named(&self.baseline).map_err(io::Error::other)?;
        if bytes != self.bytes {
            natron_fs::write_whole(&folder(&session.job.data_dir).join("resources"), &bytes)?;
            self.bytes = bytes;
        }
        summary::write(&self.baseline, session)
    }
}

fn lock(data_dir: &Path) -> io::Result<File> {
    natron_fs::make_folders(folder(data_dir))?;
    let file = natron_fs::open_private(folder(data_dir).join("lock"), true)?;
    file.lock().map(|()| file)
}

impl Baseline {
    pub fn read(data_dir: &Path) -> Baseline {
        Loaded::read(data_dir).baseline
    }

    /// Changes the stored baseline, and tells the daemon. A run must be possible on a full disk, so this never fails.
    pub fn edit<T>(session: &Session, change: impl FnOnce(&mut Baseline) -> T) -> T {
        Loaded::default().edit(session, |baseline| (change(baseline), true))
    }

    /// How many resources could be read, and so are watched.
    pub fn watched_count(&self) -> usize {
        self.resources.values().filter(|watched| watched.expected != ResourceState::Unknown).count()
    }

    /// The states that manage a resource of this name, whatever its kind.
    pub fn owners_of(&self, name: &str) -> Vec<StateLabel> {
        let is_named = |own: &str| own == name || own.strip_suffix(".service") == Some(name);
        let named = self.resources.iter().filter(|(resource, _)| is_named(&resource.name));
        let claims = named.flat_map(|(_, watched)| &watched.claims);
        let keys: indexmap::IndexSet<_> = claims.map(|claim| &claim.state).collect();
        keys.into_iter().filter_map(|key| self.states.get(key)).map(|owner| owner.label.clone()).collect()
    }
}
