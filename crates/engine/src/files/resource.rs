//! A path as a resource.

use std::path::PathBuf;

use natron_host::fs::{FileKind, Links, Stat};
use natron_host::{AtPath, View};
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};

use crate::Resource;

/// A larger file is not read again for the record. Its time of modification stands in for its content.
const LARGEST_FINGERPRINTED: u64 = 16 << 20;

/// A file, folder or link. A dry run sees paths through [`Disk`](super::Disk), not through `Observer::current`.
#[derive(Clone)]
pub struct PathResource {
    path: PathBuf,
    links: Links,
    detail: Detail,
}

/// What is read besides the kind, the owner and the mode.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    None,
    Content,
    Times,
}

#[derive(Clone)]
pub struct PathState {
    stat: Stat,
    details: Map,
}

impl PathResource {
    /// With the content of a file. A link is not followed.
    pub fn new(path: impl Into<PathBuf>) -> PathResource {
        PathResource { path: path.into(), links: Links::NoFollow, detail: Detail::Content }
    }

    #[must_use]
    pub fn links(self, links: Links) -> PathResource {
        PathResource { links, ..self }
    }

    /// For an action that leaves the content alone, which then need not be read.
    #[must_use]
    pub fn without_content(self) -> PathResource {
        PathResource { detail: Detail::None, ..self }
    }

    /// For an action that sets the times, and leaves the content alone.
    #[must_use]
    pub fn with_times(self) -> PathResource {
        PathResource { detail: Detail::Times, ..self }
    }
}

impl Resource for PathResource {
    type State = PathState;

    fn id(&self) -> ResourceId {
        ResourceId::new("path", self.path.to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<PathState>> {
        let path = &self.path;
        let found = if self.links == Links::Follow { view.stat(path)? } else { view.lstat(path)? };
        let Some(stat) = found else { return Ok(None) };
        let details = match self.detail {
            _ if stat.is_symlink() => map! { "target" => view.read_link(path)? },
            Detail::Times => map! { "atime" => stat.atime, "mtime" => stat.mtime },
            Detail::Content if stat.is_file() && stat.size > LARGEST_FINGERPRINTED => {
                map! { "size" => stat.size, "mtime" => stat.mtime }
            }
            Detail::Content if stat.is_file() => {
                map! { "size" => stat.size, "content" => view.fingerprint(view.open(path)?).at(path)? }
            }
            _ => Map::new(),
        };
        Ok(Some(PathState { stat, details }))
    }

    fn describe(_: &View, PathState { stat, details }: &PathState) -> Map {
        let kind = match stat.kind {
            FileKind::File => "file",
            FileKind::Directory => "directory",
            FileKind::Symlink => "symlink",
            FileKind::CharDevice => "character device",
            FileKind::BlockDevice => "block device",
            FileKind::Pipe => "pipe",
            FileKind::Socket => "socket",
        };
        let mode = format!("{:04o}", stat.mode);
        let mut attributes = map! { "type" => kind, "mode" => mode, "uid" => stat.uid, "gid" => stat.gid };
        attributes.update(details);
        attributes
    }
}
