//! Finding out whether a tree stood still while it was scanned.
//!
//! A scan notes the stamp of each thing that it reads. If all are older than the scan, and no folder or link has
//! changed by its end, then all that it read was there at one moment: its start.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::footprint::Footprint;
use crate::stamp::Stamp;

/// A change this shortly before a scan is taken for a part of a deployment that is still under way.
pub(crate) const QUIET_TIME: Duration = Duration::from_millis(25);

/// The kernel's limit.
const MAX_LINKS_IN_A_PATH: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
}

/// The links that have been read, with their targets. Scans that belong together share them, so that a link which is
/// swapped meanwhile leads all of them to the same place.
#[derive(Default)]
pub(crate) struct Links(HashMap<PathBuf, (Stamp, PathBuf)>);

/// What one scan has seen. A stamp of `None` means that there was nothing at the path.
pub(crate) struct Evidence {
    began: SystemTime,
    seen: Vec<(Kind, PathBuf, Option<Stamp>)>,
    /// What disturbs no scan by changing, but would give the next one another result.
    aside: Vec<(Kind, PathBuf, Option<Stamp>)>,
    /// Whether something was met that could be otherwise next time, and has no stamp to tell of that.
    has_gap: bool,
}

impl Evidence {
    pub fn since(began: SystemTime) -> Evidence {
        Evidence { began, seen: Vec::new(), aside: Vec::new(), has_gap: false }
    }

    pub fn note(&mut self, kind: Kind, path: PathBuf, stamp: Option<Stamp>) {
        self.seen.push((kind, path, stamp));
    }

    pub fn note_aside(&mut self, kind: Kind, path: PathBuf, stamp: Option<Stamp>) {
        self.aside.push((kind, path, stamp));
    }

    pub fn note_gap(&mut self) {
        self.has_gap = true;
    }

    /// `None` unless these stamps are enough to tell that a later scan would find the same.
    pub fn into_footprint(self) -> Option<Footprint> {
        let all = || self.seen.iter().chain(&self.aside);
        let is_settled = all().filter_map(|(.., stamp)| *stamp).all(|stamp| stamp.is_settled(self.began));
        (is_settled && !self.has_gap).then(|| Footprint::new(self.seen.into_iter().chain(self.aside)))
    }

    /// The place that `path` leads to from `folder`, with no link left in it. `folder` must have none either.
    pub fn resolve(&mut self, links: &mut Links, folder: &Path, path: &Path) -> io::Result<PathBuf> {
        self.follow(links, folder.to_owned(), path, &mut 0)
    }

    fn follow(&mut self, links: &mut Links, mut real: PathBuf, path: &Path, hops: &mut usize) -> io::Result<PathBuf> {
        for component in path.components() {
            match component {
                Component::RootDir => real = PathBuf::from("/"),
                Component::ParentDir => drop(real.pop()),
                Component::CurDir | Component::Prefix(_) => {}
                Component::Normal(name) => {
                    real.push(name);
                    let Some(target) = self.link_target(links, &real)? else { continue };
                    *hops += 1;
                    if *hops > MAX_LINKS_IN_A_PATH {
                        return Err(io::Error::other("its links go round in a circle"));
                    }
                    real.pop();
                    real = self.follow(links, real, &target, hops)?;
                }
            }
        }
        Ok(real)
    }

    /// `None` if there is something other than a link at the path.
    pub fn link_target(&mut self, links: &mut Links, path: &Path) -> io::Result<Option<PathBuf>> {
        if !links.0.contains_key(path) {
            let metadata = fs::symlink_metadata(path).inspect_err(|error| {
                if error.kind() == ErrorKind::NotFound {
                    self.note(Kind::Folder, path.to_owned(), None);
                } else {
                    self.note_gap();
                }
            })?;
            if !metadata.is_symlink() {
                return Ok(None);
            }
            links.0.insert(path.to_owned(), (Stamp::of(&metadata), fs::read_link(path)?));
        }
        let (stamp, target) = &links.0[path];
        self.note(Kind::Link, path.to_owned(), Some(*stamp));
        Ok(Some(target.clone()))
    }

    /// What has changed since shortly before the scan began.
    pub fn disturbances(&self) -> Vec<(Kind, &Path)> {
        // A time that is further ahead comes from a file server's clock, and says nothing.
        let recently = self.began - QUIET_TIME..SystemTime::now() + QUIET_TIME;
        let is_recent = |stamp: &Option<Stamp>| stamp.is_some_and(|stamp| recently.contains(&stamp.changed()));
        let is_disturbed = |(kind, path, stamp): &&(Kind, PathBuf, Option<Stamp>)| {
            // A file that was old when it was read still was as at the scan's start, whatever has become of it since.
            let has_changed = || Stamp::at(path) != *stamp;
            is_recent(stamp) || (*kind != Kind::File && has_changed())
        };
        self.seen.iter().filter(is_disturbed).map(|(kind, path, _)| (*kind, path.as_path())).collect()
    }
}
