//! The paths of a dry run's model, and the operations that actions simulate on them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use natron_host::fs::{Attributes, FileKind, Links, Stat};
use natron_model::CallResult;

use super::{Content, Node};
use crate::Simulator;

/// A time that nobody knows yet. It is equal to no other.
const UNKNOWN_TIME: f64 = f64::NAN;

/// What would be at the paths that a dry run has changed. Its keys pass through no symbolic link.
#[derive(Default)]
pub(crate) struct SimulatedFiles {
    paths: BTreeMap<PathBuf, SimulatedPath>,
    /// The folders in which an entry would be made, replaced or removed, and which are otherwise as they were.
    touched_folders: HashSet<PathBuf>,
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

    pub fn write(&self, path: &Path, content: Content, attributes: Attributes, links: Links) -> CallResult<()> {
        let disk = self.state.disk();
        let earlier = match disk.stat(path, links)? {
            Some(stat) if stat.is_file() => stat,
            _ => disk.fresh_stat(path, FileKind::File)?,
        };
        let stat = Stat { size: content.size(), atime: UNKNOWN_TIME, mtime: UNKNOWN_TIME, ..with(earlier, attributes) };
        self.put(path, links, Some(Node { content, ..Node::new(stat) }))
    }

    pub fn symlink(&self, path: &Path, target: &Path, owner: Attributes) -> CallResult<()> {
        let stat = with(self.state.disk().fresh_stat(path, FileKind::Symlink)?, owner);
        self.put(path, Links::NoFollow, Some(Node { target: target.to_owned(), ..Node::new(stat) }))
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
        self.copy_tree(from, Links::NoFollow, to, Stat::attributes)?;
        self.remove_path(from)
    }

    /// `attributes` gives each copy's owner and mode from its original.
    pub fn copy(&self, from: &Path, to: &Path, attributes: impl Fn(&Stat) -> Attributes) -> CallResult<()> {
        self.copy_tree(from, Links::Follow, to, attributes)
    }

    fn copy_tree(
        &self,
        from: &Path,
        links: Links,
        to: &Path,
        attributes: impl Fn(&Stat) -> Attributes,
    ) -> CallResult<()> {
        let disk = self.state.disk();
        let Some(top) = disk.node(from, links)? else { return Ok(()) };
        let below = if top.stat.is_dir() { disk.walk(from, usize::MAX)? } else { Vec::new() };
        let copy_of = |node: Node| Some(Node { stat: with(node.stat, attributes(&node.stat)), ..node });
        self.put(to, Links::NoFollow, copy_of(top))?;
        for (path, node) in below {
            let Ok(relative) = path.strip_prefix(from) else { continue };
            let (real, _) = disk.resolve(&to.join(relative), Links::NoFollow)?;
            self.simulation.files.lock().replace(&real, copy_of(node));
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
    Stat { uid: uid.unwrap_or(stat.uid), gid: gid.unwrap_or(stat.gid), mode: mode.unwrap_or(stat.mode), ..stat }
}
