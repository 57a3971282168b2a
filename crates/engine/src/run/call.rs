//! Calling one chunk: its checks, guards and slots, its function's plan, `check_cmd` and `retry`.

use natron_host::{Host, View};
use natron_model::{CallError, CallResult, Change, Chunk, ChunkIndex, MinionView, ResourceId, Undo, Verdict};
use natron_value::Map;

use super::check::{self, Problem, Severity};
use super::guards::Guards;
use super::keywords::{self, flag};
use super::retry::Retry;
use super::slots::{self, SlotError};
use super::{Engine, contain};
use crate::api::StateFunction;
use crate::{Actor, Observer, Opaque, Outcome, Plan, Proposal, Simulator, Watch};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EntryPoint {
    Function,
    /// The module's `mod_watch`.
    Watcher,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// The chunk's own turn, in a real run or a dry one.
    Run,
    /// A preview for `prereq`, which leaves no trace.
    Predict,
}

pub(super) struct Attempt {
    pub outcome: Outcome,
    /// How often a function was called. Zero if the requisites kept the chunk from running.
    pub calls: usize,
    /// Whether `onlyif`, `unless` or `creates` skipped it.
    pub guarded: bool,
    /// Whether it failed for the way it is written, which neither a retry nor a `mod_watch` can mend.
    pub refused: bool,
    pub effects: Effects,
}

/// The typed side of a state's result.
#[derive(Default)]
pub(super) struct Effects {
    pub subjects: Vec<ResourceId>,
    pub watches: Vec<Watch>,
    pub changes: Vec<Change>,
    /// In a dry run: why a real one could not be undone.
    pub irreversible: Vec<String>,
}

impl Effects {
    /// Takes in those of an earlier call for the same chunk, as before a retry or a `mod_watch`.
    pub fn follow(&mut self, mut earlier: Effects) {
        earlier.changes.append(&mut self.changes);
        self.changes = earlier.changes;
        if self.subjects.is_empty() {
            self.subjects = earlier.subjects;
        }
        if !earlier.watches.is_empty() {
            self.watches = earlier.watches;
        }
    }

    /// Takes in those of a built-in state that a state of the tree has called.
    pub fn add(&mut self, mut inner: Effects) {
        self.subjects.append(&mut inner.subjects);
        self.watches.append(&mut inner.watches);
        self.changes.append(&mut inner.changes);
    }
}

impl Attempt {
    pub fn not_run(outcome: Outcome) -> Attempt {
        Attempt { outcome, calls: 0, guarded: false, refused: false, effects: Effects::default() }
    }

    fn ran(outcome: Outcome) -> Attempt {
        Attempt { calls: 1, ..Attempt::not_run(outcome) }
    }

    fn refused(comment: impl Into<String>) -> Attempt {
        Attempt { refused: true, ..Attempt::ran(Outcome::failed(comment)) }
    }
}

/// The function to call and the warnings about the chunk, or the reasons why it cannot be called.
type Admitted<'a> = Result<(Callee<'a>, Vec<String>), String>;

enum Callee<'a> {
    Library(&'a StateFunction),
    /// The name of a function that the tree defines.
    Tree(String),
}

/// One chunk on its way to one function.
struct Invocation<'a> {
    engine: &'a Engine<'a>,
    chunk: &'a Chunk,
    turn: ChunkIndex,
    callee: Callee<'a>,
    mode: Mode,
    previews: bool,
}

