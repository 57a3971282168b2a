//! The steps of a dry run, taken in memory.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use natron_host::fs::{Attributes, FileKind, Links, Stat};
use natron_model::CallResult;
use natron_modules::source::Content;

use super::disk::{Disk, Node};
use super::step::{Step, Write, copied};
use crate::{Observer, Thing};

/// What would be at the paths that a dry run has changed. Its keys pass through no symbolic link.
#[derive(Default)]
pub struct Overlay {
    paths: BTreeMap<PathBuf, Foreseen>,
    /// The folders in which an entry would be made, replaced or removed, and which are otherwise as they were.
    stirred: HashSet<PathBuf>,
}

struct Foreseen {
    node: Option<Node>,
    /// Whether what the host really has below the path would be gone.
    covers: bool,
}

impl Overlay {
    /// `None` leaves the answer to the host.
    pub fn at(&self, path: &Path) -> Option<Option<Node>> {
        match self.paths.get(path) {
            Some(foreseen) => Some(foreseen.node.clone()),
            None => {
                path.ancestors().any(|above| self.paths.get(above).is_some_and(|above| above.covers)).then_some(None)
            }
        }
    }

    /// A folder whose entries change gets a modification time that nobody knows yet.
    pub fn dated(&self, path: &Path, node: Node) -> Node {
        if self.stirred.contains(path) { Node { stat: Stat { mtime: f64::NAN, ..node.stat }, ..node } } else { node }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// The changed paths at and below a folder.
    pub fn within(&self, folder: &Path) -> impl Iterator<Item = &PathBuf> {
        self.paths.range(folder.to_owned()..).map(|(path, _)| path).take_while(move |path| path.starts_with(folder))
    }

    fn replace(&mut self, path: &Path, node: Option<Node>) {
        for below in self.within(path).cloned().collect::<Vec<_>>() {
            self.paths.remove(&below);
        }
        self.stirred.remove(path);
        self.paths.insert(path.to_owned(), Foreseen { node, covers: true });
    }

    fn amend(&mut self, path: PathBuf, node: Node) {
        self.stirred.remove(&path);
        self.paths.entry(path).or_insert(Foreseen { node: None, covers: false }).node = Some(node);
    }
}

/// Takes steps on the overlay. Gives what they make and remove, for the states of other modules.
pub fn rehearse(state: Observer<'_>, steps: &[Step]) -> Vec<(Thing, bool)> {
    let mut rehearsal = Rehearsal { disk: Disk::foreseen(state), effects: Vec::new() };
    // A step that cannot even be rehearsed would stop the real run there too.
    let _ = steps.iter().try_for_each(|step| rehearsal.take(step));
    rehearsal.effects
}

struct Rehearsal<'a> {
    disk: Disk<'a>,
    effects: Vec<(Thing, bool)>,
}

impl Rehearsal<'_> {
    fn take(&mut self, step: &Step) -> CallResult<()> {
        match step {
            Step::MakeDirs(path, attributes) => {
                for folder in self.disk.missing_folders(path)?.into_iter().rev() {
                    let stat = self.disk.fresh_stat(folder, FileKind::Directory)?;
                    self.put(folder, Links::NoFollow, Some(Node::new(with(stat, *attributes))))?;
                }
            }
            Step::Write(Write { path, content, attributes, links }) => {
                let old = self.disk.node(path, *links)?.map(|old| old.stat).filter(Stat::is_file);
                let stat = old.map_or_else(|| self.disk.fresh_stat(path, FileKind::File), Ok)?;
                let stat = Stat { size: content.size(), atime: f64::NAN, mtime: f64::NAN, ..with(stat, *attributes) };
                self.put(path, *links, Some(Node { content: content.clone(), ..Node::new(stat) }))?;
            }
            Step::Edit { path, old, new, if_new } => {
                let attributes = if old.is_some() { Attributes::KEEP } else { *if_new };
                self.take(&Step::write(path, Content::Bytes(new.clone()), attributes, Links::Follow))?;
            }
            Step::Symlink { path, target, owner } => {
                let stat = with(self.disk.fresh_stat(path, FileKind::Symlink)?, *owner);
                self.put(path, Links::NoFollow, Some(Node { target: target.clone(), ..Node::new(stat) }))?;
            }
            Step::SetAttributes(path, attributes, links) => self.amend(path, *links, |stat| with(stat, *attributes))?,
            Step::SetTimes { path, atime, mtime } => {
                let [atime, mtime] = [atime, mtime].map(|time| time.map_or(f64::NAN, |time| time as f64));
                self.amend(path, Links::Follow, |stat| Stat { atime, mtime, ..stat })?;
            }
            Step::Remove(path) => self.put(path, Links::NoFollow, None)?,
            Step::Rename { from, to } => {
                self.copy(from, Links::NoFollow, to, Stat::attributes)?;
                self.put(from, Links::NoFollow, None)?;
            }
            Step::Copy { from, to, owner } => self.copy(from, Links::Follow, to, |stat| copied(stat, *owner))?,
            Step::Check(..) | Step::Cache(..) => {}
        }
        Ok(())
    }

    fn put(&mut self, path: &Path, links: Links, node: Option<Node>) -> CallResult<()> {
        let (real, _) = self.disk.resolve(path, links)?;
        if let Some(folder) = real.parent() {
            self.disk.state.scratch(|overlay: &mut Overlay| overlay.stirred.insert(folder.to_owned()));
        }
        self.record(real, node);
        Ok(())
    }

    fn record(&mut self, real: PathBuf, node: Option<Node>) {
        let thing = match node.as_ref().map(|node| node.stat.kind) {
            Some(FileKind::Directory) => Thing::Directory,
            Some(FileKind::Symlink) => Thing::Symlink,
            _ => Thing::File,
        };
        self.effects.push((thing(real.clone()), node.is_some()));
        self.disk.state.scratch(|overlay: &mut Overlay| overlay.replace(&real, node));
    }

    fn amend(&self, path: &Path, links: Links, change: impl FnOnce(Stat) -> Stat) -> CallResult<()> {
        if let (real, Some(node)) = self.disk.resolve(path, links)? {
            let node = Node { stat: change(node.stat), ..node };
            self.disk.state.scratch(|overlay: &mut Overlay| overlay.amend(real, node));
        }
        Ok(())
    }

    fn copy(&mut self, from: &Path, links: Links, to: &Path, access: impl Fn(&Stat) -> Attributes) -> CallResult<()> {
        let Some(top) = self.disk.node(from, links)? else { return Ok(()) };
        let below = if top.stat.is_dir() { self.disk.walk(from, usize::MAX)? } else { Vec::new() };
        let below = below.into_iter().filter_map(|(path, node)| Some((to.join(path.strip_prefix(from).ok()?), node)));
        let copy_of = |node: Node| Some(Node { stat: with(node.stat, access(&node.stat)), ..node });
        self.put(to, Links::NoFollow, copy_of(top))?;
        for (path, node) in below {
            let (real, _) = self.disk.resolve(&path, Links::NoFollow)?;
            self.record(real, copy_of(node));
        }
        Ok(())
    }
}

fn with(stat: Stat, Attributes { uid, gid, mode }: Attributes) -> Stat {
    Stat { uid: uid.unwrap_or(stat.uid), gid: gid.unwrap_or(stat.gid), mode: mode.unwrap_or(stat.mode), ..stat }
}
