//! Random `ini` states, on a file in a temporary folder.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use natron_model::{Chunk, ResourceState, Undo};

use super::entries::{option_id, section_id};
use crate::support::fixtures::{attribute, change_of, check_random_edits};
use crate::testing::{TestMinion, chunk, pick, run};

/// Each is a function and its arguments.
const STATES: [(&str, &str); 11] = [
    ("ini.options_present", "sections: {a: {k: 1}}"),
    ("ini.options_present", "sections: {a: {k: 2, j: x}, top: 1}, no_spaces: true"),
    ("ini.options_present", "sections: {b: {k: 1}}, strict: true"),
    ("ini.options_present", "sections: {a: {k: \"x\\n  y\"}, c: {}}"),
    ("ini.options_present", "sections: {a: {'k=': 1}}"),
    ("ini.options_absent", "sections: {a: [k, j]}"),
    ("ini.options_absent", "sections: {top: null, b: k}"),
    ("ini.sections_present", "sections: [a, c]"),
    ("ini.sections_absent", "sections: [a]"),
    ("ini.sections_absent", "sections: [b, c]"),
    ("file.absent", ""),
];
/// `None` is a file that does not exist.
const FILES: [Option<&str>; 4] =
    [None, Some(""), Some("top=0\n[a]\nk=1\n#j=y\n\n[b]\nk = 2\n[a]\nk=3\n"), Some("[b]\r\n; note\r\nj = 1")];

fn random_state(rng: &mut Rng, path: &Path, id: usize) -> Chunk {
    let (function, arguments) = pick(rng, &STATES);
    chunk(id, function, path, arguments)
}

#[test]
fn random_states_are_predicted_and_then_rest() {
    check_random_edits(&FILES, random_state);
}

#[test]
fn each_option_that_changes_is_recorded_without_its_value() {
    let top = tempfile::tempdir().unwrap();
    let path = top.path().join("settings.ini");
    fs::write(&path, "[db]\npassword = hunter2\nport = 1\n[old]\nk = 1\n").unwrap();
    let state =
        chunk(0, "ini.options_present", path.as_path(), "sections: {db: {password: hunter3, port: 1}}, strict: true");
    let result = run(&TestMinion::default(), &[state], false).remove(0);

    let scope = path.to_string_lossy();
    let password = option_id(Some("db"), "password").within(&*scope);
    assert!(result.subjects.contains(&password));
    let change = change_of(&result, &password);
    assert_ne!(attribute(&change.before, "value"), attribute(&change.after, "value"));
    assert_eq!(change.undo, Undo::Exact);
    assert_eq!(change_of(&result, &section_id("old").within(&*scope)).after, ResourceState::Absent);
    assert_eq!(result.applied.len(), 4, "the file, the password, and a section with its option: {result:#?}");
    assert!(!format!("{:?}", result.applied).contains("hunter"));
}
