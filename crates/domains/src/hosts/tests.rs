//! Random `host` states, on a hosts file in a temporary folder.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use natron_model::{Chunk, ResourceState, Undo};

use super::table::address_id;
use crate::support::fixtures::{attribute, change_of, check_random_edits, minion_with};
use crate::testing::{chunk, pick, run};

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

fn random_state(rng: &mut Rng, _: &Path, id: usize) -> Chunk {
    let (function, name, arguments) = pick(rng, &STATES);
    chunk(id, function, name, arguments)
}

#[test]
fn random_states_are_predicted_and_then_rest() {
    check_random_edits(&FILES, random_state);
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
