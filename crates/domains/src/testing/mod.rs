//! What every domain's seeded test checks: a preview foretells the run, a second run changes nothing, and an undo
//! leaves the host as it was.
//!
//! A test draws random states with [`chunk`], and hands them to a [`Trial`]. One whose states change a system runs
//! inside `natron_testhost::on_test_host`.

mod minion;
mod undo;
mod web_server;

use std::fmt::Debug;

use fastrand::Rng;
use natron_engine::{RunOptions, Runner};
use natron_host::Host;
use natron_model::{Change, Chunk, LowState, ResourceState, StateResult, Undo, Verdict};
use natron_value::{Map, Value, yaml};

pub use self::minion::TestMinion;
pub use self::undo::Undoable;
pub use self::web_server::WebServer;

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// `arguments` is a YAML mapping without its braces.
pub fn chunk(id: usize, function: &str, name: impl Into<Value>, arguments: &str) -> Chunk {
    let (module, function) = function.split_once('.').unwrap();
    let arguments = yaml::load(&format!("{{{arguments}}}")).unwrap();
    Chunk {
        id: id.to_string(),
        environment: "base".into(),
        module: module.into(),
        function: function.into(),
        name: name.into(),
        args: arguments.as_map().unwrap().clone(),
        ..Chunk::default()
    }
}

/// Runs a shell script that must succeed, and gives its output.
pub fn sh(script: &str) -> String {
    let output = std::process::Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The one change that a state has recorded for a resource of this kind.
#[track_caller]
pub fn change_of<'a>(result: &'a StateResult, kind: &str) -> &'a Change {
    let changes: Vec<_> = result.applied.iter().filter(|change| change.resource.kind == kind).collect();
    assert_eq!(changes.len(), 1, "changes to a {kind} in {result:#?}");
    changes[0]
}

/// An attribute of a resource that exists, as text. `path` has `:` between its levels.
#[track_caller]
pub fn attribute(state: &ResourceState, path: &str) -> String {
    let ResourceState::Present(attributes) = state else { panic!("the resource is {state:?}") };
    attributes.lookup(path, ":").unwrap_or_else(|| panic!("{attributes:?} has no {path}")).to_string()
}

/// Checks that a secret stands neither in the subjects nor in the recorded changes of a run.
#[track_caller]
pub fn check_not_recorded(results: &[StateResult], secret: &str) {
    for result in results {
        let record = format!("{:?} {:?}", result.subjects, result.applied);
        assert!(!record.contains(secret), "the record has a secret: {record}");
    }
}

/// Each change that a state has recorded: its resource as text, and the attributes before and after.
/// `None` stands for a resource that is absent.
pub fn summaries(result: &StateResult) -> Vec<(String, Option<Map>, Option<Map>)> {
    let attributes = |state: &ResourceState| match state {
        ResourceState::Present(attributes) => Some(attributes.clone()),
        ResourceState::Absent => None,
        ResourceState::Unknown => panic!("a resource could not be read: {result:#?}"),
    };
    let changes = result.applied.iter();
    changes.map(|change| (change.resource.to_string(), attributes(&change.before), attributes(&change.after))).collect()
}

/// A minion with the grains that choose a package manager. `os_family` is `Debian`, `RedHat` or `Suse`.
pub fn minion_of(os_family: &str) -> TestMinion {
    let mut minion = TestMinion::default();
    minion.facts.grains.insert("os_family", os_family);
    minion
}

/// What becomes of a state in a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Changes,
    Rests,
    Fails,
}

impl Fate {
    /// What a preview says will happen. Where it keeps a wrong result of Salt's, its warning has the last word.
    pub fn predicted(preview: &StateResult) -> Fate {
        let warns = |words: &str| preview.warnings.iter().any(|warning| warning.starts_with(words));
        match preview.verdict {
            _ if warns("A real run will fail") => Fate::Fails,
            _ if warns("A real run will make changes") => Fate::Changes,
            _ if warns("A real run will change nothing") => Fate::Rests,
            Verdict::Failed => Fate::Fails,
            Verdict::Pending => Fate::Changes,
            Verdict::Succeeded if preview.changes.is_empty() => Fate::Rests,
            Verdict::Succeeded => Fate::Changes,
        }
    }

    pub fn actual(result: &StateResult) -> Fate {
        match result.verdict {
            Verdict::Failed => Fate::Fails,
            _ if result.changes.is_empty() && result.applied.is_empty() => Fate::Rests,
            _ => Fate::Changes,
        }
    }
}

