//! Random git states, with real git in a temporary folder.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use natron_host::{Command, Host};
use natron_model::{Chunk, ResourceId, ResourceState, Undo};
use tempfile::TempDir;

use crate::support::fixtures::{attribute, change_of, snapshot};
use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

/// A function, a name and arguments. `ORIGIN` stands for the remote repository, and `WORK` for the target.
type GitState = (&'static str, &'static str, &'static str);

/// A dry run fetches nothing, so it cannot tell whether a move is a fast-forward. These states allow any move.
const CHECKOUT_STATES: [GitState; 7] = [
    ("git.latest", "ORIGIN", "target: WORK, force_reset: true"),
    ("git.latest", "ORIGIN", "target: WORK, rev: v1, force_reset: true"),
    ("git.latest", "ORIGIN", "target: WORK, rev: topic, force_reset: true, force_clone: true"),
    ("git.latest", "ORIGIN", "target: WORK, rev: main, force_reset: true, submodules: true"),
    ("git.latest", "ORIGIN", "target: WORK, rev: unknown"),
    ("git.present", "WORK", "bare: false"),
    ("file.absent", "WORK", ""),
];

/// A dry run of `git.cloned` does not ask the remote, so these states name their branches.
const CLONE_STATES: [GitState; 4] = [
    ("git.cloned", "ORIGIN", "target: WORK, branch: main"),
    ("git.cloned", "ORIGIN", "target: WORK, branch: topic"),
    ("git.latest", "ORIGIN", "target: WORK, rev: unknown"),
    ("file.absent", "WORK", ""),
];

const CONFIG_STATES: [GitState; 9] = [
    ("git.config_set", "kit.Size", "repo: WORK, value: small"),
    ("git.config_set", "kit.size", "repo: WORK, multivar: [small, large]"),
    ("git.config_set", "kit.Part.name", "repo: WORK, value: small"),
    ("git.config_unset", "kit.size", "repo: WORK"),
    ("git.config_unset", "kit.size", "repo: WORK, value_regex: large"),
    ("git.config_unset", "kit.*", "repo: WORK, all: true"),
    ("git.present", "WORK", "bare: false"),
    ("git.present", "WORK", "bare: false, force: true"),
    ("file.absent", "WORK", ""),
];

fn git(folder: &Path, args: &[&str]) -> String {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    let output = Host::new().run(&Command::new("git").args(identity).args(args).cwd(folder)).unwrap();
    output.checked().unwrap().trim().to_owned()
}

fn commit(folder: &Path, text: &str) {
    fs::write(folder.join("file"), text).unwrap();
    git(folder, &["add", "file"]);
    git(folder, &["commit", "-m", text]);
}

/// A repository whose branches `main` and `topic` both go on from the tag `v1`.
fn origin() -> TempDir {
    let origin = tempfile::tempdir().unwrap();
    let folder = origin.path();
    git(folder, &["init", "--initial-branch=main"]);
    commit(folder, "first");
    git(folder, &["tag", "v1"]);
    git(folder, &["checkout", "-b", "topic"]);
    commit(folder, "aside");
    git(folder, &["checkout", "main"]);
    commit(folder, "second");
    origin
}

fn state(id: usize, (function, name, arguments): GitState, origin: &Path, work: &Path) -> Chunk {
    let path_for = |word| if word == "ORIGIN" { origin } else { work };
    let name = if matches!(name, "ORIGIN" | "WORK") { path_for(name).to_str().unwrap() } else { name };
    chunk(id, function, name, &arguments.replace("WORK", work.to_str().unwrap()))
}

fn check_random_states(states: &[GitState], seeds: u64) {
    let origin = origin();
    let minion = &TestMinion::default();
    let mut changes = 0;
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let top = tempfile::tempdir().unwrap();
        let work = top.path().join("work");
        let snapshot = &|| snapshot(top.path());
        // The second round starts from what the first one left.
        for _ in 0..2 {
            let chunks: Vec<Chunk> = (0..4).map(|id| state(id, pick(rng, states), origin.path(), &work)).collect();
            let previews = Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            changes += previews.iter().filter(|preview| Fate::predicted(preview) == Fate::Changes).count();
            Trial { seed, minion, chunks: &chunks[3..], snapshot }.check_at_rest();
        }
    }
    assert!(changes as u64 > 2 * seeds, "only {changes} states changed anything");
}

