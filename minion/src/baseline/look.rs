//! Comparing the host with the baseline. It reads, and runs no command of the tree's.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use natron_engine::Resource;
use natron_engine::files::PathResource;
use natron_model::{MinionView, ResourceId, ResourceState};
use serde::{Deserialize, Serialize};

use super::{Baseline, Loaded, Watched, lock, path_of};
use crate::run_marker;
use crate::session::Session;

/// A file's times move in steps, so one that is changed again within this many seconds may keep its stamp.
const CLOCK_STEP: f64 = 0.05;

/// How much of the baseline is looked at.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    /// These take no program to read.
    Paths,
    Everything,
}

/// What changes whenever anything about a path does.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp(u64, u64, f64, bool);

impl Stamp {
    fn take(session: &Session, path: &Path, with_content: bool) -> Option<Stamp> {
        let stat = session.host.lstat(path).ok()??;
        let age = Timestamp::now().as_duration().as_secs_f64() - stat.ctime;
        (age > CLOCK_STEP).then_some(Stamp(stat.inode, stat.size, stat.ctime, with_content))
    }
}

fn read_path(session: &Session, path: &Path, with_content: bool) -> ResourceState {
    let resource = PathResource::new(path);
    let resource = if with_content { resource.with_all_content() } else { resource.without_content() };
    match resource.read(&session.host, MinionView::new(session)) {
        Ok(Some(state)) => ResourceState::Present(PathResource::describe(&session.host, &state)),
        Ok(None) => ResourceState::Absent,
        Err(_) => ResourceState::Unknown,
    }
}

impl Watched {
    fn read(&mut self, session: &Session, resource: &ResourceId) -> ResourceState {
        let Some(path) = path_of(resource) else {
            let state = natron_domains::library().read(resource, &session.host, MinionView::new(session));
            return state.unwrap_or(ResourceState::Unknown);
        };
        let with_content = !self.ignores_content();
        let stamp = Stamp::take(session, path, with_content);
        if stamp.is_some() && stamp == self.stamp {
            return self.found.as_ref().map_or(&self.expected, |(found, _)| found).clone();
        }
        let state = read_path(session, path, with_content);
        self.stamp = stamp.filter(|_| state != ResourceState::Unknown);
        state
    }

    /// Whether `state` is another than expected, in an attribute that both have and that counts.
    pub(super) fn differs_from(&self, state: &ResourceState) -> bool {
        use ResourceState::{Absent, Present, Unknown};
        match (&self.expected, state) {
            (Unknown, _) | (_, Unknown) | (Absent, Absent) => false,
            (Absent, Present(_)) | (Present(_), Absent) => true,
            (Present(expected), Present(found)) => expected
                .iter()
                .any(|(key, value)| found.get(key).is_some_and(|it| it != value) && !self.ignores(&key.to_string())),
        }
    }

    /// Notes whether it has drifted. What cannot be read stays as it was last seen.
    pub(super) fn compare(&mut self, session: &Session, resource: &ResourceId) {
        if self.expected == ResourceState::Unknown {
            return;
        }
        let now = self.read(session, resource);
        if now != ResourceState::Unknown {
            let since = self.found.as_ref().map_or_else(Timestamp::now, |(_, since)| *since);
            let has_drifted = self.differs_from(&now) || self.has_other_attributes(&now);
            self.found = has_drifted.then_some((now, since));
        }
    }

    /// Whether an attribute that counts has come or gone.
    fn has_other_attributes(&self, state: &ResourceState) -> bool {
        let (ResourceState::Present(expected), ResourceState::Present(found)) = (&self.expected, state) else {
            return false;
        };
        let mut keys = expected.keys().chain(found.keys());
        keys.any(|key| expected.get(key).is_some() != found.get(key).is_some() && !self.ignores(&key.to_string()))
    }

    /// Whether it is a path that the last look found as expected, in all that now counts of it.
    pub(super) fn was_as_expected(&self) -> bool {
        let has_seen_enough = |Stamp(.., with_content)| with_content != self.ignores_content();
        self.found.is_none() && self.expected != ResourceState::Unknown && self.stamp.is_some_and(has_seen_enough)
    }

    /// Takes it as it now is for what is expected.
    pub(super) fn accept(&mut self, session: &Session, resource: &ResourceId) {
        self.expected = self.read(session, resource);
        self.found = None;
    }
}

impl Baseline {
    /// Says whether it may have found anything new.
    pub fn look(&mut self, session: &Session, extent: Extent) -> bool {
        let mut has_news = false;
        for (resource, watched) in &mut self.resources {
            if extent == Extent::Everything || path_of(resource).is_some() {
                let earlier = watched.stamp;
                watched.compare(session, resource);
                has_news |= earlier.is_none() || watched.stamp != earlier || watched.found.is_some();
            }
        }
        has_news
    }
}

/// Looks for drift and stores what it finds. It never holds up a run, and gives way to one.
pub fn sweep(session: &Session, extent: Extent) -> io::Result<Baseline> {
    let data_dir = &session.job.data_dir;
    let runs = run_marker::look(data_dir);
    let mut loaded = Loaded::read(data_dir);
    if runs.is_under_way || loaded.baseline.resources.is_empty() {
        return Ok(loaded.baseline);
    }
    session.use_fingerprint_key()?;
    loaded.baseline.look(session, extent);

    let _lock = lock(data_dir)?;
    if run_marker::look(data_dir) != runs {
        return Ok(Baseline::read(data_dir));
    }
    // Otherwise another sweep has just stored what it found.
    if Loaded::read_bytes(data_dir) == loaded.bytes {
        loaded.save(session)?;
    }
    Ok(loaded.baseline)
}
