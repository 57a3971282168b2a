//! Random file states, previewed and applied.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use fastrand::Rng;
use natron_model::Chunk;

use super::minion;
use crate::support::fixtures::snapshot;
use crate::testing::{Fate, Trial, chunk, pick};

/// Each is a function and its arguments, in which `OTHER` stands for a second path.
const STATES: [(&str, &str); 35] = [
    ("managed", "contents: k=1"),
    ("managed", "contents: [k=2, last], mode: 640, makedirs: true"),
    ("managed", "source: 'salt://kit/a', follow_symlinks: false"),
    ("managed", "source: OTHER, mode: keep"),
    ("managed", "replace: false, mode: 600"),
    ("directory", ""),
    ("directory", "mode: 750, makedirs: true, force: true"),
    ("directory", "dir_mode: 700, file_mode: 600, recurse: [mode]"),
    ("directory", "clean: true"),
    ("recurse", "source: 'salt://kit', file_mode: 640"),
    ("recurse", "source: 'salt://kit', clean: true"),
    ("absent", ""),
    ("exists", ""),
    ("symlink", "target: OTHER, force: true, makedirs: true"),
    ("copy", "source: OTHER, makedirs: true"),
    ("rename", "source: OTHER, force: true"),
    ("touch", "mtime: 1000000000"),
    ("serialize", "dataset: {k: 1}, serializer: json"),
    ("append", "text: last, makedirs: true"),
    ("prepend", "text: last, header: true"),
    ("replace", "pattern: '^k=.*', repl: k=2, append_if_not_found: true"),
    ("line", "mode: ensure, after: '^k=', content: next"),
    ("blockreplace", "content: inside, append_if_not_found: true"),
    ("comment", "regex: ^k="),
    ("uncomment", "regex: k=, backup: false"),
    ("keyvalue", "key: k, value: 2, append_if_not_found: true"),
    ("decode", "encoded_data: az0xCg=="),
    ("serialize", "dataset: {s: {K: 1}}, serializer: configparser"),
    ("mknod", "ntype: p"),
    ("hardlink", "target: OTHER, force: true, makedirs: true"),
    ("tidied", "matches: [a], rmdirs: true"),
    ("tidied", "size: 5, age: 1"),
    ("pruned", ""),
    ("pruned", "ignore_errors: true"),
    ("retention_schedule", "retain: {most_recent: 0}, strptime_format: a"),
];
const PATHS: [&str; 6] = ["a", "b", "c", "a/a", "a/b", "b/a"];

/// Fills a folder with files, folders and links. Some cannot be made, which leaves their paths missing.
fn scatter(rng: &mut Rng, folder: &Path) {
    fs::create_dir(folder).unwrap();
    for path in PATHS.map(|path| folder.join(path)) {
        let _ = match rng.u8(..8) {
            0..=2 => fs::write(path, pick(rng, &["k=1\n", "k=2\nlast\n", "#k=1\r\nother", ""])),
            3..=5 => fs::create_dir(path),
            6 => symlink(folder.join("c"), path).and_then(|()| fs::write(folder.join("c"), "k=1\n")),
            _ => Ok(()),
        };
    }
}

fn random_state(rng: &mut Rng, folder: &Path, id: usize) -> Chunk {
    let (function, arguments) = pick(rng, &STATES);
    let name = folder.join(pick(rng, &PATHS));
    let other = folder.join(pick(rng, &PATHS));
    chunk(id, &format!("file.{function}"), name, &arguments.replace("OTHER", other.to_str().unwrap()))
}

#[test]
fn states_with_a_folder_each_are_predicted_and_then_rest() {
    let minion = &minion();
    let mut changes = 0;
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let top = tempfile::tempdir().unwrap();
        let in_own_folder = |id: usize| {
            let folder = top.path().join(id.to_string());
            scatter(rng, &folder);
            random_state(rng, &folder, id)
        };
        let chunks: Vec<Chunk> = (0..20).map(in_own_folder).collect();
        let trial = Trial { seed, minion, chunks: &chunks, snapshot: &|| snapshot(top.path()) };
        for preview in trial.preview_and_apply() {
            // With no other state in play, only a failure needs a warning.
            if Fate::predicted(&preview) != Fate::Fails {
                assert_eq!(preview.warnings, [""; 0], "seed {seed}: {preview:#?}");
            }
            changes += usize::from(Fate::predicted(&preview) == Fate::Changes);
        }
        trial.check_at_rest();
    }
    assert!(changes > 100, "only {changes} states changed anything");
}

#[test]
fn states_that_build_on_and_undo_each_other_are_predicted() {
    let minion = &minion();
    // With the last seed, a file is touched before and after it is rewritten.
    for seed in (0..150).chain([1198]) {
        let rng = &mut Rng::with_seed(seed);
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("shared");
        scatter(rng, &folder);
        let chunks: Vec<Chunk> = (0..10).map(|id| random_state(rng, &folder, id)).collect();
        Trial { seed, minion, chunks: &chunks, snapshot: &|| snapshot(top.path()) }.preview_and_apply();
    }
}
