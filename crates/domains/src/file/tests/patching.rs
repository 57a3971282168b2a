//! `file.patch`, with the real program.

use std::fs;

use fastrand::Rng;
use natron_model::{Chunk, Verdict};

use super::minion;
use crate::support::fixtures::snapshot;
use crate::testing::{Fate, Trial, chunk, pick, run, sh};

const EDIT: &str = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-one\n+two\n";
const CREATE: &str = "--- /dev/null\n+++ b/new/y\n@@ -0,0 +1 @@\n+one\n";
const REMOVE: &str = "--- a/old/z\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n";

#[test]
#[ignore = "needs patch"]
fn patches_among_other_states_are_predicted_and_then_rest() {
    let minion = &minion();
    let patches = tempfile::tempdir().unwrap();
    for (name, text) in
        [("edit", EDIT), ("create", CREATE), ("remove", REMOVE), ("all", &[CREATE, EDIT, REMOVE].concat())]
    {
        fs::write(patches.path().join(name), text).unwrap();
    }
    let mut applied = 0;
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let top = tempfile::tempdir().unwrap();
        sh(&format!("cd {}; mkdir old; echo one | tee x old/z", top.path().display()));
        let random_state = |id| {
            let source = patches.path().join(pick(rng, &["edit", "create", "remove", "all"]));
            let file = top.path().join(pick(rng, &["x", "new/y", "old/z"]));
            match rng.u8(..6) {
                0 => chunk(id, "file.managed", file, &format!("contents: {}", pick(rng, &["one", "two", "three"]))),
                1 => chunk(id, "file.patch", file, &format!("source: {}/edit", patches.path().display())),
                2 => chunk(id, "file.patch", top.path(), &format!("source: {}, options: -Rp1", source.display())),
                _ => chunk(id, "file.patch", top.path(), &format!("source: {}, strip: 1", source.display())),
            }
        };
        let chunks: Vec<Chunk> = (0..5).map(random_state).collect();
        let snapshot = &|| snapshot(top.path());
        let previews = Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
        applied += previews.iter().filter(|it| it.function == "patch" && Fate::predicted(it) == Fate::Changes).count();
        Trial { seed, minion, chunks: &chunks[4..], snapshot }.check_at_rest();
    }
    assert!(applied > 25, "only {applied} patches changed anything");
}

#[test]
#[ignore = "needs patch"]
fn a_patch_applies_wholly_and_inside_its_folder_or_not_at_all() {
    let top = tempfile::tempdir().unwrap();
    let in_top = |script: &str| sh(&format!("cd {}; {script}", top.path().display()));
    in_top("mkdir -p src/old outside; echo other >src/x; echo one >src/old/z; ln -s ../outside src/new");
    fs::write(top.path().join("fails"), [REMOVE, EDIT].concat()).unwrap();
    fs::write(top.path().join("escapes"), CREATE).unwrap();
    let apply = |patch: &str| {
        let arguments = format!("source: {}/{patch}, strip: 1", top.path().display());
        run(&minion(), &[chunk(0, "file.patch", top.path().join("src"), &arguments)], false).remove(0)
    };
    let before = snapshot(top.path());
    assert_eq!([apply("fails").verdict, apply("escapes").verdict], [Verdict::Failed; 2]);
    assert_eq!(snapshot(top.path()), before);

    in_top("echo one >src/x");
    assert_eq!(apply("fails").verdict, Verdict::Succeeded);
    assert_eq!(in_top("ls src; cat src/x"), "new\nx\ntwo\n");
}
