//! Random `alias` states. They run on a test host, since they call its `newaliases` if it has one.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use natron_model::{Chunk, ResourceState, Undo};
use natron_testhost::{Image, on_test_host};

use super::table::alias_id;
use crate::support::fixtures::{attribute, change_of, snapshot};
use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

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

fn minion_with(file: &Path) -> TestMinion {
    let mut minion = TestMinion::default();
    minion.facts.opts.insert("aliases.file", file);
    minion
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let (function, arguments) = pick(rng, &STATES);
    chunk(id, function, pick(rng, &["a", "b"]), arguments)
}

#[test]
#[ignore = "needs a test host"]
fn random_states_are_predicted_and_then_rest() {
    on_test_host(Image::Debian12, || {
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
    });
}

#[test]
#[ignore = "needs a test host"]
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
