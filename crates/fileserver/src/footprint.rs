//! Telling that a tree is still as a scan found it, for much less than another scan.
//!
//! No name can come or go without a change of its folder's stamp, so no folder has to be listed. What is left is one
//! look at each file, and for a large tree even that is left to a [`Watch`].

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::sys::statfs::{self, FsType};

use crate::evidence::Kind;
use crate::stamp::Stamp;
use crate::watch::Watch;

/// Looking at so many files takes a few milliseconds. Fewer are worth neither a thread nor a watch.
pub(crate) const MANY_FILES: usize = if cfg!(test) { 8 } else { 4000 };
const MOST_THREADS: usize = 8;

/// What can be relied on in a file system, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reliance {
    /// A network's or a FUSE's stamps may lag behind, until the folder is listed.
    Nothing,
    Stamps,
    /// Every change goes through this kernel's own files.
    Events,
}

pub(crate) struct Footprint {
    /// Folders, links and where they lead. `None` says that nothing was there.
    places: Vec<(PathBuf, Option<Stamp>)>,
    /// Those of one folder stand together.
    files: Arc<[(PathBuf, Stamp)]>,
    reliance: Option<Reliance>,
    watch: Watch,
}

impl Footprint {
    pub fn new(seen: impl Iterator<Item = (Kind, PathBuf, Option<Stamp>)>) -> Footprint {
        let mut places = Vec::new();
        let mut files = Vec::new();
        for (kind, path, stamp) in seen {
            match (kind, stamp) {
                (Kind::File, Some(stamp)) => files.push((path, stamp)),
                _ => places.push((path, stamp)),
            }
        }
        Footprint { places, files: files.into(), reliance: None, watch: Watch::default() }
    }

    pub fn is_current(&mut self) -> bool {
        let reliance = self.reliance();
        if reliance == Reliance::Nothing || self.places.iter().any(|(path, stamp)| Stamp::at(path) != *stamp) {
            return false;
        }
        if self.watch.is_quiet() {
            return true;
        }
        let is_current = are_unchanged(&self.files);
        if is_current && reliance == Reliance::Events && self.files.len() >= MANY_FILES {
            self.watch.start(self.files.clone());
        }
        is_current
    }

    #[cfg(test)]
    pub fn is_watched(&self) -> bool {
        self.watch.is_quiet()
    }

    fn reliance(&mut self) -> Reliance {
        *self.reliance.get_or_insert_with(|| {
            let places = self.places.iter().filter_map(|(path, stamp)| Some((path, stamp.as_ref()?)));
            let all = places.chain(self.files.iter().map(|(path, stamp)| (path, stamp)));
            let by_device: HashMap<_, _> = all.map(|(path, stamp)| (stamp.device(), path)).collect();
            by_device.into_values().map(|path| reliance_at(path)).min().unwrap_or(Reliance::Nothing)
        })
    }
}

fn reliance_at(path: &Path) -> Reliance {
    const ZFS: FsType = FsType(0x2fc1_2fc1);
    let Ok(handle) = open(path, OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty()) else {
        return Reliance::Nothing;
    };
    match statfs::fstatfs(handle).map(|system| system.filesystem_type()) {
        Ok(statfs::EXT4_SUPER_MAGIC | statfs::XFS_SUPER_MAGIC | statfs::BTRFS_SUPER_MAGIC | statfs::TMPFS_MAGIC) => {
            Reliance::Events
        }
        // A rollback, or an edit of a lower layer, makes no event.
        Ok(ZFS | statfs::OVERLAYFS_SUPER_MAGIC) => Reliance::Stamps,
        _ => Reliance::Nothing,
    }
}

/// Looks at each file, on several cores.
pub(crate) fn are_unchanged(files: &[(PathBuf, Stamp)]) -> bool {
    if files.len() < MANY_FILES {
        return are_all_unchanged(files);
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    std::thread::scope(|scope| {
        let start = |share| std::thread::Builder::new().spawn_scoped(scope, move || are_all_unchanged(share));
        let looks: Vec<_> = files.chunks(files.len().div_ceil(threads)).map(start).collect();
        looks.into_iter().all(|look| look.is_ok_and(|look| look.join().unwrap_or(false)))
    })
}

fn are_all_unchanged(files: &[(PathBuf, Stamp)]) -> bool {
    files.chunk_by(|(one, _), (next, _)| one.parent() == next.parent()).all(|siblings| {
        let Some(folder) = siblings[0].0.parent() else { return false };
        let Ok(folder) = open(folder, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()) else { return false };
        let look = |path: &Path| Stamp::within(&folder, path.file_name()?);
        siblings.iter().all(|(path, stamp)| look(path) == Some(*stamp))
    })
}
