//! What the states that a dry run has previewed would have made or removed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

/// Something that one state makes or removes and another relies on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Thing {
    File(PathBuf),
    Directory(PathBuf),
    Symlink(PathBuf),
    User(String),
    Group(String),
    Package(String),
    Service(String),
    /// A kind that only one module knows, and a name: `Other("gid", "1001")`.
    Other(&'static str, String),
}

impl Thing {
    fn path(&self) -> Option<&Path> {
        match self {
            Thing::File(path) | Thing::Directory(path) | Thing::Symlink(path) => Some(path),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Forecast(Mutex<Expected>);

#[derive(Default)]
struct Expected {
    named: HashMap<Thing, bool>,
    root: PathNode,
    uncertain: bool,
}

#[derive(Default)]
struct PathNode {
    /// What a state would have put here.
    made: Option<Thing>,
    /// Whether all that the host really has here and below would be gone.
    cleared: bool,
    children: HashMap<PathBuf, PathNode>,
}

impl Forecast {
    pub(crate) fn record(&self, effects: Vec<(Thing, bool)>, unpredictable: bool) {
        let mut expected = self.0.lock();
        expected.uncertain |= unpredictable;
        for (thing, exists) in effects {
            expected.uncertain |= exists && matches!(thing, Thing::Package(_));
            match thing.path() {
                Some(path) => expected.root.record(path, exists.then_some(&thing)),
                None => drop(expected.named.insert(thing, exists)),
            }
        }
    }

    pub(crate) fn is_uncertain(&self) -> bool {
        self.0.lock().uncertain
    }

    /// Whether the thing would exist, or `None` if no state has a say in it.
    pub(crate) fn exists(&self, thing: &Thing) -> Option<bool> {
        match thing.path() {
            Some(path) => self.at(path).map(|made| made.as_ref() == Some(thing)),
            None => self.0.lock().named.get(thing).copied(),
        }
    }

    /// What would be at a path, or `None` if no state has a say in it.
    pub(crate) fn at(&self, path: &Path) -> Option<Option<Thing>> {
        let expected = self.0.lock();
        let (mut node, mut cleared) = (&expected.root, false);
        for part in path {
            let Some(child) = node.children.get(Path::new(part)) else { return cleared.then_some(None) };
            (node, cleared) = (child, cleared || child.cleared);
        }
        (cleared || node.made.is_some()).then(|| node.made.clone())
    }
}

impl PathNode {
    fn record(&mut self, path: &Path, made: Option<&Thing>) {
        // Paths longer than the kernel takes cannot exist, and would make the tree deep.
        const PATH_MAX: usize = 4096;
        if path.as_os_str().len() > PATH_MAX {
            return;
        }
        let (mut node, mut walked) = (self, PathBuf::new());
        for part in path {
            if made.is_some() && node.made.is_none() {
                node.made = Some(Thing::Directory(walked.clone()));
            }
            walked.push(part);
            node = node.children.entry(part.into()).or_default();
        }
        match made {
            Some(thing) => node.made = Some(thing.clone()),
            None => *node = PathNode { cleared: true, ..PathNode::default() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_imply_their_parents_and_removals_their_children() {
        let (file, folder) = (|path: &str| Thing::File(path.into()), |path: &str| Thing::Directory(path.into()));
        let forecast = Forecast::default();
        forecast.record(vec![(file("/a/b/old"), true), (folder("/a/b"), false), (file("/a/b/c/new"), true)], false);
        let asked = [folder("/a/b/c/"), file("/a/b/c/new"), file("/a/b/c"), file("/a/b/old"), file("/a/other")];
        assert_eq!(
            asked.map(|thing| forecast.exists(&thing)),
            [Some(true), Some(true), Some(false), Some(false), None]
        );
    }
}
