//! Random `alias` states. They run on a test host, since they call its `newaliases` if it has one.

use std::path::Path;

use fastrand::Rng;
use natron_model::{Chunk, ResourceState, Undo};
use natron_testhost::{Image, on_test_host};

use super::table::alias_id;
use crate::support::fixtures::{attribute, change_of, check_random_edits, minion_with};
use crate::testing::{chunk, pick, run};

/// Each is a function and its arguments.
const STATES: [(&str, &str); 5] = [
    ("alias.present", "target: x"),
    ("alias.present", "target: [x, y]"),
    ("alias.present", "target: '\"|/bin/cat # all\"'"),
    ("alias.present", "target: ''"),
    ("alias.absent", ""),
];
/// `None` is a file that does not exist.
const FILES: [Option<&str>; 4] = [None, Some(""), Some("a: x, # why\n\ty\nb: x\n"), Some("a: z\r\na: x")];

fn random_state(rng: &mut Rng, _: &Path, id: usize) -> Chunk {
    let (function, arguments) = pick(rng, &STATES);
    chunk(id, function, pick(rng, &["a", "b"]), arguments)
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn random_states_are_predicted_and_then_rest() {
    on_test_host(Image::Debian12, || check_random_edits(&FILES, random_state));
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_command_is_recorded_as_a_fingerprint() {
    on_test_host(Image::Debian12, || {
        let top = tempfile::tempdir().unwrap();
        let path = top.path().join("aliases");
        let states = [
            chunk(0, "alias.present", "a", "target: ann"),
            chunk(1, "alias.present", "a", "target: '|/bin/post --token=hunter2'"),
        ];
        let results = run(&minion_with(&path), &states, false);

        let alias = alias_id("a").within(path.to_string_lossy());
        assert_eq!(change_of(&results[0], &alias).before, ResourceState::Absent);
        let change = change_of(&results[1], &alias);
        assert_eq!(attribute(&change.before, "target"), "ann".into());
        assert_eq!(change.undo, Undo::Exact);
        assert!(!format!("{:?}", results[1].applied).contains("hunter2"));
    });
}
