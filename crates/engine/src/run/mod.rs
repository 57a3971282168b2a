//! Walking a low state.
//!
//! Chunks take their turns in the compiler's order. A turn asks `requisites` whether the chunk runs, and `call`
//! runs it. A `parallel` chunk takes its turn on a thread, where it waits for its requisites like any other.

mod aggregate;
mod call;
mod check;
mod guards;
mod keywords;
mod listen;
mod owed;
mod parallel;
mod prereq;
mod report;
mod requisites;
mod retry;
mod slots;
mod tree;
mod variables;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use natron_host::Host;
use natron_model::{Call, CallResult, Chunk, ChunkIndex, LowState, Minion, StateResult, Verdict, glob};
use natron_value::{Map, Value, map};

use self::aggregate::Aggregation;
use self::call::{Attempt, EntryPoint, Mode};
pub use self::check::{Problem, Severity};
use self::keywords::flag;
pub use self::owed::OwedReactions;
use self::owed::{Debts, Moment};
use self::report::{Clock, Finished};
pub use self::report::{Report, Trace, is_hidden};
use self::requisites::{Decision, Results};
pub use self::tree::{TreeCall, TreeStates};
use crate::api::{RunState, Scratch, Simulation};
use crate::{Library, Outcome, Recorder};

/// The minion that a run belongs to, or the master that stands in for one.
pub trait Executor: Minion {
    /// Calls an execution function so that the `runas` and `umask` of `host` apply to the commands that it starts.
    fn call_on(&self, host: &Host, call: &Call) -> CallResult;
}

type OnStart = Box<dyn Fn(&Chunk, usize) + Send + Sync>;

#[derive(Default)]
pub struct RunOptions {
    /// Previews every state and changes nothing.
    pub test: bool,
    /// Stops at the first failure.
    pub failhard: bool,
    /// Fails a state for an unknown argument that would only give a warning.
    pub strict_arguments: bool,
    /// `state_aggregate`: `true`, or a list of modules.
    pub aggregate: Value,
    /// Told of each chunk, and of how many came before it, as its turn comes.
    pub on_start: Option<OnStart>,
    pub tree_states: Option<Box<dyn TreeStates>>,
    /// Saves what the actions change, for undo.
    pub recorder: Option<Arc<dyn Recorder>>,
    pub owed_reactions: Option<Box<dyn OwedReactions>>,
    /// Says of each chunk whether it is to run. To those that do, the others have succeeded and changed nothing.
    pub only: Option<Vec<bool>>,
}

/// Gives the result of a chunk that the minion's settings keep from running.
type Bar<'a> = &'a (dyn Fn(&Chunk) -> Option<Outcome> + Sync);

/// What a run takes place with.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub library: &'a Library,
    pub host: &'a Host,
    pub executor: &'a dyn Executor,
    pub options: &'a RunOptions,
}

impl Runner<'_> {
    /// Runs a low state to its end, or to a failure under `failhard`.
    pub fn run(self, low: &LowState) -> Report {
        self.run_barring(low, &|_| None)
    }

    /// Like [`Runner::run`], and asks `bar` before each call of a state function.
    pub fn run_barring(self, low: &LowState, bar: Bar) -> Report {
        let engine = Engine::new(self, low, bar);
        engine.take_turns();
        let listeners = engine.run_listeners();
        let finished = engine.results.into_finished().filter(|finished| !finished.is_left_out);
        Report::new(finished.chain(listeners))
    }
}

struct Engine<'a> {
    run: RunState<'a>,
    host: &'a Host,
    library: &'a Library,
    minion: &'a dyn Executor,
    options: &'a RunOptions,
    bar: Bar<'a>,
    /// The minion's configuration.
    settings: Map,
    /// The patterns of the functions that `state.disable` has turned off.
    disabled: Vec<String>,
    /// Kept in a dry run only.
    simulation: Option<Simulation>,
    results: Results,
    /// The previews of the targets of `prereq`.
    predictions: Results,
    debts: Debts,
    aggregation: Aggregation,
    chunks_by_id: OnceLock<HashMap<String, Vec<ChunkIndex>>>,
    started: AtomicUsize,
    next_run_number: AtomicUsize,
    halted: AtomicBool,
}

