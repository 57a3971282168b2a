//! Random file states, previewed and applied in a temporary folder.

mod editing;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use natron_engine::RunOptions;
use natron_host::Host;
use natron_model::{
    Call, CallError, CallResult, Chunk, Files, Functions, LowState, MemoryFiles, Minion, StateResult, TextTemplate,
    Verdict,
};
use natron_value::{Map, Value, yaml};

/// A minion with a small tree, a hosts file and nothing else.
#[derive(Default)]
struct TreeOnly {
    hosts_file: PathBuf,
}

impl Functions for TreeOnly {
    fn has(&self, _: &str) -> bool {
        false
    }

    fn signature(&self, _: &str) -> Option<&'static natron_model::Signature> {
        None
    }

    fn nature(&self, _: &str) -> natron_model::Nature {
        natron_model::Nature::PLAIN.read_only()
    }

    fn call(&self, call: &Call) -> CallResult {
        match call.function.as_str() {
            "config.option" => Ok(Value::from(self.hosts_file.as_path()).into()),
            _ => Err(CallError::not_available(&call.function, [])),
        }
    }
}

impl natron_engine::Executor for TreeOnly {
    fn call_on(&self, _: &Host, call: &Call) -> CallResult {
        self.call(call)
    }
}

impl Minion for TreeOnly {
    fn grains(&self) -> Map {
        Map::new()
    }

    fn opts(&self) -> Map {
        Map::new()
    }

    fn pillar(&self) -> CallResult<Map> {
        Ok(Map::new())
    }

    fn files(&self) -> CallResult<Arc<dyn Files>> {
        Ok(Arc::new(MemoryFiles::new([("kit/a", "k=1\n"), ("kit/b/a", "k=2\nlast\n")])))
    }

    fn reload_custom_grains(&self) -> CallResult<()> {
        Ok(())
    }

    fn render(&self, template: TextTemplate) -> CallResult<String> {
        Ok(template.source)
    }
}

/// Each is a function and its arguments, in which `OTHER` stands for a second path.
const STATES: [(&str, &str); 26] = [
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
];
const PATHS: [&str; 6] = ["a", "b", "c", "a/a", "a/b", "b/a"];

fn pick<'t, T>(rng: &mut Rng, items: &'t [T]) -> &'t T {
    &items[rng.usize(..items.len())]
}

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
    let [name, other] = [(); 2].map(|()| folder.join(pick(rng, &PATHS)));
    let arguments = yaml::load(&format!("{{{}}}", arguments.replace("OTHER", other.to_str().unwrap()))).unwrap();
    Chunk {
        id: id.to_string(),
        environment: "base".into(),
        module: "file".into(),
        function: (*function).into(),
        name: name.into(),
        args: arguments.as_map().unwrap().clone(),
        ..Chunk::default()
    }
}

fn run(chunks: &[Chunk], test: bool) -> Vec<StateResult> {
    run_on(Arc::new(TreeOnly::default()), chunks, test)
}

fn run_on(minion: Arc<dyn natron_engine::Executor>, chunks: &[Chunk], test: bool) -> Vec<StateResult> {
    let low = LowState { chunks: chunks.to_vec(), ..LowState::default() };
    let report = natron_engine::Runner {
        library: crate::library(),
        host: &Host::new().with_umask(0o022),
        executor: &*minion,
        options: &RunOptions { test, ..RunOptions::default() },
    }
    .run(&low);
    report.results.into_iter().map(|(_, result)| result).collect()
}

/// Any change to a path gives it another inode or change time.
fn snapshot(folder: &Path) -> Vec<(PathBuf, u64, f64)> {
    let entries = Host::new().walk(folder, usize::MAX).unwrap().into_iter();
    entries.map(|entry| (entry.path, entry.stat.inode, entry.stat.ctime)).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Changes,
    Rests,
    Fails,
}

/// What a preview says will happen. Where it keeps a result of Salt's that is wrong, its warning has the last word.
fn predicted(result: &StateResult) -> Fate {
    let warns = |words: &str| result.warnings.iter().any(|warning| warning.starts_with(words));
    match result.verdict {
        _ if warns("A real run will fail") => Fate::Fails,
        _ if warns("A real run will make changes") => Fate::Changes,
        _ if warns("A real run will change nothing") => Fate::Rests,
        Verdict::Failed => Fate::Fails,
        Verdict::Pending => Fate::Changes,
        Verdict::Succeeded => Fate::Rests,
    }
}

fn actual(result: &StateResult) -> Fate {
    match result.verdict {
        Verdict::Failed => Fate::Fails,
        _ if result.changes.is_empty() => Fate::Rests,
        _ => Fate::Changes,
    }
}

/// Checks that a dry run changes nothing and foretells the real one, which it then makes. Gives the dry run's results.
fn preview_and_apply(seed: u64, chunks: &[Chunk], folder: &Path) -> Vec<StateResult> {
    let before = snapshot(folder);
    let previews = run(chunks, true);
    assert_eq!(snapshot(folder), before, "seed {seed}: the dry run changed something");
    for (index, (preview, result)) in previews.iter().zip(run(chunks, false)).enumerate() {
        let states: Vec<_> = chunks[..=index].iter().map(|chunk| (chunk.tag(), &chunk.args)).collect();
        assert_eq!(predicted(preview), actual(&result), "seed {seed}: {states:?}\n{preview:?}\n{result:?}");
    }
    previews
}

#[test]
fn states_with_a_folder_each_are_predicted_and_then_rest() {
    let mut changes = 0;
    for seed in 0..20 {
        let (rng, top) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let in_own_folder = |id: usize| {
            let folder = top.path().join(id.to_string());
            scatter(rng, &folder);
            random_state(rng, &folder, id)
        };
        let chunks: Vec<Chunk> = (0..20).map(in_own_folder).collect();
        for preview in preview_and_apply(seed, &chunks, top.path()) {
            // With no other state in play, only a failure needs a warning.
            if predicted(&preview) != Fate::Fails {
                assert_eq!(preview.warnings, [""; 0], "seed {seed}: {preview:#?}");
            }
            changes += usize::from(predicted(&preview) == Fate::Changes);
        }
        let after = snapshot(top.path());
        for result in run(&chunks, false) {
            assert!(result.changes.is_empty(), "seed {seed}: the second run gave {result:#?}");
        }
        assert_eq!(snapshot(top.path()), after, "seed {seed}: the second run changed something");
    }
    assert!(changes > 100, "only {changes} states changed anything");
}

#[test]
fn states_that_build_on_and_undo_each_other_are_predicted() {
    // With the last seed, a file is touched before and after it is rewritten.
    for seed in (0..150).chain([1198]) {
        let (rng, top) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let folder = top.path().join("shared");
        scatter(rng, &folder);
        let chunks: Vec<Chunk> = (0..10).map(|id| random_state(rng, &folder, id)).collect();
        preview_and_apply(seed, &chunks, top.path());
    }
}
