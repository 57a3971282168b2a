//! Random `host` states, on a hosts file in a temporary folder.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use natron_model::{Chunk, ResourceState, Undo};

use super::table::address_id;
use crate::support::fixtures::{attribute, change_of, snapshot};
use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

/// Each is a function, a name and arguments.
const STATES: [(&str, &str, &str); 10] = [
    ("host.present", "a", "ip: 10.0.0.1"),
    ("host.present", "a", "ip: [10.0.0.2, '::1'], clean: true"),
    ("host.present", "b", "ip: 10.0.0.1, comment: note"),
    ("host.present", "b", "ip: 10.0.0.1, comment: other note"),
    ("host.present", "b", "ip: no address"),
    ("host.absent", "a", "ip: [10.0.0.1, 10.0.0.2]"),
    ("host.absent", "b", "ip: 10.0.0.1"),
    ("host.only", "10.0.0.1", "hostnames: [b, c]"),
    ("host.only", "10.0.0.1", "hostnames: []"),
    ("host.only", "10.0.0.2", "hostnames: a"),
];
/// `None` is a file that does not exist.
const FILES: [Option<&str>; 4] =
    [None, Some(""), Some("10.0.0.1 a # note\n10.0.0.1 b\n"), Some("# all\r\n10.0.0.2\ta c")];

fn minion_with(file: &Path) -> TestMinion {
    let mut minion = TestMinion::default();
    minion.facts.opts.insert("hosts.file", file);
    minion
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let (function, name, arguments) = pick(rng, &STATES);
    chunk(id, function, name, arguments)
}

#[test]
fn random_states_are_predicted_and_then_rest() {
    let mut changes = 0;
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let top = tempfile::tempdir().unwrap();
        let path = top.path().join("file");
        if let Some(text) = pick(rng, &FILES) {
            fs::write(&path, text).unwrap();
        }
        let minion = &minion_with(&path);
        let snapshot = &|| snapshot(top.path());
        let chunks: Vec<Chunk> = (0..6).map(|id| random_state(rng, id)).collect();
        let previews = Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
        changes += previews.iter().filter(|preview| Fate::predicted(preview) == Fate::Changes).count();
        // The states may contradict each other, but the last one has had its way.
        Trial { seed, minion, chunks: &chunks[5..], snapshot }.check_at_rest();
    }
    assert!(changes > 100, "only {changes} states changed anything");
}

#[test]
fn each_address_that_changes_is_recorded() {
    let top = tempfile::tempdir().unwrap();
    let path = top.path().join("hosts");
    fs::write(&path, "10.0.0.1 a b\n10.0.0.3 c\n").unwrap();
    let state = chunk(0, "host.present", "a", "ip: 10.0.0.2, clean: true");
    let result = run(&minion_with(&path), &[state], false).remove(0);

    let entry = |address| address_id(address).within(path.to_string_lossy());
    assert_eq!(result.subjects, [entry("10.0.0.2")]);
    assert_eq!(result.applied.len(), 3, "the file and two addresses: {result:#?}");
    assert_eq!(change_of(&result, &entry("10.0.0.2")).before, ResourceState::Absent);
    let cleaned = change_of(&result, &entry("10.0.0.1"));
    assert_eq!(attribute(&cleaned.before, "names"), vec!["a", "b"].into());
    assert_eq!(attribute(&cleaned.after, "names"), vec!["b"].into());
    assert_eq!(cleaned.undo, Undo::Exact);
}