impl Engine<'_> {
    pub(super) fn call(&self, chunk: &Chunk, turn: ChunkIndex, entry: EntryPoint, mode: Mode) -> Attempt {
        let admitted = match self.tree_function(chunk, entry) {
            Ok(Some(name)) => self.check_enabled(chunk).map(|()| (Callee::Tree(name), Vec::new())),
            Ok(None) => return self.call_library(chunk, turn, entry, mode),
            Err(reason) => Err(format!("{}\nReason: {reason}", check::not_found(chunk, &chunk.full_function()))),
        };
        self.invoke(chunk, turn, admitted, mode)
    }

    /// Like `call`, whatever the tree defines.
    pub(super) fn call_library(&self, chunk: &Chunk, turn: ChunkIndex, entry: EntryPoint, mode: Mode) -> Attempt {
        match self.library.behind_mod_watch(chunk) {
            Some(chunk) => self.invoke(&chunk, turn, self.admit(&chunk, EntryPoint::Watcher), mode),
            None => self.invoke(chunk, turn, self.admit(chunk, entry), mode),
        }
    }

    fn invoke(&self, chunk: &Chunk, turn: ChunkIndex, admitted: Admitted, mode: Mode) -> Attempt {
        let (callee, warnings) = match admitted {
            Ok(admitted) => admitted,
            Err(comment) => return Attempt::refused(comment),
        };
        if let Some(outcome) = (self.bar)(chunk) {
            return Attempt { refused: true, ..Attempt::ran(outcome) };
        }
        // A chunk can ask for a preview in a real run, but never to be applied in a dry one.
        let previews = self.options.test || mode == Mode::Predict || flag(chunk, "test") == Some(true);
        let invocation = Invocation { engine: self, chunk, turn, callee, mode, previews };
        let once = || match contain(|| invocation.attempt()) {
            Ok(attempt) => attempt,
            Err(error) if error.is_refusal() => {
                Attempt::refused(Problem::refusal(chunk, &error).diagnostic.to_string())
            }
            Err(error) => Attempt::ran(error.into()),
        };
        let mut attempt = match Retry::of(chunk) {
            Some(retry) if previews => retry.describe(once()),
            Some(retry) => retry.repeat(self.host, once),
            None => once(),
        };
        attempt.outcome.warnings.extend(warnings);
        attempt
    }

    pub(super) fn observer<'s>(&'s self, chunk: &'s Chunk, view: &'s View) -> Observer<'s> {
        let minion = MinionView::new(self.minion);
        Observer { view, minion, chunk, companions: &[], run: &self.run, simulation: self.simulation.as_ref() }
    }

    fn check_enabled(&self, chunk: &Chunk) -> Result<(), String> {
        let name = chunk.full_function();
        if let Some(pattern) = self.disabled_by(&name) {
            return Err(format!(
                "The state function \"{name}\" is currently disabled by \"{pattern}\", to re-enable, run state.enable \
                 {pattern}."
            ));
        }
        Ok(())
    }

    fn admit(&self, chunk: &Chunk, entry: EntryPoint) -> Admitted<'_> {
        let function = self.library.find_function(chunk).map_err(|problem| problem.diagnostic.to_string())?;
        self.check_enabled(chunk)?;
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        let read = |environment: &str, path: &str| {
            let files = self.minion.files().ok()?;
            let entry = files.manifest(environment).ok()?.files.get(path)?.clone();
            Some(String::from_utf8_lossy(&files.read(&entry).ok()?).into_owned())
        };
        for Problem { severity, diagnostic } in check::check_names(chunk, function, &read) {
            let is_error = severity == Severity::Error || self.options.strict_arguments;
            if is_error { &mut errors } else { &mut warnings }.push(diagnostic.to_string());
        }
        if !errors.is_empty() {
            // A misspelt argument is the likeliest reason why a required one is missing.
            errors.append(&mut warnings);
            return Err(errors.join("\n"));
        }
        let no_watcher = || check::not_found(chunk, &format!("{}.mod_watch", chunk.module));
        let function = match entry {
            EntryPoint::Function => function,
            EntryPoint::Watcher => self.library.watcher(&chunk.module, function).ok_or_else(no_watcher)?,
        };
        Ok((Callee::Library(function), warnings))
    }
}

