//! The paths of a dry run's model, and the operations that actions simulate on them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use natron_host::fs::{Attributes, DeviceNumber, FileKind, Links, Stat};
use natron_model::CallResult;

use super::{Content, Node};
use crate::Simulator;

/// A time that nobody knows yet. It is equal to no other.
pub(super) const UNKNOWN_TIME: f64 = f64::NAN;

/// What would be at the paths that a dry run has changed. Its keys pass through no symbolic link.
#[derive(Default)]
pub(crate) struct SimulatedFiles {
    paths: BTreeMap<PathBuf, SimulatedPath>,
    /// The folders in which an entry would be made, replaced or removed, and which are otherwise as they were.
    touched_folders: HashSet<PathBuf>,
    /// How many inodes have been made up.
    new_inodes: u64,
}

struct SimulatedPath {
    node: Option<Node>,
    /// Whether what the host really has below the path would be gone.
    hides_host: bool,
}

impl SimulatedFiles {
    /// `None` leaves the answer to the host.
    pub fn at(&self, path: &Path) -> Option<Option<Node>> {
        if let Some(simulated) = self.paths.get(path) {
            return Some(simulated.node.clone());
        }
        let hides_host = |above: &Path| self.paths.get(above).is_some_and(|above| above.hides_host);
        path.ancestors().any(hides_host).then_some(None)
    }

    /// A folder whose entries change gets a new time of modification.
    pub fn with_new_time(&self, path: &Path, mut node: Node) -> Node {
        if self.touched_folders.contains(path) {
            node.stat.mtime = UNKNOWN_TIME;
            node.stat.ctime = UNKNOWN_TIME;
        }
        node
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// The changed paths at and below a folder.
    pub fn within(&self, folder: &Path) -> impl Iterator<Item = &PathBuf> {
        let from_folder = self.paths.range(folder.to_owned()..).map(|(path, _)| path);
        from_folder.take_while(move |path| path.starts_with(folder))
    }

    fn replace(&mut self, path: &Path, node: Option<Node>) {
        for below in self.within(path).cloned().collect::<Vec<_>>() {
            self.paths.remove(&below);
        }
        self.touched_folders.remove(path);
        self.paths.insert(path.to_owned(), SimulatedPath { node, hides_host: true });
    }

    fn amend(&mut self, path: PathBuf, node: Node) {
        self.touched_folders.remove(&path);
        let simulated = self.paths.entry(path).or_insert(SimulatedPath { node: None, hides_host: false });
        simulated.node = Some(node);
    }
}

/// Each of these does to the model what the host's method of that name does to the machine.
impl Simulator<'_> {
    pub fn make_dirs(&self, path: &Path, attributes: Attributes) -> CallResult<()> {
        let disk = self.state.disk();
        for folder in disk.missing_folders(path)?.into_iter().rev() {
            let stat = with(disk.fresh_stat(folder, FileKind::Directory)?, attributes);
            self.put(folder, Links::NoFollow, Some(Node::new(stat)))?;
        }
        Ok(())
    }

    /// Replaces a file with a new one, or creates it.
    pub fn write(&self, path: &Path, content: Content, attributes: Attributes, links: Links) -> CallResult<()> {
        let stat = self.as_new_file(self.stat_after_write(path, &content, attributes, links)?);
        self.put(path, links, Some(Node { content, ..Node::new(stat) }))
    }

    /// Changes a file in place, so that it stays the same file, or creates it with `if_new`.
    pub fn edit_file(&self, path: &Path, content: Content, if_new: Attributes) -> CallResult<()> {
        if !self.state.disk().exists(path)? {
            return self.write(path, content, if_new, Links::Follow);
        }
        let stat = self.stat_after_write(path, &content, Attributes::KEEP, Links::Follow)?;
        self.put(path, Links::Follow, Some(Node { content, ..Node::new(stat) }))
    }

    fn stat_after_write(&self, path: &Path, content: &Content, wanted: Attributes, links: Links) -> CallResult<Stat> {
        let disk = self.state.disk();
        let earlier = match disk.stat(path, links)? {
            Some(stat) if stat.is_file() => stat,
            _ => disk.fresh_stat(path, FileKind::File)?,
        };
        Ok(Stat { size: content.size(), atime: UNKNOWN_TIME, mtime: UNKNOWN_TIME, ..with(earlier, wanted) })
    }

