//! For the tests of the domains that work on files.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use natron_host::Host;
use natron_host::fs::Stat;
use natron_model::{Change, Chunk, ResourceId, ResourceState, StateResult};
use natron_value::Value;

use crate::testing::{Fate, TestMinion, Trial, pick};

#[derive(PartialEq)]
pub struct PathSnapshot {
    /// The path, kind, mode, owner, and content or target.
    shown: String,
    /// Any change gives a path another inode or change time. No undo can bring those back, so they are not shown.
    stamp: (u64, f64),
}

impl std::fmt::Debug for PathSnapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.shown)
    }
}

/// Every path below a folder.
pub fn snapshot(folder: &Path) -> Vec<PathSnapshot> {
    let of = |path: PathBuf, stat: Stat| {
        let content = stat.is_file().then(|| String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned());
        let target = std::fs::read_link(&path).ok();
        let shown =
            format!("{path:?} {:?} {:o} {}:{} {content:?} {target:?}", stat.kind, stat.mode, stat.uid, stat.gid);
        PathSnapshot { shown, stamp: (stat.inode, stat.ctime) }
    };
    Host::new().walk(folder, usize::MAX).unwrap().into_iter().map(|entry| of(entry.path, entry.stat)).collect()
}

/// The one change that a state recorded for a resource.
pub fn change_of<'r>(result: &'r StateResult, resource: &ResourceId) -> &'r Change {
    let changes: Vec<_> = result.applied.iter().filter(|change| change.resource == *resource).collect();
    assert_eq!(changes.len(), 1, "{resource} in {result:#?}");
    changes[0]
}

/// One attribute of a resource that exists.
pub fn attribute(state: &ResourceState, name: &str) -> Value {
    match state {
        ResourceState::Present(attributes) => attributes.get(name).expect(name).clone(),
        other => panic!("{other:?} has no {name}"),
    }
}

/// A minion whose hosts file and aliases file are both this one.
pub fn minion_with(file: &Path) -> TestMinion {
    let mut minion = TestMinion::default();
    minion.facts.opts.insert("hosts.file", file);
    minion.facts.opts.insert("aliases.file", file);
    minion
}

/// Checks that random states which edit one file are predicted, and then rest. The file starts with one of `texts`, or
/// for `None` does not exist. `random_state` is given its path and the state's id.
pub fn check_random_edits(texts: &[Option<&str>], random_state: impl Fn(&mut Rng, &Path, usize) -> Chunk) {
    let mut changes = 0;
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let top = tempfile::tempdir().unwrap();
        let path = top.path().join("file");
        if let Some(text) = pick(rng, texts) {
            std::fs::write(&path, text).unwrap();
        }
        let minion = &minion_with(&path);
        let snapshot = &|| snapshot(top.path());
        let chunks: Vec<Chunk> = (0..6).map(|id| random_state(rng, &path, id)).collect();
        let previews = Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
        changes += previews.iter().filter(|preview| Fate::predicted(preview) == Fate::Changes).count();
        // The states may contradict each other, but the last one has had its way.
        Trial { seed, minion, chunks: &chunks[5..], snapshot }.check_at_rest();
    }
    assert!(changes > 100, "only {changes} states changed anything");
}
