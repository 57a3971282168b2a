//! For the tests of the domains that work on files.

use std::path::{Path, PathBuf};

use natron_host::Host;
use natron_model::{Change, ResourceId, ResourceState, StateResult};
use natron_value::Value;

/// Every path below a folder. Any change to one gives it another inode or change time.
pub fn snapshot(folder: &Path) -> Vec<(PathBuf, u64, f64)> {
    let entries = Host::new().walk(folder, usize::MAX).unwrap().into_iter();
    entries.map(|entry| (entry.path, entry.stat.inode, entry.stat.ctime)).collect()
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
