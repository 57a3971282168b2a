//! The files as a state sees them: the host's, or in a dry run those that earlier states would have left.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use natron_host::accounts::{current_gid, current_uid};
use natron_host::fs::{FileKind, Links, Stat};
use natron_model::CallResult;

use super::simulated::UNKNOWN_TIME;
use super::{Content, MOST_LINKS, parent_of};
use crate::{Observer, fail};

/// A file, folder or link.
#[derive(Clone)]
pub struct Node {
    pub stat: Stat,
    pub content: Content,
    /// Where a link points.
    pub target: PathBuf,
}

impl Node {
    pub fn new(stat: Stat) -> Node {
        Node { stat, content: Content::default(), target: PathBuf::new() }
    }
}

/// Made by [`Observer::disk`].
#[derive(Clone)]
pub struct Disk<'a> {
    pub state: Observer<'a>,
    /// What the state itself is about to remove.
    cleared: Rc<BTreeSet<PathBuf>>,
}

impl<'a> Disk<'a> {
    pub(crate) fn new(state: Observer<'a>) -> Disk<'a> {
        Disk { state, cleared: Rc::default() }
    }

    /// Whether the earlier states of a dry run would have changed anything at or below a path.
    pub fn is_simulated_at_or_below(&self, path: &Path) -> CallResult<bool> {
        let Some(simulation) = self.state.simulation else { return Ok(false) };
        let (real, _) = self.resolve(path, Links::NoFollow)?;
        let files = simulation.files.lock();
        Ok(files.at(&real).is_some() || files.within(&real).next().is_some())
    }

    /// From now on nothing is at or below `path`.
    pub fn clear(&mut self, path: &Path) -> CallResult<()> {
        let (real, _) = self.resolve(path, Links::NoFollow)?;
        Rc::make_mut(&mut self.cleared).insert(real);
        Ok(())
    }

    pub fn node(&self, path: &Path, links: Links) -> CallResult<Option<Node>> {
        if !self.cleared.is_empty() {
            return Ok(self.resolve(path, links)?.1);
        }
        let is_simulated = self.state.simulation.is_some_and(|simulation| !simulation.files.lock().is_empty());
        if !is_simulated {
            return self.on_host(path, links);
        }
        Ok(self.resolve(path, links)?.1)
    }

    pub fn stat(&self, path: &Path, links: Links) -> CallResult<Option<Stat>> {
        Ok(self.node(path, links)?.map(|node| node.stat))
    }

    /// Whether a path leads to anything.
    pub fn exists(&self, path: &Path) -> CallResult<bool> {
        Ok(self.node(path, Links::Follow)?.is_some())
    }

    pub fn is_dir(&self, path: &Path) -> CallResult<bool> {
        Ok(self.stat(path, Links::Follow)?.is_some_and(|stat| stat.is_dir()))
    }

    /// A file's content, or `None` if it does not exist. If an edit of it was interrupted, this is its earlier content.
    pub fn read_for_edit(&self, path: &Path) -> CallResult<Option<Vec<u8>>> {
        let Some(node) = self.node(path, Links::Follow)? else { return Ok(None) };
        if !node.stat.is_file() {
            return fail(format!("{} is not a regular file", path.display()));
        }
        Ok(Some(self.restored(node)?.content.read(self.state.view)?.into_owned()))
    }

    /// A file as it is once an interrupted edit of it is undone, which the engine then does before the state's actions.
    pub fn restored(&self, node: Node) -> CallResult<Node> {
        let view = self.state.view;
        let Content::Local(path, _) = &node.content else { return Ok(node) };
        if !node.stat.is_file() || !view.has_interrupted_edit(path)? {
            return Ok(node);
        }
        let whole = Arc::<[u8]>::from(view.read_for_edit(path)?.unwrap_or_default());
        Ok(Node { stat: Stat { size: whole.len() as u64, ..node.stat }, content: Content::Bytes(whole), ..node })
    }

    /// The content and the mode of a local source.
    pub fn source(&self, path: &Path) -> CallResult<Option<(Content, u32)>> {
        match self.node(path, Links::Follow)? {
            Some(node) if node.stat.is_dir() => fail(format!("Local file source {} is a directory", path.display())),
            Some(node) => self.restored(node).map(|node| Some((node.content, node.stat.mode))),
            None => Ok(None),
        }
    }

    fn on_host(&self, path: &Path, links: Links) -> CallResult<Option<Node>> {
        let view = self.state.view;
        let Some(stat) = (if links == Links::Follow { view.stat(path)? } else { view.lstat(path)? }) else {
            return Ok(None);
        };
        let target = if stat.is_symlink() { view.read_link(path)? } else { PathBuf::new() };
        Ok(Some(Node { stat, content: Content::Local(path.to_owned(), stat.size), target }))
    }

    /// What is at a path whose parents are no links.
    fn at(&self, real: &Path) -> CallResult<Option<Node>> {
        if self.cleared.contains(real) {
            return Ok(None);
        }
        let Some(simulation) = self.state.simulation else { return self.on_host(real, Links::NoFollow) };
        let simulated = simulation.files.lock().at(real);
        let node = match simulated {
            Some(node) => {
                simulation.note_answer();
                node
            }
            None => self.on_host(real, Links::NoFollow)?,
        };
        Ok(node.map(|node| simulation.files.lock().with_new_time(real, node)))
    }

    /// The path without links, and what is there.
    pub fn resolve(&self, path: &Path, links: Links) -> CallResult<(PathBuf, Option<Node>)> {
        let mut names: Vec<OsString> = path.iter().rev().map(OsString::from).collect();
        let mut real = PathBuf::new();
        let mut node: Option<Node> = None;
        let mut links_left = MOST_LINKS;
        while let Some(name) = names.pop() {
            if name != ".." || !real.pop() {
                real.push(name);
            }
            node = self.at(&real)?;
            match &node {
                Some(link) if link.stat.is_symlink() && (links == Links::Follow || !names.is_empty()) => {
                    let Some(left) = links_left.checked_sub(1) else {
                        return fail(format!("{}: Too many levels of symbolic links", path.display()));
                    };
                    links_left = left;
                    real.pop();
                    names.extend(link.target.iter().rev().map(OsString::from));
                }
                Some(folder) if folder.stat.is_dir() => {}
                _ if names.is_empty() => {}
                _ => return Ok((real.join(names.iter().rev().collect::<PathBuf>()), None)),
            }
        }
        Ok((real, node))
    }

    /// Everything under a folder down to `max_depth`, sorted, parents first. It never descends into a link.
    pub fn walk(&self, top: &Path, max_depth: usize) -> CallResult<Vec<(PathBuf, Node)>> {
        let (real_top, _) = self.resolve(top, Links::Follow)?;
        let mut found = Vec::new();
        let mut folders = vec![(top.to_owned(), real_top, 1)];
        while let Some((folder, real, depth)) = folders.pop().filter(|_| max_depth > 0) {
            for name in self.names_in(&real)? {
                let path = folder.join(&name);
                let real = real.join(&name);
                let Some(node) = self.at(&real)? else { continue };
                if node.stat.is_dir() && depth < max_depth {
                    folders.push((path.clone(), real, depth + 1));
                }
                found.push((path, node));
            }
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }

    fn names_in(&self, real: &Path) -> CallResult<BTreeSet<OsString>> {
        let mut names = BTreeSet::from_iter(self.state.view.list_dir(real)?);
        if let Some(simulation) = self.state.simulation {
            let files = simulation.files.lock();
            let children = files.within(real).filter(|path| path.parent() == Some(real));
            names.extend(children.filter_map(|path| path.file_name()).map(OsString::from));
        }
        Ok(names)
    }

    /// `path` and those above it that are not folders, innermost first.
    pub fn missing_folders<'p>(&self, path: &'p Path) -> CallResult<Vec<&'p Path>> {
        let mut missing = Vec::new();
        for folder in path.ancestors() {
            if self.is_dir(folder)? {
                break;
            }
            missing.push(folder);
        }
        Ok(missing)
    }

    /// The owner and mode that something new at `path` gets unasked.
    pub fn fresh_stat(&self, path: &Path, kind: FileKind) -> CallResult<Stat> {
        const SETGID: u32 = 0o2000;
        let stat = self.default_stat(kind);
        Ok(match self.stat(parent_of(path), Links::Follow)?.filter(|parent| parent.mode & SETGID != 0) {
            Some(parent) if stat.is_dir() => Stat { gid: parent.gid, mode: stat.mode | SETGID, ..stat },
            Some(parent) => Stat { gid: parent.gid, ..stat },
            None => stat,
        })
    }

    fn default_stat(&self, kind: FileKind) -> Stat {
        let mode = if kind == FileKind::File { 0o666 } else { 0o777 } & !self.state.view.umask();
        Stat {
            kind,
            mode,
            uid: current_uid(),
            gid: current_gid(),
            links: 1,
            atime: UNKNOWN_TIME,
            mtime: UNKNOWN_TIME,
            ctime: UNKNOWN_TIME,
            ..Stat::default()
        }
    }
}