impl Invocation<'_> {
    fn attempt(&self) -> CallResult<Attempt> {
        let host = keywords::host_for(self.chunk, self.engine.host);
        let mut guards = Guards::new(self.engine, self.chunk, self.turn, &host);
        let mut attempt = match guards.reason_to_skip(self.previews)? {
            Some(comment) => Attempt { guarded: true, ..Attempt::ran(Outcome::unchanged(comment)) },
            None => self.carry_out(&host)?,
        };
        let checks_itself = matches!(self.callee, Callee::Library(function) if function.declares("check_cmd"));
        if self.mode == Mode::Run && !checks_itself {
            guards.judge_by_check_cmd(&mut attempt.outcome);
        }
        attempt.outcome.warnings.append(&mut guards.warnings);
        Ok(attempt)
    }

    /// Has the function make its plan, and previews or applies that.
    fn carry_out(&self, host: &Host) -> CallResult<Attempt> {
        let host = keywords::umask(self.chunk)?.map_or_else(|| host.clone(), |umask| host.with_umask(umask));
        let mut arguments = match self.callee {
            Callee::Library(function) => check::arguments_for(function, self.chunk),
            Callee::Tree(_) => check::arguments_but_global(self.chunk, |_| false),
        };
        let mut resolved = None;
        if slots::any_in(&arguments) {
            match self.engine.fill_slots(&mut arguments, self.turn) {
                Ok(()) => resolved = Some(self.with_arguments(&arguments)),
                Err(SlotError::Failed(error)) => return Err(error),
                Err(SlotError::NotYetKnown(id)) => {
                    self.note_unknown_changes(self.engine.observer(self.chunk, &host));
                    let comment = format!("What this state does depends on the result of '{id}'");
                    return Ok(Attempt::ran(Outcome::pending(comment, Map::new())));
                }
            }
        }
        let chunk = resolved.as_ref().unwrap_or(self.chunk);
        let state = self.engine.observer(chunk, &host);
        let attempt = match &self.callee {
            Callee::Library(function) => {
                // A chunk that only previews in a real run must not take others along.
                let leads = self.is_in_turn() && self.mode == Mode::Run && self.previews == self.engine.options.test;
                let companions = if leads { self.engine.take_companions(self.turn) } else { Vec::new() };
                let state = Observer { companions: &companions, ..state };
                let planned = (function.body)(state, function.signature.bind(&[], &arguments)?);
                planned.map(|plan| self.settle(plan, state, &host))
            }
            Callee::Tree(name) => self.run_in_tree(name, state, &host),
        };
        let mut attempt = match attempt {
            Ok(attempt) => attempt,
            Err(error) if error.is_refusal() => return Err(error),
            Err(error) => Attempt::ran(error.into()),
        };
        attempt.outcome.name.get_or_insert_with(|| chunk.name.clone());
        Ok(attempt)
    }

    /// `None` in a real run, and in a preview for `prereq`, which must leave no trace.
    fn simulator<'s>(&self, state: Observer<'s>) -> Option<Simulator<'s>> {
        let simulation = state.simulation.filter(|_| self.mode == Mode::Run)?;
        Some(Simulator { state, simulation })
    }

    fn note_unknown_changes(&self, state: Observer<'_>) {
        if let Some(simulator) = self.simulator(state) {
            simulator.note_unknown_changes();
        }
    }

    /// A state of the tree makes no plan, so whatever it changes by itself is opaque.
    fn run_in_tree(&self, function: &str, state: Observer<'_>, host: &Host) -> CallResult<Attempt> {
        let turn = (self.turn, self.mode);
        let (outcome, mut effects) = self.engine.call_tree(function, state.chunk, host, turn, self.previews)?;
        if outcome.verdict == Verdict::Pending {
            self.note_unknown_changes(state);
            if let Undo::Impossible(reason) = Opaque::undo() {
                effects.irreversible.push(reason.into_owned());
            }
        } else if !self.previews && !outcome.changes.is_empty() {
            let mut actor = self.actor(host, state.chunk);
            actor.record_opaque(function);
            effects.changes.extend(actor.into_changes());
        }
        let attempt = self.settle(Proposal::report(outcome).about_nothing(), state, host);
        Ok(Attempt { effects, ..attempt })
    }

    /// What a preview really applies is declared safe, so undo is not told of it.
    fn actor<'s>(&'s self, host: &'s Host, chunk: &'s Chunk) -> Actor<'s> {
        let recorder = self.engine.options.recorder.as_deref().filter(|_| !self.previews);
        Actor::new(host, self.engine.minion, chunk, recorder)
    }

    /// A half-written file that the state has read past is restored first, even if the state has nothing to change.
    fn settle(&self, plan: Plan<'_>, state: Observer<'_>, host: &Host) -> Attempt {
        let Plan { subjects, watches, proposal } = plan;
        let interrupted = host.take_interrupted_edits();
        let mut actor = self.actor(host, state.chunk);
        let mut irreversible = Vec::new();
        let mut outcome = if self.previews {
            if let Some(recorder) = self.engine.options.recorder.as_deref().filter(|_| self.mode == Mode::Run) {
                irreversible = proposal.irreversible(&actor, recorder);
            }
            proposal.preview(&mut actor, self.simulator(state).as_ref())
        } else {
            if self.is_in_turn() && proposal.makes_changes() {
                state.companions.iter().chain([&self.turn]).for_each(|cause| self.engine.incur_reactions(*cause));
            }
            match interrupted.iter().try_for_each(|path| host.restore_file(path)) {
                Ok(()) => proposal.apply(&mut actor),
                Err(error) => CallError::from(error).into(),
            }
        };
        for path in interrupted {
            let warning = format!("An edit of {} was interrupted; this state restores its content", path.display());
            outcome.warnings.push(warning);
        }
        let changes = if self.previews { Vec::new() } else { actor.into_changes() };
        Attempt { effects: Effects { subjects, watches, changes, irreversible }, ..Attempt::ran(outcome) }
    }

    /// A listener has no turn of its own, and nothing watches it.
    fn is_in_turn(&self) -> bool {
        self.engine.run.low.chunks.get(self.turn).is_some_and(|chunk| chunk.id == self.chunk.id)
    }

    /// The chunk with its slots filled in.
    fn with_arguments(&self, arguments: &Map) -> Chunk {
        let mut chunk = self.chunk.clone();
        chunk.args.update(arguments);
        chunk.name = chunk.args.remove("name").unwrap_or_default();
        chunk
    }
}
