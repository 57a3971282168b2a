//! The subjects that file states name, and the changes that they record.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use natron_host::fs::HashAlgorithm;
use natron_model::{ResourceState, StateResult, Undo, Verdict};
use natron_value::Value;

use super::minion;
use crate::file::path_id;
use crate::support::fixtures::{attribute, change_of};
use crate::testing::{chunk, run};

fn apply(function: &str, path: &Path, arguments: &str) -> StateResult {
    run(&minion(), &[chunk(0, function, path, arguments)], false).remove(0)
}

#[test]
fn new_content_is_recorded_without_giving_it_away() {
    let top = tempfile::tempdir().unwrap();
    let path = top.path().join("folder/secret");
    let created = apply("file.managed", &path, "contents: hunter2, mode: 600, makedirs: true");
    assert_eq!(attribute(&change_of(&created, &path_id(top.path().join("folder"))).after, "type"), "directory".into());
    assert_eq!(change_of(&created, &path_id(&path)).before, ResourceState::Absent);

    let replaced = apply("file.managed", &path, "contents: hunter3, mode: 640");
    let change = change_of(&replaced, &path_id(&path));
    assert_eq!(change.undo, Undo::Exact);
    assert_eq!(attribute(&change.before, "mode"), "0600".into());
    assert_eq!(attribute(&change.after, "mode"), "0640".into());
    assert_ne!(attribute(&change.before, "content"), attribute(&change.after, "content"));

    let record = format!("{:?}", replaced.applied);
    let checksum = HashAlgorithm::Sha256.digest(&b"hunter3\n"[..]).unwrap().hex;
    assert!(!record.contains("hunter") && !record.contains(&checksum[..8]), "{record}");
}

#[test]
fn a_write_through_a_link_is_recorded_for_its_target() {
    let top = tempfile::tempdir().unwrap();
    let link = top.path().join("link");
    symlink("target", &link).unwrap();
    let result = apply("file.managed", &link, "contents: x");
    assert_eq!(result.subjects, [path_id(&link)]);
    assert_eq!(result.applied.len(), 1);
    assert_eq!(change_of(&result, &path_id(top.path().join("target"))).before, ResourceState::Absent);
}

#[test]
fn a_folder_that_is_copied_or_removed_is_one_change() {
    let top = tempfile::tempdir().unwrap();
    let original = top.path().join("original");
    let copy = top.path().join("copy");
    apply("file.recurse", &original, "source: 'salt://kit'");

    let copied = apply("file.copy", &copy, &format!("source: {}", original.display()));
    let removed = apply("file.absent", &copy, "");
    assert_eq!([copied.applied.len(), removed.applied.len()], [1, 1]);
    assert_eq!(copied.applied[0].after, removed.applied[0].before);
    assert_eq!(attribute(&removed.applied[0].before, "entries"), Value::from(3));
    assert_eq!(attribute(&removed.applied[0].before, "size"), Value::from(13));
    assert_eq!(removed.applied[0].after, ResourceState::Absent);
}

#[test]
fn recurse_names_each_path_also_when_nothing_changes() {
    let top = tempfile::tempdir().unwrap();
    apply("file.recurse", top.path(), "source: 'salt://kit'");
    let result = apply("file.recurse", top.path(), "source: 'salt://kit'");
    assert!(result.applied.is_empty());
    assert_eq!(result.subjects, ["", "b", "a", "b/a"].map(|relative| path_id(top.path().join(relative))));
}

#[test]
fn recurse_removes_nothing_before_the_earlier_files_are_written() {
    let top = tempfile::tempdir().unwrap();
    fs::create_dir_all(top.path().join("b/a/in-the-way")).unwrap();
    let result = apply("file.recurse", top.path(), "source: 'salt://kit', clean: true");
    assert_eq!(result.applied[0].resource, path_id(top.path().join("a")));
    assert!(top.path().join("b/a").is_file());
}

#[test]
fn content_that_a_check_refuses_leaves_no_change() {
    let top = tempfile::tempdir().unwrap();
    let path = top.path().join("file");
    fs::write(&path, "old").unwrap();
    let result = apply("file.managed", &path, "contents: new, check_cmd: 'false'");
    assert_eq!(result.verdict, Verdict::Failed);
    assert!(result.applied.is_empty());
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
}