impl<'a> Engine<'a> {
    fn new(runner: Runner<'a>, low: &'a LowState, bar: Bar<'a>) -> Engine<'a> {
        let Runner { library, host, executor: minion, options } = runner;
        let disabled = minion.grains().get("state_runs_disabled").cloned().unwrap_or_default();
        let owed = options.owed_reactions.as_deref().map(|book| owed::inherited(book, library, low));
        let changed = vec![false; low.chunks.len()].into();
        Engine {
            run: RunState { low, scratch: Scratch::default(), changed, owed: owed.unwrap_or_default().into() },
            debts: Debts::default(),
            aggregation: Aggregation::default(),
            host,
            minion,
            options,
            library,
            bar,
            settings: minion.opts(),
            disabled: disabled.one_or_many().iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            simulation: options.test.then(Simulation::default),
            results: Results::new(low),
            predictions: Results::new(low),
            chunks_by_id: OnceLock::new(),
            started: AtomicUsize::new(0),
            next_run_number: AtomicUsize::new(0),
            halted: AtomicBool::new(false),
        }
    }

    fn take_turns(&self) {
        let workers = parallel::Workers::new(self.settings.get("state_max_parallel"));
        std::thread::scope(|scope| {
            for (turn, chunk) in self.run.low.chunks.iter().enumerate() {
                // A target of `prereq` is finished early if its preview shows that it will not run.
                if self.results.get(turn).is_some() {
                    continue;
                }
                if self.is_left_out(turn) {
                    self.results.set(turn, Finished::left_out(chunk));
                    continue;
                }
                self.predict_prereq_targets(turn);
                if self.is_halted() {
                    break;
                }
                self.announce(chunk);
                if flag(chunk, "parallel") == Some(true) && !self.options.test {
                    let number = self.take_run_number(1);
                    workers.start(scope, move || self.take_turn(turn, Some(number)));
                } else {
                    self.take_turn(turn, None);
                }
            }
        });
    }

    /// Decides on a chunk, runs it and records its result.
    fn take_turn(&self, turn: ChunkIndex, run_number: Option<usize>) {
        let chunk = &self.run.low.chunks[turn];
        let decision = self.decide(chunk, turn, Mode::Run);
        let clock = Clock::start();
        let owes_reaction = self.observer(chunk, self.host).owes_reaction();
        let attempt = match decision {
            _ if self.host.is_stopped() => Attempt::not_run(Outcome::failed("The run was cancelled before this state")),
            Decision::Run if owes_reaction => self.call_and_react(chunk, turn),
            Decision::Run => self.call(chunk, turn, EntryPoint::Function, Mode::Run),
            Decision::RunAndReact => self.call_and_react(chunk, turn),
            // A target whose own preview failed has blocked its `prereq`, and the preview holds the real reason.
            Decision::Skip(outcome) => match self.predictions.get(turn) {
                Some(preview) if preview.failed() => Attempt::not_run(Outcome::failed(&preview.result.comment)),
                _ => Attempt::not_run(outcome),
            },
        };
        let mut finished = self.finish(chunk, attempt, &clock, run_number);
        if finished.result.verdict == Verdict::Succeeded {
            self.pay_reaction(turn, Moment::OwnTurn);
        }
        // Only a parallel state has its number before it runs.
        if run_number.is_some() && finished.ran {
            finished.result.extra.insert("__parallel__", true);
        }
        self.record(turn, finished);
    }

    /// Runs a chunk whose watched states have changed. Its `mod_watch` follows unless it changed something itself.
    fn call_and_react(&self, chunk: &Chunk, turn: ChunkIndex) -> Attempt {
        let first = self.call(chunk, turn, EntryPoint::Function, Mode::Run);
        if !first.outcome.changes.is_empty() || first.guarded || first.refused || self.host.is_stopped() {
            return first;
        }
        let mut reaction = self.call(chunk, turn, EntryPoint::Watcher, Mode::Run);
        reaction.calls += first.calls;
        reaction.effects.follow(first.effects);
        let warnings = &mut reaction.outcome.warnings;
        let lost: Vec<_> = first.outcome.warnings.into_iter().filter(|warning| !warnings.contains(warning)).collect();
        warnings.extend(lost);
        if first.outcome.verdict == Verdict::Failed && reaction.outcome.verdict != Verdict::Failed {
            warnings.push(format!("The state failed before it reacted to its watch: {}", first.outcome.comment));
        }
        reaction
    }

    /// Numbers a result, and does what the chunk's keywords ask for once it has one.
    fn finish(&self, chunk: &Chunk, attempt: Attempt, clock: &Clock, run_number: Option<usize>) -> Finished {
        let run_number = run_number.unwrap_or_else(|| self.take_run_number(attempt.calls));
        let mut finished = Finished::new(chunk, attempt, clock, run_number);
        if let Some(recorder) = &self.options.recorder
            && finished.result.is_clean()
            && !finished.result.applied.is_empty()
        {
            recorder.dismiss(chunk);
        }
        // Later states would go on with what was to be replaced, so this is a failure.
        if let Err(error) = contain(|| self.reload(chunk, &finished)) {
            finished.result.verdict = Verdict::Failed;
            finished.result.comment += &format!("\n{error}");
        }
        if let Err(error) = contain(|| self.fire_event(chunk, &finished)) {
            finished.result.warnings.push(error.to_string());
        }
        if finished.failed() && !self.options.test && flag(chunk, "failhard").unwrap_or(self.options.failhard) {
            self.halted.store(true, Ordering::SeqCst);
        }
        finished
    }

    fn reload(&self, chunk: &Chunk, finished: &Finished) -> CallResult<()> {
        let asks_for = |keyword| finished.ran && flag(chunk, keyword) == Some(true);
        if asks_for("reload_grains") {
            let reloaded = self.minion.call(&Call::new("saltutil.refresh_grains"));
            reloaded.or_else(|error| crate::fail(format!("'reload_grains' failed: {error}")))?;
        }
        if asks_for("reload_pillar") {
            let reloaded = self.minion.reload_pillar().and_then(|()| self.minion.pillar());
            reloaded.or_else(|error| crate::fail(format!("'reload_pillar' failed: {error}")))?;
        }
        if let Some(states) = &self.options.tree_states
            && self.calls_for_reload(chunk, !finished.result.changes.is_empty())
        {
            states.reload();
        }
        Ok(())
    }

    fn fire_event(&self, chunk: &Chunk, finished: &Finished) -> CallResult<()> {
        let has_master = !self.settings.get("local").is_some_and(Value::is_truthy)
            && self.settings.get_str("file_client") != Some("local");
        if let Some(event) = chunk.args.get("fire_event").filter(|event| has_master && event.is_truthy()) {
            let result = finished.clone().into_public();
            let subject = event.as_str().map_or_else(|| result.name.to_string(), str::to_owned);
            let parts = [Some("salt/state_result"), self.settings.get_str("jid"), self.settings.get_str("id")];
            let tag = parts.into_iter().flatten().chain([subject.as_str()]).collect::<Vec<_>>().join("/");
            self.minion.call(&Call::new("event.send").arg(tag).arg(map! { "ret" => result }))?;
        }
        Ok(())
    }

    fn record(&self, index: ChunkIndex, mut finished: Finished) {
        finished.was_aggregated = self.was_changed_by_leader(index, &finished.result.subjects);
        let has_changed = self.sets_off_reactions(&finished);
        self.run.changed.lock()[index] = has_changed;
        // A state that fails half-way may report none of what it has changed.
        if has_changed || (finished.failed() && !finished.result.applied.is_empty()) {
            self.incur_reactions(index);
        } else {
            self.withdraw_reactions(index);
        }
        finished.trace.chunk = Some(index);
        self.results.set(index, finished);
    }

    fn is_left_out(&self, index: ChunkIndex) -> bool {
        self.options.only.as_ref().is_some_and(|only| only.get(index) != Some(&true))
    }

    fn sets_off_reactions(&self, finished: &Finished) -> bool {
        finished.was_aggregated || (self.has_changed(&finished.result) && !finished.is_cosmetic)
    }

    /// In a real run, the changes that a chunk with its own `test: True` previews must set nothing off.
    fn has_changed(&self, result: &StateResult) -> bool {
        !result.changes.is_empty() && (self.options.test || result.verdict != Verdict::Pending)
    }

    fn announce(&self, chunk: &Chunk) {
        let earlier = self.started.fetch_add(1, Ordering::SeqCst);
        if let Some(on_start) = &self.options.on_start {
            on_start(chunk, earlier);
        }
    }

    /// Salt gives a number to every call, retries and `mod_watch` included, and a result keeps the last.
    fn take_run_number(&self, calls: usize) -> usize {
        let calls = calls.max(1);
        self.next_run_number.fetch_add(calls, Ordering::SeqCst) + calls - 1
    }

    fn is_halted(&self) -> bool {
        self.halted.load(Ordering::SeqCst) || self.host.is_stopped()
    }

    fn disabled_by(&self, function: &str) -> Option<&str> {
        self.disabled.iter().map(String::as_str).find(|pattern| glob::matches(pattern, function))
    }
}

/// Turns a panic into an error, so that a bug in one state does not lose the results of all.
fn contain<T>(work: impl FnOnce() -> CallResult<T>) -> CallResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        crate::fail(format!("This state ran into a bug in Natron: {}", text.unwrap_or("no details")))
    })
}
