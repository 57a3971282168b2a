//! Calling one chunk: its checks, guards and slots, its function's plan, `check_cmd` and `retry`.

use natron_host::Host;
use natron_model::{CallError, CallResult, Chunk, ChunkIndex};
use natron_value::Map;

use super::check::{self, Problem, Severity};
use super::guards::Guards;
use super::keywords::{self, flag};
use super::retry::Retry;
use super::slots::{self, SlotError};
use super::{Engine, contain};
use crate::api::StateFunction;
use crate::library::LIBRARY;
use crate::{Observer, Outcome, Plan, Planned};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry {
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
}

impl Attempt {
    pub fn not_run(outcome: Outcome) -> Attempt {
        Attempt { outcome, calls: 0, guarded: false, refused: false }
    }

    fn ran(outcome: Outcome) -> Attempt {
        Attempt { calls: 1, ..Attempt::not_run(outcome) }
    }

    fn refused(comment: impl Into<String>) -> Attempt {
        Attempt { refused: true, ..Attempt::ran(Outcome::failed(comment)) }
    }
}

/// One chunk on its way to one function.
struct Invocation<'a> {
    engine: &'a Engine<'a>,
    chunk: &'a Chunk,
    turn: ChunkIndex,
    function: &'static StateFunction,
    mode: Mode,
    previews: bool,
}

impl Engine<'_> {
    pub(super) fn call(&self, chunk: &Chunk, turn: ChunkIndex, entry: Entry, mode: Mode) -> Attempt {
        let (function, warnings) = match self.admit(chunk, entry) {
            Ok(admitted) => admitted,
            Err(comment) => return Attempt::refused(comment),
        };
        // A chunk can ask for a preview in a real run, but never to be applied in a dry one.
        let previews = self.options.test || mode == Mode::Predict || flag(chunk, "test") == Some(true);
        let invocation = Invocation { engine: self, chunk, turn, function, mode, previews };
        let once = || match contain(|| invocation.attempt()) {
            Ok(attempt) => attempt,
            Err(CallError::Arguments(reason)) => {
                Attempt::refused(Problem::refusal(chunk, &reason).diagnostic.to_string())
            }
            Err(error) => Attempt::ran(error.into()),
        };
        let mut attempt = match Retry::of(chunk) {
            Some(retry) if previews => retry.describe(once()),
            Some(retry) => retry.repeat(once),
            None => once(),
        };
        attempt.outcome.warnings.extend(warnings);
        attempt
    }

    /// The function to call and the warnings about the chunk, or the reasons why it cannot be called.
    fn admit(&self, chunk: &Chunk, entry: Entry) -> Result<(&'static StateFunction, Vec<String>), String> {
        let function = check::find_function(chunk).map_err(|problem| problem.diagnostic.to_string())?;
        let name = chunk.full_function();
        if let Some(pattern) = self.disabled_by(&name) {
            return Err(format!(
                "The state function \"{name}\" is currently disabled by \"{pattern}\", to re-enable, run state.enable \
                 {pattern}."
            ));
        }
        let (mut errors, mut warnings) = (Vec::new(), Vec::new());
        for Problem { severity, diagnostic } in check::check_names(chunk, function) {
            let is_error = severity == Severity::Error || self.options.strict_arguments;
            if is_error { &mut errors } else { &mut warnings }.push(diagnostic.to_string());
        }
        if !errors.is_empty() {
            // A misspelt argument is the likeliest reason why a required one is missing.
            errors.append(&mut warnings);
            return Err(errors.join("\n"));
        }
        let no_watcher = || check::not_found(chunk, &format!("{}.mod_watch", chunk.module));
        match entry {
            Entry::Function => Ok((function, warnings)),
            Entry::Watcher => Ok((LIBRARY.watcher(&chunk.module, function).ok_or_else(no_watcher)?, warnings)),
        }
    }
}

impl Invocation<'_> {
    fn attempt(&self) -> CallResult<Attempt> {
        let host = keywords::host_for(self.chunk, self.engine.host);
        let mut guards = Guards::new(self.engine, self.chunk, self.turn, &host);
        let mut attempt = match guards.reason_to_skip()? {
            Some(comment) => Attempt { guarded: true, ..Attempt::ran(Outcome::unchanged(comment)) },
            None => Attempt::ran(self.carry_out(&host)?),
        };
        if self.mode == Mode::Run && !self.function.declares("check_cmd") {
            guards.judge_by_check_cmd(&mut attempt.outcome);
        }
        attempt.outcome.warnings.append(&mut guards.warnings);
        Ok(attempt)
    }

    /// Has the function make its plan, and previews or applies that.
    fn carry_out(&self, host: &Host) -> CallResult<Outcome> {
        let host = keywords::umask(self.chunk)?.map_or_else(|| host.clone(), |umask| host.with_umask(umask));
        let mut arguments = check::arguments_for(self.function, self.chunk);
        let mut resolved = None;
        if slots::any_in(&arguments) {
            match self.engine.fill_slots(&mut arguments, self.turn) {
                Ok(()) => resolved = Some(self.with_arguments(&arguments)),
                Err(SlotError::Failed(error)) => return Err(error),
                Err(SlotError::NotYetKnown(id)) => {
                    let comment = format!("What this state does depends on the result of '{id}'");
                    return Ok(self.settle(Plan::report(Outcome::pending(comment, Map::new())).unpredictable(), &host));
                }
            }
        }
        let chunk = resolved.as_ref().unwrap_or(self.chunk);
        let engine = self.engine;
        let forecast = engine.forecast.as_ref();
        let state = Observer { view: &host, minion: engine.minion, chunk, run: &engine.run, forecast };
        let planned: Planned<'_> = (self.function.body)(state, self.function.signature.bind(&[], &arguments)?);
        let mut outcome = match planned {
            Ok(plan) => self.settle(plan, &host),
            Err(error @ CallError::Arguments(_)) => return Err(error),
            Err(error) => error.into(),
        };
        outcome.name.get_or_insert_with(|| chunk.name.clone());
        Ok(outcome)
    }

    fn settle(&self, plan: Plan<'_>, host: &Host) -> Outcome {
        if self.previews {
            plan.preview(self.engine.forecast.as_ref().filter(|_| self.mode == Mode::Run))
        } else {
            plan.apply(host)
        }
    }

    /// The chunk with its slots filled in.
    fn with_arguments(&self, arguments: &Map) -> Chunk {
        let mut chunk = self.chunk.clone();
        chunk.args.update(arguments);
        chunk.name = chunk.args.remove("name").unwrap_or_default();
        chunk
    }
}
