//! The branches and tags of a remote at one moment.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

#[derive(Default, PartialEq)]
pub(crate) struct Refs {
    /// The commit of each branch and tag, by its full name.
    pub(super) commits: BTreeMap<String, String>,
    /// Goes up when unpacked files are lost, so that a tree that was built on them is built again.
    pub(super) losses: u64,
}

impl Refs {
    pub(super) const FORMAT: &str = "--format=%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)";

    pub(super) fn parse(listed: &str) -> Refs {
        let entry = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, .., "commit", commit] => Some((name.to_owned(), commit.to_owned())),
            _ => None,
        };
        Refs { commits: listed.lines().filter_map(entry).collect(), losses: 0 }
    }

    /// Those that an earlier process had in service. A damaged list would leave branches out, so it counts as none.
    pub(super) fn read(path: &Path) -> Option<Refs> {
        let listed = fs::read_to_string(path).ok()?;
        let is_whole = |line: &str| line.starts_with("refs/") && matches!(line.split_whitespace().count(), 3 | 5);
        (listed.ends_with('\n') && listed.lines().all(is_whole)).then(|| Refs::parse(&listed))
    }

    pub(super) fn prefix(kind: &str) -> Option<&'static str> {
        match kind {
            "branch" => Some("refs/remotes/origin/"),
            "tag" => Some("refs/tags/"),
            _ => None,
        }
    }

    pub fn names<'a>(&'a self, kinds: &'a [String]) -> impl Iterator<Item = &'a str> {
        let prefixes = kinds.iter().filter_map(|kind| Refs::prefix(kind));
        prefixes.flat_map(|prefix| self.commits.keys().filter_map(move |name| name.strip_prefix(prefix)))
    }
}
