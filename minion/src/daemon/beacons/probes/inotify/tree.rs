//! Keeping watches on the paths of an `inotify` beacon while files and folders come and go, and telling what changed.
//!
//! A path has a watch of its own, which also sees writes through links and mounts. The folders on the way to it tell
//! when it stands for something else, and the watch is then moved over.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use natron_config::beacons::WatchedPath;
use nix::errno::Errno;
use nix::sys::inotify::{InotifyEvent, WatchDescriptor};

use crate::daemon::inotify::{Flags, Folders, NAME_CHANGES, PathWatcher, Step};

const ARRIVALS: Flags = Flags::IN_CREATE.union(Flags::IN_MOVED_TO);
/// What a file that was put in another's place is reported as: the first of these that the mask has.
const REPLACED: [Flags; 6] = [
    Flags::IN_MODIFY,
    Flags::IN_CLOSE_WRITE,
    Flags::IN_MOVED_TO,
    Flags::IN_CREATE,
    Flags::IN_DELETE_SELF,
    Flags::IN_ATTRIB,
];
/// Likewise for a watched path that was missing, and for a file that was moved into a watched folder.
const APPEARED: [Flags; 4] = [Flags::IN_CREATE, Flags::IN_MOVED_TO, Flags::IN_MODIFY, Flags::IN_CLOSE_WRITE];
const MOVED_IN: [Flags; 4] = [Flags::IN_MOVED_TO, Flags::IN_MODIFY, Flags::IN_CLOSE_WRITE, Flags::IN_CREATE];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Change {
    /// The file or folder whose watch has seen it.
    pub watched: PathBuf,
    pub path: PathBuf,
    pub kind: Flags,
}

impl Change {
    pub fn of_itself(path: &Path, kind: Flags) -> Change {
        Change { watched: path.to_owned(), path: path.to_owned(), kind }
    }
}

pub struct Trees {
    watcher: PathWatcher,
    roots: Vec<Root>,
    /// Under which roots, by index, and under which path each watch counts.
    owners: HashMap<WatchDescriptor, Vec<(usize, PathBuf)>>,
    /// The roots whose way has a step, each with whether that is its last.
    ways: HashMap<Step, Vec<(usize, bool)>>,
    /// The watches that must outlast any owner.
    lasting: HashSet<WatchDescriptor>,
}

/// One of the beacon's `files`.
struct Root {
    settings: WatchedPath,
    /// Its own watch, and those of the folders in it.
    watches: BTreeMap<PathBuf, WatchDescriptor>,
    steps: Vec<Step>,
    /// Whether it was there, as of the last event about it.
    is_present: bool,
    /// Why some of it is not watched.
    trouble: Option<Errno>,
}

impl Root {
    fn own_watch(&self) -> Option<WatchDescriptor> {
        self.watches.get(&self.settings.path).copied()
    }

    fn first_in_mask(&self, kinds: &[Flags]) -> Option<Flags> {
        kinds.iter().copied().find(|kind| self.settings.mask.contains(*kind))
    }
}

impl Trees {
    /// Nothing is watched before [`Trees::attach_all`].
    pub fn new(paths: Vec<WatchedPath>) -> io::Result<Trees> {
        let root =
            |settings| Root { settings, watches: BTreeMap::new(), steps: Vec::new(), is_present: false, trouble: None };
        Ok(Trees {
            watcher: PathWatcher::new()?,
            roots: paths.into_iter().map(root).collect(),
            owners: HashMap::new(),
            ways: HashMap::new(),
            lasting: HashSet::new(),
        })
    }

    pub fn watcher(&self) -> &PathWatcher {
        &self.watcher
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().map(|root| root.settings.path.as_path())
    }

    /// Has the changes to a further file put into the same queue.
    pub fn watch_aside(&mut self, path: &Path) -> io::Result<WatchDescriptor> {
        let watch = self.watcher.watch(path, Flags::IN_MODIFY | Flags::IN_ATTRIB | Flags::IN_CLOSE_WRITE)?;
        self.lasting.insert(watch);
        Ok(watch)
    }

    /// Watches all as it is now.
    pub fn attach_all(&mut self) {
        for index in 0..self.roots.len() {
            let is_new = self.attach(index);
            let root = &mut self.roots[index];
            root.is_present = root.own_watch().is_some();
            if !is_new && (root.settings.recurse || root.settings.auto_add) {
                let path = root.settings.path.clone();
                self.watch_below(index, &path);
            }
        }
    }

