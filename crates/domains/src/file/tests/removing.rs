//! What the states that delete things leave alone.

use std::os::unix::fs::symlink;
use std::path::Path;

use natron_host::Host;
use natron_model::{StateResult, Verdict};

use super::minion;
use crate::testing::{chunk, run, sh};

fn apply(function: &str, path: &Path, arguments: &str) -> StateResult {
    run(&minion(), &[chunk(0, function, path, arguments)], false).remove(0)
}

/// Runs a script in a folder, and lists what is then below it.
fn listing(top: &Path, script: &str) -> String {
    sh(&format!("cd {}; {script}\nfind . -mindepth 1 -printf '%P\\n' | LC_ALL=C sort | xargs", top.display()))
        .trim()
        .to_owned()
}

#[test]
fn an_age_or_a_size_alone_is_a_limit() {
    let top = tempfile::tempdir().unwrap();
    listing(top.path(), "touch new; touch -d '9 days ago' old; echo content >large");
    apply("file.tidied", top.path(), "age: 7");
    assert_eq!(listing(top.path(), ""), "large new");
    apply("file.tidied", top.path(), "size: 4");
    assert_eq!(listing(top.path(), ""), "new");
}

#[test]
fn a_value_that_is_left_empty_does_not_widen_what_is_tidied() {
    let top = tempfile::tempdir().unwrap();
    listing(top.path(), "touch new old");
    for arguments in ["age: null", "size: null", "age: ''", "size: ''"] {
        assert_eq!(apply("file.tidied", top.path(), arguments).verdict, Verdict::Failed, "{arguments}");
    }
    assert_eq!(apply("file.tidied", top.path(), "matches: ''").verdict, Verdict::Succeeded);
    assert_eq!(listing(top.path(), ""), "new old");
    apply("file.tidied", top.path(), "matches: old, exclude: ''");
    assert_eq!(listing(top.path(), ""), "new");
}

#[test]
fn an_excluded_file_keeps_the_folders_above_it() {
    let top = tempfile::tempdir().unwrap();
    listing(top.path(), "mkdir -p a/b c; touch a/b/keep a/b/other c/other");
    apply("file.tidied", top.path(), "rmdirs: true, exclude: [keep]");
    assert_eq!(listing(top.path(), ""), "a a/b a/b/keep");
}

#[test]
fn no_link_is_followed_out_of_the_folder() {
    let top = tempfile::tempdir().unwrap();
    let before = listing(top.path(), "mkdir -p in out/empty; touch out/file; ln -s ../out in/link");
    let inside = top.path().join("in");
    let tidied = apply("file.tidied", &inside, "followlinks: true, rmdirs: true, rmlinks: false");
    assert!(tidied.warnings[0].contains("is not followed"), "{tidied:?}");
    assert_eq!(apply("file.pruned", &inside, "ignore_errors: true").verdict, Verdict::Succeeded);
    assert_eq!(listing(top.path(), ""), before);
}

#[test]
fn a_folder_that_has_become_a_link_is_not_entered() {
    let top = tempfile::tempdir().unwrap();
    listing(top.path(), "mkdir in out; touch out/file");
    symlink("../out", top.path().join("in/folder")).unwrap();
    assert!(Host::new().remove_below(&top.path().join("in"), Path::new("folder/file"), true).is_err());
    assert!(top.path().join("out/file").exists());
}

#[test]
fn a_dry_run_takes_what_it_has_made_for_new() {
    let top = tempfile::tempdir().unwrap();
    let chunks = [
        chunk(0, "file.managed", top.path().join("folder/file"), "makedirs: true, contents: new"),
        chunk(1, "file.tidied", top.path(), "age: 1, rmdirs: true, time_comparison: ctime"),
    ];
    let preview = run(&minion(), &chunks, true).remove(1);
    assert!(preview.changes.is_empty() && preview.warnings.is_empty(), "{preview:?}");
}

#[test]
fn a_file_is_not_replaced_with_a_link_to_itself() {
    let top = tempfile::tempdir().unwrap();
    listing(top.path(), "echo content >file; ln -s file link");
    let file = top.path().join("file");
    let arguments = format!("target: {:?}, force: true", top.path().join("link"));
    assert_eq!(apply("file.hardlink", &file, &arguments).verdict, Verdict::Failed);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "content\n");
}