pub fn run(minion: &TestMinion, chunks: &[Chunk], test: bool) -> Vec<StateResult> {
    run_with(minion, chunks, &RunOptions { test, ..RunOptions::default() })
}

fn run_with(minion: &TestMinion, chunks: &[Chunk], options: &RunOptions) -> Vec<StateResult> {
    let low = LowState { chunks: chunks.to_vec(), ..LowState::default() };
    let host = Host::new().with_umask(0o022);
    let report = Runner { library: crate::library(), host: &host, executor: minion, options }.run(&low);
    report.results.into_iter().map(|(_, result)| result).collect()
}

/// One seed's states.
pub struct Trial<'a, S> {
    pub seed: u64,
    pub minion: &'a TestMinion,
    pub chunks: &'a [Chunk],
    /// Reads all that the states could change, without the domain's own code. An undo is judged by its `Debug` text.
    pub snapshot: &'a dyn Fn() -> S,
}

impl<S: PartialEq + Debug> Trial<'_, S> {
    /// Checks that a dry run changes nothing and foretells the real one, which it then makes, and that the real one
    /// has a record of its changes and can be undone and redone. Gives the dry run's results.
    pub fn preview_and_apply(&self) -> Vec<StateResult> {
        let seed = self.seed;
        let before = (self.snapshot)();
        let previews = run(self.minion, self.chunks, true);
        assert_eq!((self.snapshot)(), before, "seed {seed}: the dry run changed something");
        let undo = Undoable::new(self.minion);
        let results = undo.apply(self.chunks);
        for (index, (preview, result)) in previews.iter().zip(&results).enumerate() {
            let states: Vec<_> = self.chunks[..=index].iter().map(|chunk| (chunk.tag(), &chunk.args)).collect();
            let context = format!("seed {seed}: {states:?}\n{preview:?}\n{result:?}");
            assert_eq!(Fate::predicted(preview), Fate::actual(result), "{context}");
            assert!(preview.applied.is_empty(), "a preview has changes: {context}");
            if result.verdict != Verdict::Failed {
                check_record(result, &context);
            }
        }
        let has_record = results.iter().any(|result| !result.applied.is_empty());
        assert!(has_record || (self.snapshot)() == before, "seed {seed}: a change went unrecorded: {results:#?}");
        self.check_undo(&undo, &results, &before);
        previews
    }

    /// It leaves the host as the run left it. A run that says that it cannot be undone exactly is not tried.
    fn check_undo(&self, undo: &Undoable, results: &[StateResult], before: &S) {
        let changes: Vec<_> = results.iter().flat_map(StateResult::host_changes).collect();
        if changes.is_empty() || changes.iter().any(|change| change.undo != Undo::Exact) {
            return;
        }
        let after = (self.snapshot)();
        let states: Vec<_> = self.chunks.iter().map(|chunk| (chunk.tag(), &chunk.args)).collect();
        for (step, wanted) in [("undo", before), ("redo", &after)] {
            let undone = undo.take_back_last();
            let failures: Vec<_> = undone.iter().filter(|result| result.verdict == Verdict::Failed).collect();
            assert!(failures.is_empty(), "seed {}: the {step} of {states:?} gave {failures:#?}", self.seed);
            let [found, wanted] = [&(self.snapshot)(), wanted].map(|snapshot| format!("{snapshot:#?}"));
            let first_difference = wanted.lines().zip(found.lines()).find(|(wanted, found)| wanted != found);
            assert!(found == wanted, "seed {}: after the {step}: {first_difference:?}\n{states:?}", self.seed);
        }
    }

    /// Checks that another run changes nothing. It holds for states that do not contradict each other.
    pub fn check_at_rest(&self) {
        let seed = self.seed;
        let before = (self.snapshot)();
        for result in run(self.minion, self.chunks, false) {
            let is_at_rest =
                result.applied.is_empty() && (result.changes.is_empty() || result.verdict == Verdict::Failed);
            assert!(is_at_rest, "seed {seed}: the second run gave {result:#?}");
        }
        assert_eq!((self.snapshot)(), before, "seed {seed}: the second run changed something");
    }
}

fn check_record(result: &StateResult, context: &str) {
    assert!(!result.subjects.is_empty(), "the state names no subject: {context}");
    assert!(result.changes.is_empty() || !result.applied.is_empty(), "a change has no record: {context}");
    for change in &result.applied {
        let is_known = change.before != ResourceState::Unknown && change.after != ResourceState::Unknown;
        assert!(is_known, "{} could not be read: {context}", change.resource);
    }
}