#[test]
#[ignore = "needs git"]
fn random_checkouts_are_predicted_and_then_rest() {
    check_random_states(&CHECKOUT_STATES, 12);
}

#[test]
#[ignore = "needs git"]
fn random_clones_are_predicted_and_then_rest() {
    check_random_states(&CLONE_STATES, 5);
}

#[test]
#[ignore = "needs git"]
fn random_settings_are_predicted_and_then_rest() {
    check_random_states(&CONFIG_STATES, 20);
}

#[test]
#[ignore = "needs git"]
fn an_update_records_both_commits_and_what_it_discards() {
    let origin = origin();
    let top = tempfile::tempdir().unwrap();
    let work = top.path().join("work");
    let latest = |arguments| {
        let chunks = [state(0, ("git.latest", "ORIGIN", arguments), origin.path(), &work)];
        run(&TestMinion::default(), &chunks, false).remove(0)
    };
    let repository = ResourceId::new("git_repository", work.to_string_lossy());

    let cloned = latest("target: WORK, rev: v1");
    assert_eq!(change_of(&cloned, &repository).before, ResourceState::Absent);

    let updated = latest("target: WORK");
    let change = change_of(&updated, &repository);
    assert_eq!(attribute(&change.before, "head"), git(origin.path(), &["rev-parse", "v1"]).into());
    assert_eq!(attribute(&change.after, "head"), git(origin.path(), &["rev-parse", "main"]).into());
    assert!(matches!(change.undo, Undo::BestEffort(_)));

    fs::write(work.join("file"), "local").unwrap();
    let reset = latest("target: WORK, force_reset: true");
    assert!(matches!(change_of(&reset, &repository).undo, Undo::Impossible(_)));
    assert_eq!(latest("target: WORK").subjects, [repository]);
}

#[test]
#[ignore = "needs git"]
fn credentials_stay_out_of_the_record() {
    let origin = origin();
    let top = tempfile::tempdir().unwrap();
    let work = top.path().join("work");
    let states = [
        ("git.cloned", "ORIGIN", "target: WORK"),
        ("git.config_set", "url.https://ann:hunter2@example.com/.insteadOf", "repo: WORK, value: hunter2"),
        ("git.config_set", "remote.origin.url", "repo: WORK, value: 'https://ann:hunter2@example.com/kit'"),
        ("git.latest", "ORIGIN", "target: WORK"),
    ];
    let chunks: Vec<Chunk> = (0..).zip(states).map(|(id, words)| state(id, words, origin.path(), &work)).collect();
    for result in run(&TestMinion::default(), &chunks, false) {
        assert!(!result.applied.is_empty(), "{result:#?}");
        let record = format!("{:?} {:?}", result.subjects, result.applied);
        assert!(!record.contains("hunter2"), "{record}");
    }
}

#[test]
#[ignore = "needs git"]
fn a_tag_that_is_filtered_out_is_no_reason_to_fetch() {
    for filter in ["fetch_tags: false", "refspec_tag: 'v*'"] {
        let origin = origin();
        let top = tempfile::tempdir().unwrap();
        let work = top.path().join("work");
        let minion = &TestMinion::default();
        let chunks = [chunk(0, "git.latest", origin.path(), &format!("target: {work:?}, {filter}"))];
        run(minion, &chunks, false);
        git(origin.path(), &["tag", "nightly"]);
        let preview = run(minion, &chunks, true).remove(0);
        assert!(preview.warnings.is_empty(), "{preview:?}");
        Trial { seed: 0, minion, chunks: &chunks, snapshot: &|| snapshot(top.path()) }.check_at_rest();
    }
}