    /// Tries again what could not be watched, and tells what still cannot. A path that is missing is no problem.
    pub fn try_missing(&mut self) -> Vec<String> {
        let mut problems = Vec::new();
        for index in 0..self.roots.len() {
            if self.roots[index].own_watch().is_none() {
                self.attach(index);
            }
            let Root { settings, trouble, .. } = &self.roots[index];
            let denial = trouble.filter(|error| *error != Errno::ENOSPC);
            problems.extend(denial.map(|error| format!("cannot watch all of {}: {error}", settings.path.display())));
        }
        if self.watcher.is_partial {
            problems.push("some paths are not watched, since fs.inotify.max_user_watches is too low".to_owned());
        }
        problems
    }

    /// Moves the watches along with an event, and gives the changes that it stands for.
    pub fn follow(&mut self, event: &InotifyEvent) -> Vec<Change> {
        let mut changes = Vec::new();
        for (index, watched) in self.owners.get(&event.wd).cloned().unwrap_or_default() {
            let mut found = self.follow_within(index, watched, event);
            found.retain(|change| !self.roots[index].settings.excludes(&change.path));
            changes.append(&mut found);
        }
        let step = Step::of(event).filter(|_| event.mask.intersects(NAME_CHANGES));
        for (index, is_last) in step.and_then(|step| self.ways.get(&step)).cloned().unwrap_or_default() {
            changes.extend(self.follow_way(index, is_last, event.mask));
        }
        if event.mask.contains(Flags::IN_IGNORED) {
            self.lasting.remove(&event.wd);
            for (index, path) in self.owners.remove(&event.wd).unwrap_or_default() {
                self.roots[index].watches.remove(&path);
            }
        }
        changes
    }

    /// A name on the way to a root has changed.
    fn follow_way(&mut self, index: usize, is_last: bool, event: Flags) -> Option<Change> {
        let has_changed = self.attach(index);
        let root = &mut self.roots[index];
        // The disk may be ahead of the queue, so an event that names the root itself is taken at its word.
        let is_present = if is_last { event.intersects(ARRIVALS) } else { root.own_watch().is_some() };
        let was_present = std::mem::replace(&mut root.is_present, is_present);
        let departure = if event.contains(Flags::IN_MOVED_FROM) { Flags::IN_MOVE_SELF } else { Flags::IN_DELETE_SELF };
        // As in Salt, IN_IGNORED tells of the end of a watch whatever the mask.
        let kind = match (was_present, is_present) {
            (true, true) if is_last || has_changed => root.first_in_mask(&REPLACED).unwrap_or(Flags::IN_IGNORED),
            (true, false) => root.first_in_mask(&[departure]).unwrap_or(Flags::IN_IGNORED),
            (false, true) => root.first_in_mask(&APPEARED)?,
            _ => return None,
        };
        let is_folder = is_present && root.settings.path.is_dir();
        Some(Change::of_itself(&root.settings.path, if is_folder { kind | Flags::IN_ISDIR } else { kind }))
    }

    /// Something has happened to a root or in it.
    fn follow_within(&mut self, index: usize, watched: PathBuf, event: &InotifyEvent) -> Vec<Change> {
        let root = &self.roots[index];
        let WatchedPath { mask, recurse, auto_add, .. } = root.settings;
        let mut is_wanted = event.mask.intersects((mask & Flags::IN_ALL_EVENTS) | Flags::IN_UNMOUNT);
        let Some(name) = &event.name else {
            // The way to a root tells of its departure.
            let is_departure = event.mask.intersects(Flags::IN_DELETE_SELF | Flags::IN_MOVE_SELF);
            is_wanted &= !is_departure || watched != root.settings.path;
            return Vec::from_iter(is_wanted.then(|| Change::of_itself(&watched, event.mask)));
        };
        let path = watched.join(name);
        let stand_in = (event.mask == Flags::IN_MOVED_TO).then(|| root.first_in_mask(&MOVED_IN)).flatten();
        let kind = stand_in.or(is_wanted.then_some(event.mask));
        let mut changes = Vec::from_iter(kind.map(|kind| Change { watched, path: path.clone(), kind }));

        let is_about_folder = |kind: Flags| event.mask == kind | Flags::IN_ISDIR;
        if is_about_folder(Flags::IN_MOVED_FROM) {
            self.release_all(index, &path);
        } else if is_about_folder(Flags::IN_MOVED_TO) && (recurse || auto_add) && self.watch_folder(index, &path) {
            self.watch_below(index, &path);
        } else if is_about_folder(Flags::IN_CREATE) && auto_add && self.watch_folder(index, &path) {
            // What was put into it before the watch began has had no event.
            let contents = self.watch_below(index, &path);
            changes.extend(contents.into_iter().filter(|_| mask.contains(Flags::IN_CREATE)));
        }
        changes
    }