    /// Gives it an inode that no real file has, and no other name.
    fn as_new_file(&self, stat: Stat) -> Stat {
        let mut files = self.simulation.files.lock();
        files.new_inodes += 1;
        Stat { file_system: 0, inode: files.new_inodes, links: 1, ..stat }
    }

    pub fn symlink(&self, path: &Path, target: &Path, owner: Attributes) -> CallResult<()> {
        let stat = self.as_new_file(with(self.state.disk().fresh_stat(path, FileKind::Symlink)?, owner));
        self.put(path, Links::NoFollow, Some(Node { target: target.to_owned(), ..Node::new(stat) }))
    }

    /// Both names get the file as it is now. A later change under one name does not show under the other.
    pub fn hard_link(&self, path: &Path, existing: &Path) -> CallResult<()> {
        self.amend(existing, Links::NoFollow, |stat| Stat { links: stat.links + 1, ..stat })?;
        self.put(path, Links::NoFollow, self.state.disk().node(existing, Links::NoFollow)?)
    }

    pub fn make_node(&self, path: &Path, kind: FileKind, device: DeviceNumber, wanted: Attributes) -> CallResult<()> {
        let stat = with(self.state.disk().fresh_stat(path, FileKind::File)?, wanted);
        self.put(path, Links::NoFollow, Some(Node::new(self.as_new_file(Stat { kind, device, ..stat }))))
    }

    pub fn set_attributes(&self, path: &Path, attributes: Attributes, links: Links) -> CallResult<()> {
        self.amend(path, links, |stat| with(stat, attributes))
    }

    pub fn set_times(&self, path: &Path, atime: Option<i64>, mtime: Option<i64>) -> CallResult<()> {
        let seconds = |time: Option<i64>| time.map_or(UNKNOWN_TIME, |time| time as f64);
        self.amend(path, Links::Follow, |stat| Stat { atime: seconds(atime), mtime: seconds(mtime), ..stat })
    }

    /// Removes a path with all that is below it.
    pub fn remove_path(&self, path: &Path) -> CallResult<()> {
        self.put(path, Links::NoFollow, None)
    }

    pub fn rename(&self, from: &Path, to: &Path) -> CallResult<()> {
        self.copy_tree(from, Links::NoFollow, to, |stat| stat)?;
        self.remove_path(from)
    }

    /// `attributes` gives each copy's owner and mode from its original.
    pub fn copy(&self, from: &Path, to: &Path, attributes: impl Fn(&Stat) -> Attributes) -> CallResult<()> {
        self.copy_tree(from, Links::Follow, to, |stat| {
            self.as_new_file(Stat { atime: UNKNOWN_TIME, mtime: UNKNOWN_TIME, ..with(stat, attributes(&stat)) })
        })
    }

    fn copy_tree(&self, from: &Path, links: Links, to: &Path, stat_of_copy: impl Fn(Stat) -> Stat) -> CallResult<()> {
        let disk = self.state.disk();
        let Some(top) = disk.node(from, links)? else { return Ok(()) };
        let below = if top.stat.is_dir() { disk.walk(from, usize::MAX)? } else { Vec::new() };
        let copy_of = |node: Node| Some(Node { stat: stat_of_copy(node.stat), ..node });
        self.put(to, Links::NoFollow, copy_of(top))?;
        for (path, node) in below {
            let Ok(relative) = path.strip_prefix(from) else { continue };
            let (real, _) = disk.resolve(&to.join(relative), Links::NoFollow)?;
            let copy = copy_of(node);
            self.simulation.files.lock().replace(&real, copy);
        }
        Ok(())
    }

    fn put(&self, path: &Path, links: Links, node: Option<Node>) -> CallResult<()> {
        let (real, _) = self.state.disk().resolve(path, links)?;
        let mut files = self.simulation.files.lock();
        files.touched_folders.extend(real.parent().map(Path::to_owned));
        files.replace(&real, node);
        Ok(())
    }

    fn amend(&self, path: &Path, links: Links, change: impl FnOnce(Stat) -> Stat) -> CallResult<()> {
        if let (real, Some(node)) = self.state.disk().resolve(path, links)? {
            let node = Node { stat: change(node.stat), ..node };
            self.simulation.files.lock().amend(real, node);
        }
        Ok(())
    }
}

fn with(stat: Stat, Attributes { uid, gid, mode }: Attributes) -> Stat {
    Stat {
        uid: uid.unwrap_or(stat.uid),
        gid: gid.unwrap_or(stat.gid),
        mode: mode.unwrap_or(stat.mode),
        ctime: UNKNOWN_TIME,
        ..stat
    }
}
