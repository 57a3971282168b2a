//! The results of a run.

use std::sync::LazyLock;
use std::time::Instant;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use natron_model::run::MASK;
use natron_model::{
    Change, Chunk, ChunkIndex, LowState, ResourceId, RunRecord, RunScope, StateResult, Timing, Verdict,
};
use natron_value::{Map, Value, map};

use super::RunOptions;
use super::call::Attempt;
use super::keywords::flag;
use crate::{Outcome, Watch};

/// Each chunk's result under its tag, in the order in which they ran.
#[derive(Debug, Default)]
pub struct Report {
    pub results: Vec<(String, StateResult)>,
    /// One for each result.
    pub traces: Vec<Trace>,
}

/// What the minion may keep of a state for itself. `no_log` hides nothing of it.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// `None` for a result that stands for no chunk.
    pub chunk: Option<ChunkIndex>,
    /// Whether it is the chunk's reaction to a `listen`.
    pub is_listener: bool,
    pub watches: Vec<Watch>,
    pub changed: Vec<ResourceId>,
}

impl Report {
    pub(super) fn new(finished: impl Iterator<Item = Finished>) -> Report {
        let mut finished: Vec<_> = finished.collect();
        finished.sort_by_key(|finished| finished.result.run_number);
        let traces = finished.iter_mut().map(|finished| std::mem::take(&mut finished.trace)).collect();
        let results = finished.into_iter().map(|finished| (finished.tag.clone(), finished.into_public())).collect();
        Report { results, traces }
    }

    /// Whether no state failed.
    pub fn succeeded(&self) -> bool {
        self.results.iter().all(|(_, result)| result.verdict != Verdict::Failed)
    }

    /// The record of a run of `low` that began at `started`, and has just ended.
    pub fn into_record(self, low: &LowState, options: &RunOptions, started: Timestamp) -> RunRecord {
        RunRecord {
            revision: low.revision.clone(),
            is_dry_run: options.test,
            scope: RunScope::Part,
            started,
            finished: Timestamp::now(),
            states: self.results.into_iter().map(|(_, result)| result).collect(),
            is_untagged: false,
        }
    }
}

pub(super) struct Clock {
    started: Timestamp,
    offset: Offset,
    stopwatch: Instant,
}

impl Clock {
    pub fn start() -> Clock {
        static ZONE: LazyLock<TimeZone> = LazyLock::new(natron_host::local_zone);
        let started = Timestamp::now();
        Clock { started, offset: ZONE.to_offset(started), stopwatch: Instant::now() }
    }

    fn timing(&self) -> Timing {
        Timing { started: self.started, offset: self.offset, duration: self.stopwatch.elapsed() }
    }
}

/// A result as the rest of the run sees it, before `no_log` hides anything.
#[derive(Clone)]
pub(super) struct Finished {
    pub tag: String,
    pub result: StateResult,
    /// Whether the requisites let it run.
    pub ran: bool,
    /// Whether its changes set nothing off.
    pub is_cosmetic: bool,
    /// Whether an earlier state has made its changes for it.
    pub was_aggregated: bool,
    /// Whether the run was told to pass over it.
    pub is_left_out: bool,
    pub trace: Trace,
    no_log: bool,
}

impl Finished {
    pub fn new(chunk: &Chunk, attempt: Attempt, clock: &Clock, run_number: usize) -> Finished {
        let ran = attempt.calls > 0;
        let Outcome { verdict, comment, changes, warnings, name, is_cosmetic, extra } = attempt.outcome;
        let changed = attempt.effects.changes.iter().map(|change| change.resource.clone()).collect();
        let trace = Trace { watches: attempt.effects.watches, changed, ..Trace::default() };
        let mut result = StateResult {
            module: chunk.module.clone(),
            function: chunk.function.clone(),
            id: chunk.id.clone(),
            sls: chunk.sls.clone(),
            origin: chunk.origin.clone(),
            declared_name: name.as_ref().filter(|name| **name != chunk.name).map(|_| chunk.name.to_string()),
            name: name.unwrap_or_else(|| chunk.name.clone()),
            verdict,
            comment,
            changes,
            warnings,
            run_number,
            timing: Some(clock.timing()),
            subjects: attempt.effects.subjects,
            applied: attempt.effects.changes,
            lacks_resources: false,
            is_corrective: false,
            irreversible: attempt.effects.irreversible,
            extra: match (ran, attempt.guarded) {
                (false, _) => map! { "__state_ran__" => false },
                (true, true) => map! { "skip_watch" => true },
                (true, false) => Map::new(),
            },
        };
        result.extra.update(&extra);
        if is_cosmetic {
            result.extra.insert("skip_req", true);
        }
        Finished {
            tag: chunk.tag(),
            result,
            ran,
            is_cosmetic,
            was_aggregated: false,
            is_left_out: false,
            trace,
            no_log: is_hidden(chunk),
        }
    }

    pub fn left_out(chunk: &Chunk) -> Finished {
        let attempt = Attempt { calls: 1, ..Attempt::not_run(Outcome::unchanged("")) };
        Finished { is_left_out: true, ..Finished::new(chunk, attempt, &Clock::start(), 0) }
    }

    pub fn failed(&self) -> bool {
        self.result.verdict == Verdict::Failed
    }

    /// The result as it may leave the run.
    pub fn into_public(self) -> StateResult {
        let mut result = self.result;
        if self.no_log {
            result.declared_name = Some(result.listed_name().into_owned());
            mask(&mut result.name);
            result.subjects.iter_mut().for_each(ResourceId::mask);
            result.applied.iter_mut().for_each(Change::mask);
        }
        // Why a state did not run is the engine's own wording.
        if self.no_log && self.ran {
            result.changes.iter_mut().for_each(|(_, value)| mask(value));
            // The engine's own keys are flags, and a state's may hold anything.
            result.extra.retain(|_, value| value.as_bool().is_some());
            for text in result.warnings.iter_mut().chain([&mut result.comment]).filter(|text| !text.is_empty()) {
                *text = MASK.to_owned();
            }
        }
        result
    }
}

/// Whether a chunk has `no_log`.
pub fn is_hidden(chunk: &Chunk) -> bool {
    flag(chunk, "no_log") == Some(true)
}

/// Keeps the shape of the data, and the values that are empty or zero.
fn mask(value: &mut Value) {
    match value {
        Value::List(items) => items.iter_mut().for_each(mask),
        Value::Map(map) => map.iter_mut().for_each(|(_, value)| mask(value)),
        scalar if scalar.is_truthy() => *scalar = MASK.into(),
        _ => {}
    }
}
