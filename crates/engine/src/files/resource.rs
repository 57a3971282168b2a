//! A path as a resource.

use std::path::{Path, PathBuf};

use natron_host::fs::{FileKind, Links, Stat};
use natron_host::{AtPath, View};
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};

use super::{MOST_LINKS, parent_of};
use crate::{Extent, Resource, Target};

/// A larger file is not read again for the record. Its time of modification stands in for its content.
const LARGEST_FINGERPRINTED: u64 = 16 << 20;

/// A file, folder or link. A dry run sees paths through [`Disk`](super::Disk), not through `Observer::current`.
#[derive(Clone)]
pub struct PathResource {
    path: PathBuf,
    links: Links,
    detail: PathDetail,
}

/// What is read besides the kind, the owner and the mode.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PathDetail {
    None,
    Content,
    /// Likewise, however large the file is.
    AllContent,
    /// The content of a file, or how much a folder holds.
    Tree,
    Times,
    Inode,
}

#[derive(Clone)]
pub struct PathState {
    stat: Stat,
    details: Map,
}

impl PathResource {
    pub const KIND: &str = "path";
    /// The attributes that tell of a file's content.
    pub const CONTENT: &[&str] = &["size", "content"];

    /// With the content of a file. A link is not followed.
    pub fn new(path: impl Into<PathBuf>) -> PathResource {
        PathResource { path: path.into(), links: Links::NoFollow, detail: PathDetail::Content }
    }

    /// The path that an action really changes. If it follows links, that is where they lead, even if nothing is there.
    pub fn reached_by(view: &View, path: &Path, links: Links) -> PathResource {
        let mut reached = path.to_owned();
        let links_to_follow = if links == Links::Follow { MOST_LINKS } else { 0 };
        for _ in 0..links_to_follow {
            let Ok(target) = view.read_link(&reached) else { break };
            let next = parent_of(&reached).join(target);
            reached = view.real_path(&next).unwrap_or(next);
        }
        PathResource::new(reached)
    }

    #[must_use]
    pub fn links(self, links: Links) -> PathResource {
        PathResource { links, ..self }
    }

    /// For an action that leaves the content alone, which then need not be read.
    #[must_use]
    pub fn without_content(self) -> PathResource {
        PathResource { detail: PathDetail::None, ..self }
    }

    /// For an action that makes or removes a whole folder. The record counts what is in the folder, and reads none of
    /// it, so it stays one change however large the folder is.
    #[must_use]
    pub fn with_tree(self) -> PathResource {
        PathResource { detail: PathDetail::Tree, ..self }
    }

    /// For an action that makes the path a name of another file, which may well have the same content.
    #[must_use]
    pub fn with_inode(self) -> PathResource {
        PathResource { detail: PathDetail::Inode, ..self }
    }

    /// For an action that sets the times, and leaves the content alone.
    #[must_use]
    pub fn with_times(self) -> PathResource {
        PathResource { detail: PathDetail::Times, ..self }
    }

    /// For watching a file, where a new time of modification must not count as a change.
    #[must_use]
    pub fn with_all_content(self) -> PathResource {
        PathResource { detail: PathDetail::AllContent, ..self }
    }

    pub(crate) fn saved_as(&self, view: &View) -> Target {
        let extent = match self.detail {
            PathDetail::None => Extent::Attributes,
            PathDetail::Times => Extent::Times,
            PathDetail::Content | PathDetail::AllContent | PathDetail::Inode => Extent::Content,
            PathDetail::Tree => Extent::Tree,
        };
        let reached = PathResource::reached_by(view, &self.path, self.links);
        Target::Path(with_real_folders(view, &reached.path).components().collect(), extent)
    }
}

/// The path without links among the folders above it, so that one file has one name, which a changed link leaves valid.
fn with_real_folders(view: &View, path: &Path) -> PathBuf {
    let through = |folder: &Path| Some(view.real_path(folder).ok()?.join(path.strip_prefix(folder).ok()?));
    path.ancestors().skip(1).find_map(through).unwrap_or_else(|| path.to_owned())
}

impl Resource for PathResource {
    type State = PathState;

    fn id(&self) -> ResourceId {
        ResourceId::new(PathResource::KIND, self.path.components().as_path().to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<PathState>> {
        let path = &self.path;
        let found = if self.links == Links::Follow { view.stat(path)? } else { view.lstat(path)? };
        let Some(stat) = found else { return Ok(None) };
        let details = match self.detail {
            _ if stat.is_symlink() => map! { "target" => view.read_link(path)? },
            _ if matches!(stat.kind, FileKind::CharDevice | FileKind::BlockDevice) => {
                map! { "major" => stat.device.major, "minor" => stat.device.minor }
            }
            PathDetail::Inode => map! { "inode" => stat.inode },
            PathDetail::Times => map! { "atime" => stat.atime, "mtime" => stat.mtime },
            PathDetail::Tree if stat.is_dir() => measure_tree(view, path)?,
            PathDetail::Content | PathDetail::Tree if stat.is_file() && stat.size > LARGEST_FINGERPRINTED => {
                map! { "size" => stat.size, "mtime" => stat.mtime }
            }
            PathDetail::Content | PathDetail::AllContent | PathDetail::Tree if stat.is_file() => {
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

/// How many paths are below a folder, and the total size of the files among them. It gives up on a huge one.
fn measure_tree(view: &View, top: &Path) -> CallResult<Map> {
    const MOST_ENTRIES: u64 = 100_000;
    let mut entries: u64 = 0;
    let mut size: u64 = 0;
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for name in view.list_dir(&folder)? {
            let path = folder.join(name);
            let Some(stat) = view.lstat(&path)? else { continue };
            entries += 1;
            if entries > MOST_ENTRIES {
                return Ok(map! { "entries" => format!("over {MOST_ENTRIES}") });
            }
            match stat.kind {
                FileKind::Directory => folders.push(path),
                FileKind::File => size = size.saturating_add(stat.size),
                _ => {}
            }
        }
    }
    Ok(map! { "entries" => entries, "size" => size })
}