    /// Watches the way to a root, and what is there now. Tells whether that is something else than before.
    fn attach(&mut self, index: usize) -> bool {
        let path = self.roots[index].settings.path.clone();
        self.watch_ways(index, &path);
        let before = self.roots[index].own_watch();
        let now = self.add_watch(index, &path, Flags::empty());
        if now == before {
            return false;
        }
        // A folder of the old tree may be the new root, and must then keep its watch.
        let is_pinned = now.is_some_and(|watch| self.lasting.insert(watch));
        self.release_all(index, &path);
        if let Some(watch) = now {
            if is_pinned {
                self.lasting.remove(&watch);
            }
            self.roots[index].trouble = None;
            self.own(index, &path, watch);
            if self.roots[index].settings.recurse {
                self.watch_below(index, &path);
            }
        }
        true
    }

    /// The way as it is written, and the one that its links lead to.
    fn watch_ways(&mut self, index: usize, path: &Path) {
        for step in std::mem::take(&mut self.roots[index].steps) {
            let mut roots = self.ways.remove(&step).unwrap_or_default();
            roots.retain(|(root, _)| *root != index);
            self.ways.extend((!roots.is_empty()).then_some((step, roots)));
        }
        let targets = resolved(path).filter(|target| target != path);
        let paths: Vec<_> = [path.to_owned()].into_iter().chain(targets).collect();
        let mut folders = Folders::new();
        for path in &paths {
            for (step, is_last) in self.watcher.watch_way(path, NAME_CHANGES, &mut folders) {
                if !self.roots[index].steps.contains(&step) {
                    self.roots[index].steps.push(step);
                    self.ways.entry(step).or_default().push((index, is_last));
                }
            }
        }
        self.lasting.extend(folders.into_values().flatten());
    }

    fn add_watch(&mut self, index: usize, path: &Path, manner: Flags) -> Option<WatchDescriptor> {
        let root = &mut self.roots[index];
        let watch = self.watcher.watch(path, root.settings.mask | NAME_CHANGES | manner);
        root.trouble = watch.err().filter(|error| !matches!(error, Errno::ENOENT | Errno::ENOTDIR)).or(root.trouble);
        watch.ok()
    }

    /// Watches a folder within a root, unless it is excluded or a link. Tells whether it does.
    fn watch_folder(&mut self, index: usize, path: &Path) -> bool {
        if self.roots[index].settings.excludes(path) {
            return false;
        }
        let watch = self.add_watch(index, path, Flags::IN_ONLYDIR | Flags::IN_DONT_FOLLOW);
        watch.inspect(|watch| self.own(index, path, *watch)).is_some()
    }

    /// Watches the folders below one that is watched, and gives all that it finds as if that had just been made.
    fn watch_below(&mut self, index: usize, top: &Path) -> Vec<Change> {
        let mut found = Vec::new();
        let mut folders = vec![top.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
                let path = entry.path();
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if is_folder && self.watch_folder(index, &path) {
                    folders.push(path.clone());
                }
                // One more than can be sent is enough to show an overflow.
                if found.len() <= super::MOST_EVENTS {
                    let kind = if is_folder { Flags::IN_CREATE | Flags::IN_ISDIR } else { Flags::IN_CREATE };
                    found.push(Change { watched: folder.clone(), path, kind });
                }
            }
        }
        found
    }

    fn own(&mut self, index: usize, path: &Path, watch: WatchDescriptor) {
        match self.roots[index].watches.insert(path.to_owned(), watch) {
            Some(earlier) if earlier == watch => return,
            Some(earlier) => self.disown(index, path, earlier),
            None => {}
        }
        self.owners.entry(watch).or_default().push((index, path.to_owned()));
    }

    /// Ends a root's watches on a path and below it.
    fn release_all(&mut self, index: usize, top: &Path) {
        let below = self.roots[index].watches.range(top.to_owned()..).take_while(|(path, _)| path.starts_with(top));
        let ended: Vec<_> = below.map(|(path, watch)| (path.clone(), *watch)).collect();
        for (path, watch) in ended {
            self.roots[index].watches.remove(&path);
            self.disown(index, &path, watch);
        }
    }

    fn disown(&mut self, index: usize, path: &Path, watch: WatchDescriptor) {
        let mut owners = self.owners.remove(&watch).unwrap_or_default();
        owners.retain(|owner| owner.0 != index || owner.1 != path);
        if !owners.is_empty() {
            self.owners.insert(watch, owners);
        } else if !self.lasting.contains(&watch) {
            self.watcher.unwatch(watch);
        }
    }
}

/// Where a path leads. Of a link whose target is missing, that is the target.
fn resolved(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(path.parent()?.join(path.read_link().ok()?)))
}
