//! Random `archive.extracted` states among file states, in a temporary folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use fastrand::Rng;
use natron_host::fs::HashAlgorithm;
use natron_host::{Command, Host};
use natron_model::{Chunk, ResourceState, Undo};
use natron_value::Value;
use tempfile::TempDir;

use crate::file::path_id;
use crate::support::fixtures::{attribute, change_of, snapshot};
use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

/// Each is a function, a path below the test's folder, and arguments. `ONE` and `TWO` stand for the archives, and `SUM`
/// for the digest of the first.
const STATES: [(&str, &str, &str); 15] = [
    ("archive.extracted", "out", "source: ONE"),
    ("archive.extracted", "out", "source: ONE, force: true"),
    ("archive.extracted", "out", "source: ONE, clean: true, source_hash: SUM"),
    ("archive.extracted", "out", "source: TWO, source_hash: SUM"),
    ("archive.extracted", "out", "source: TWO"),
    ("archive.extracted", "out", "source: TWO, force: true"),
    ("archive.extracted", "out", "source: TWO, clean_parent: true"),
    ("archive.extracted", "out/kit/deep", "source: ONE"),
    ("file.absent", "out", ""),
    ("file.absent", "out/kit/a", ""),
    ("file.directory", "out/kit/a", "makedirs: true, force: true"),
    ("file.exists", "out/kit/link", ""),
    ("file.symlink", "out/kit/link", "target: a"),
    ("file.managed", "out/kit/b", "replace: false, makedirs: true"),
    ("file.missing", "out/kit/folder/c", ""),
];

/// Two archives that hold the folder `kit`. Its `b` is a file in the first, and a folder in the second.
struct Archives {
    folder: TempDir,
    first_digest: String,
}

impl Archives {
    fn new() -> Archives {
        let folder = tempfile::tempdir().unwrap();
        for file in ["one/kit/a", "one/kit/b", "one/kit/folder/c", "two/kit/a", "two/kit/b/c"] {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, file).unwrap();
        }
        symlink("a", folder.path().join("one/kit/link")).unwrap();
        let host = Host::new();
        for name in ["one", "two"] {
            let pack = Command::new("tar").args(["-cf", &format!("{name}.tar"), "-C", name, "kit"]).cwd(folder.path());
            host.run(&pack).unwrap().checked().unwrap();
        }
        let first_digest = host.checksum(folder.path().join("one.tar"), HashAlgorithm::Sha256).unwrap().hex;
        Archives { folder, first_digest }
    }

    fn state(&self, id: usize, function: &str, path: &Path, arguments: &str) -> Chunk {
        let folder = self.folder.path().display();
        let arguments = arguments
            .replace("SUM", &format!("sha256={}", self.first_digest))
            .replace(" ONE", &format!(" {folder}/one.tar"))
            .replace(" TWO", &format!(" {folder}/two.tar"));
        chunk(id, function, path, &arguments)
    }
}

fn minion_with_cache(cache: &Path) -> TestMinion {
    let mut minion = TestMinion::default();
    minion.facts.opts.insert("cachedir", cache);
    minion
}

#[test]
fn random_states_are_predicted_and_then_rest() {
    let archives = Archives::new();
    let mut extractions = 0;
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let top = tempfile::tempdir().unwrap();
        let minion = &minion_with_cache(&top.path().join("cache"));
        let snapshot = &|| snapshot(top.path());
        // The second round starts from what the first one left.
        for _ in 0..2 {
            let random_state = |id| {
                let (function, path, arguments) = pick(rng, &STATES);
                archives.state(id, function, &top.path().join(path), arguments)
            };
            let chunks: Vec<Chunk> = (0..5).map(random_state).collect();
            let previews = Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            let of_archives = previews.iter().zip(&chunks).filter(|(_, chunk)| chunk.module == "archive");
            extractions += of_archives.filter(|(preview, _)| Fate::predicted(preview) == Fate::Changes).count();
            Trial { seed, minion, chunks: &chunks[4..], snapshot }.check_at_rest();
        }
    }
    assert!(extractions > 100, "only {extractions} archives were unpacked");
}

#[test]
fn a_new_hash_unpacks_once() {
    let archives = Archives::new();
    let top = tempfile::tempdir().unwrap();
    let minion = &minion_with_cache(&top.path().join("cache"));
    fs::create_dir_all(top.path().join("cache/archives")).unwrap();
    let source = top.path().join("kit.tar");
    for version in ["one.tar", "two.tar"] {
        fs::copy(archives.folder.path().join(version), &source).unwrap();
        let digest = Host::new().checksum(&source, HashAlgorithm::Sha256).unwrap().hex;
        let arguments = format!(
            "source: {}, source_hash: sha256={digest}, source_hash_update: true, force: true",
            source.display()
        );
        let chunks = [0, 1].map(|id| chunk(id, "archive.extracted", top.path().join("out"), &arguments));
        let trial = Trial { seed: 0, minion, chunks: &chunks, snapshot: &|| snapshot(top.path()) };
        let fates: Vec<Fate> = trial.preview_and_apply().iter().map(Fate::predicted).collect();
        assert_eq!(fates, [Fate::Changes, Fate::Rests]);
        trial.check_at_rest();
    }
}

#[test]
fn a_new_folder_is_one_change_and_a_replaced_file_another() {
    let archives = Archives::new();
    let top = tempfile::tempdir().unwrap();
    let states = [
        archives.state(0, "archive.extracted", top.path(), "source: ONE"),
        archives.state(1, "archive.extracted", top.path(), "source: TWO, force: true"),
    ];
    let results = run(&TestMinion::default(), &states, false);

    assert_eq!(results[0].subjects, [path_id(top.path())]);
    assert_eq!(results[0].applied.len(), 1);
    let unpacked = change_of(&results[0], &path_id(top.path().join("kit")));
    assert_eq!(unpacked.before, ResourceState::Absent);
    assert_eq!(attribute(&unpacked.after, "entries"), Value::from(5));
    assert_eq!(unpacked.undo, Undo::Exact);

    let replaced = change_of(&results[1], &path_id(top.path().join("kit/a")));
    assert_ne!(attribute(&replaced.before, "content"), attribute(&replaced.after, "content"));
    let removed = &results[1].applied[0];
    assert_eq!(removed.resource, path_id(top.path().join("kit/b")));
    assert_eq!(removed.after, ResourceState::Absent);
}
