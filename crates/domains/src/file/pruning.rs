//! Walking a folder from the bottom up, and finding the empty folders in it.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use natron_engine::files::{Disk, parent_of};
use natron_host::fs::{Links, Stat};
use natron_model::CallResult;
use natron_value::{Map, map};

const SECONDS_PER_DAY: f64 = 86_400.0;

/// A path of a walk.
pub struct Found {
    pub path: PathBuf,
    pub stat: Stat,
    /// The folder that it is, or that it leads to as a link.
    pub folder: Option<Stat>,
    /// Whether it is a folder on another file system than the one above it.
    is_mount_point: bool,
}

impl Found {
    /// `follow` gives what a path leads to.
    pub fn new(path: PathBuf, stat: Stat, follow: impl FnOnce(&Path) -> Option<Stat>) -> Found {
        if stat.is_dir() {
            // What a dry run has only simulated is on no file system yet.
            let is_elsewhere = |above: Stat| above.file_system != 0 && above.file_system != stat.file_system;
            let is_mount_point = stat.file_system != 0 && follow(parent_of(&path)).is_some_and(is_elsewhere);
            return Found { path, stat, folder: Some(stat), is_mount_point };
        }
        let followed = if stat.is_symlink() { follow(&path) } else { None };
        Found { path, stat, folder: followed.filter(Stat::is_dir), is_mount_point: false }
    }
}

/// All that is below a folder, in the order of [`sort_bottom_up`]. No link is entered.
pub fn walk_bottom_up(disk: &Disk<'_>, top: &Path) -> CallResult<Vec<Found>> {
    let follow = |path: &Path| disk.stat(path, Links::Follow).ok().flatten();
    let nodes = disk.walk(top, usize::MAX)?.into_iter();
    let mut found: Vec<Found> = nodes.map(|(path, node)| Found::new(path, node.stat, follow)).collect();
    sort_bottom_up(&mut found);
    Ok(found)
}

/// Salt's order: what a folder holds comes after all that lies deeper in it, and its files before its folders.
pub fn sort_bottom_up(found: &mut [Found]) {
    let deeper_first = |a: &Path, b: &Path| match (a.starts_with(b), b.starts_with(a)) {
        (true, false) => Ordering::Less,
        (false, true) => Ordering::Greater,
        _ => a.cmp(b),
    };
    found.sort_by(|a, b| {
        let by_parent = deeper_first(parent_of(&a.path), parent_of(&b.path));
        by_parent.then(a.folder.is_some().cmp(&b.folder.is_some())).then_with(|| a.path.cmp(&b.path))
    });
}

/// What removing the empty folders at and below a path comes to.
#[derive(Default)]
pub struct Pruning {
    /// Each comes after those that were in it.
    pub deleted: Vec<PathBuf>,
    /// The folders that have to stay, each with Salt's words for the reason.
    pub errors: Vec<(PathBuf, String)>,
    recurses: bool,
}

impl Pruning {
    /// `below` is sorted from the bottom up. With `older_than`, a folder that changed within so many days is spared.
    pub fn of(top: &Found, below: &[Found], recurses: bool, older_than: Option<u32>) -> Pruning {
        let now = jiff::Timestamp::now().as_duration().as_secs_f64();
        let limit = older_than.filter(|days| *days > 0).map(|days| now - f64::from(days) * SECONDS_PER_DAY);
        let mut pruning = Pruning { recurses, ..Pruning::default() };
        let mut occupied = HashSet::new();
        let mut just_changed = HashSet::new();
        for found in below.iter().chain([top]) {
            let path = found.path.as_path();
            let is_old = |folder: Stat| limit.is_none_or(|limit| folder.mtime < limit && !just_changed.contains(path));
            let is_tried = (recurses || path == top.path) && found.folder.is_some_and(is_old);
            let refusal = match found.stat.is_dir() {
                true if found.is_mount_point => Some("[Errno 16] Device or resource busy"),
                true => occupied.contains(path).then_some("[Errno 39] Directory not empty"),
                false => Some("[Errno 20] Not a directory"),
            };
            if is_tried && refusal.is_none() {
                pruning.deleted.push(path.to_owned());
                just_changed.insert(parent_of(path));
                continue;
            }
            occupied.insert(parent_of(path));
            if let Some(refusal) = refusal.filter(|_| is_tried) {
                pruning.errors.push((path.to_owned(), format!("{refusal}: '{}'", path.display())));
            }
        }
        pruning
    }

    pub fn succeeds(&self) -> bool {
        self.errors.is_empty() && (self.recurses || !self.deleted.is_empty())
    }

    /// Its `deleted` and `errors`.
    pub fn to_map(&self) -> Map {
        let pair = |(path, reason): &(PathBuf, String)| vec![path.to_string_lossy().into_owned(), reason.clone()];
        map! { "deleted" => self.deleted.clone(), "errors" => self.errors.iter().map(pair).collect::<Vec<_>>() }
    }
}
