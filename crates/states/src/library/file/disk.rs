//! The files as a state sees them: the host's, or in a dry run those that earlier states would have left.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use natron_host::accounts::{current_gid, current_uid};
use natron_host::fs::{FileKind, Links, Stat};
use natron_model::CallResult;
use natron_modules::source::Content;

use super::overlay::Overlay;
use super::parent_of;
use crate::{Observer, Thing, fail};

const MOST_LINKS: u32 = 40;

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

#[derive(Clone)]
pub struct Disk<'a> {
    pub state: Observer<'a>,
    has_foresight: bool,
    /// Set once an answer came from the overlay, and so may differ from the host's.
    used_foresight: Rc<Cell<bool>>,
    /// What the state itself is about to remove.
    cleared: Rc<BTreeSet<PathBuf>>,
}

impl<'a> Disk<'a> {
    /// With the earlier states of a dry run taken into account. In a real run that is the host as it is.
    pub fn foreseen(state: Observer<'a>) -> Disk<'a> {
        Disk { has_foresight: state.forecast.is_some(), ..Disk::actual(state) }
    }

    pub fn actual(state: Observer<'a>) -> Disk<'a> {
        Disk { state, has_foresight: false, used_foresight: Rc::default(), cleared: Rc::default() }
    }

    pub fn used_foresight(&self) -> bool {
        self.used_foresight.get()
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
        if !self.has_foresight {
            return self.on_host(path, links);
        }
        if self.state.scratch(|overlay: &mut Overlay| overlay.is_empty())
            && let Some(node) = self.on_host(path, links)?
        {
            return Ok(Some(node));
        }
        Ok(self.resolve(path, links)?.1)
    }

    pub fn stat(&self, path: &Path, links: Links) -> CallResult<Option<Stat>> {
        Ok(self.node(path, links)?.map(|node| node.stat))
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

    /// A file as it is once an interrupted edit of it is undone, which the engine then does before the state's steps.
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
        if !self.has_foresight {
            return self.on_host(real, Links::NoFollow);
        }
        let foreseen = self.state.scratch(|overlay: &mut Overlay| overlay.at(real));
        self.used_foresight.set(self.used_foresight() || foreseen.is_some());
        if let Some(node) = foreseen.map_or_else(|| self.on_host(real, Links::NoFollow), Ok)? {
            return Ok(Some(self.state.scratch(|overlay: &mut Overlay| overlay.dated(real, node))));
        }
        // Of what other modules' states would make, such as a user's home, only the kind is known.
        let kind = match self.state.foresees_at(real).flatten() {
            Some(Thing::Directory(_)) => FileKind::Directory,
            Some(_) => FileKind::File,
            None => return Ok(None),
        };
        self.used_foresight.set(true);
        Ok(Some(Node::new(self.default_stat(kind))))
    }

    /// The path without links, and what is there.
    pub fn resolve(&self, path: &Path, links: Links) -> CallResult<(PathBuf, Option<Node>)> {
        let mut names: Vec<OsString> = path.iter().rev().map(OsString::from).collect();
        let (mut real, mut node, mut links_left) = (PathBuf::new(), None::<Node>, MOST_LINKS);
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
        let (mut found, mut folders) = (Vec::new(), vec![(top.to_owned(), real_top, 1)]);
        while let Some((folder, real, depth)) = folders.pop().filter(|_| max_depth > 0) {
            for name in self.names_in(&real)? {
                let (path, real) = (folder.join(&name), real.join(&name));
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
        if self.has_foresight {
            self.state.scratch(|overlay: &mut Overlay| {
                let children = overlay.within(real).filter(|path| path.parent() == Some(real));
                names.extend(children.filter_map(|path| path.file_name()).map(OsString::from));
            });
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
        Stat { kind, mode, uid: current_uid(), gid: current_gid(), ..Stat::default() }
    }
}
