//! Whether a chunk's requisites let it run.

use std::collections::{BTreeMap, HashSet};
use std::sync::OnceLock;

use indexmap::IndexSet;
use natron_model::RequisiteKind::{self, *};
use natron_model::{Chunk, ChunkIndex, GroupIndex, LowState, Verdict};

use super::Engine;
use super::call::Mode;
use super::report::Finished;
use crate::Outcome;

/// How many failed requisites a comment names. Without a limit, comments would grow with the square of the run.
const MOST_NAMED: usize = 20;

pub(super) enum Decision {
    Run,
    /// Something that the chunk watches has changed.
    RunAndReact,
    Skip(Outcome),
}

/// The results so far, and a summary of each group whose members all have one.
pub(super) struct Results {
    results: Vec<OnceLock<Finished>>,
    summaries: Vec<OnceLock<Summary>>,
}

impl Results {
    pub fn new(low: &LowState) -> Results {
        Results { results: vec![OnceLock::new(); low.chunks.len()], summaries: vec![OnceLock::new(); low.groups.len()] }
    }

    pub fn get(&self, index: ChunkIndex) -> Option<&Finished> {
        self.results.get(index)?.get()
    }

    /// Waits for a chunk that has had its turn, which a `parallel` one may still be taking.
    pub fn await_result(&self, index: ChunkIndex, turn: ChunkIndex) -> Option<&Finished> {
        if index < turn { self.results.get(index).map(OnceLock::wait) } else { self.get(index) }
    }

    pub fn set(&self, index: ChunkIndex, finished: Finished) {
        self.results[index].get_or_init(|| finished);
    }

    pub fn is_summarised(&self, group: GroupIndex) -> bool {
        self.summaries.get(group).is_some_and(|summary| summary.get().is_some())
    }

    pub fn into_finished(self) -> impl Iterator<Item = Finished> {
        self.results.into_iter().filter_map(OnceLock::into_inner)
    }
}

/// What at least one of a set of chunks did.
#[derive(Clone, Default)]
pub(super) struct Summary {
    /// The first few that failed.
    failures: Vec<ChunkIndex>,
    succeeded: bool,
    pending: bool,
    /// The first that reported changes, whatever its verdict.
    pub first_change: Option<ChunkIndex>,
    changed_without_failing: bool,
    ran_without_failing: bool,
    /// Failed by itself and not through a requisite, or might: a dry run cannot tell.
    ran_without_succeeding: bool,
    unfinished: bool,
}

impl Summary {
    fn absorb(&mut self, other: &Summary) {
        self.failures.extend(other.failures.iter().take((MOST_NAMED + 1).saturating_sub(self.failures.len())));
        self.succeeded |= other.succeeded;
        self.pending |= other.pending;
        self.first_change = self.first_change.or(other.first_change);
        self.changed_without_failing |= other.changed_without_failing;
        self.ran_without_failing |= other.ran_without_failing;
        self.ran_without_succeeding |= other.ran_without_succeeding;
        self.unfinished |= other.unfinished;
    }

    /// Whether all have finished, and none has failed.
    pub fn is_met(&self) -> bool {
        !self.unfinished && !self.failed()
    }

    fn failed(&self) -> bool {
        !self.failures.is_empty()
    }
}

/// What all the kinds of requisite on one chunk come to.
#[derive(Default)]
struct Tally {
    blocked: bool,
    watched_change: bool,
    prereq_met: bool,
    prereq_unmet: bool,
    onchanges: Option<bool>,
    onfail_unmet: bool,
}

impl Tally {
    fn add(&mut self, kind: RequisiteKind, targets: &Summary) {
        match kind {
            Require | Prerequired | Watch | Prereq => self.blocked |= targets.failed(),
            RequireAny | WatchAny => self.blocked |= targets.failed() && !targets.ran_without_failing,
            Onchanges | OnchangesAny if targets.changed_without_failing => self.onchanges = Some(true),
            Onchanges | OnchangesAny if targets.succeeded || targets.pending || targets.failed() => {
                self.onchanges.get_or_insert(false);
            }
            Onfail | OnfailAny => self.onfail_unmet |= targets.succeeded && !targets.ran_without_succeeding,
            OnfailAll => self.onfail_unmet |= targets.succeeded,
            Onchanges | OnchangesAny | Listen => {}
        }
        self.watched_change |= matches!(kind, Watch | WatchAny) && targets.changed_without_failing;
        self.prereq_met |= kind == Prereq && targets.pending;
        self.prereq_unmet |= kind == Prereq && targets.succeeded;
    }

    /// For a chunk that is not blocked. The order of the arms is Salt's precedence.
    fn decision(&self) -> Decision {
        let skip = |comment| Decision::Skip(Outcome::unchanged(comment));
        let no_failure = || skip("State was not run because onfail req did not change");
        match self {
            Tally { prereq_unmet: true, prereq_met: true, .. } => Decision::Run,
            Tally { prereq_unmet: true, .. } => skip("No changes detected"),
            Tally { onfail_unmet: true, onchanges: None | Some(false), .. } => no_failure(),
            Tally { onchanges: Some(false), .. } => {
                skip("State was not run because none of the onchanges reqs changed")
            }
            Tally { watched_change: true, .. } => Decision::RunAndReact,
            Tally { onfail_unmet: true, .. } => no_failure(),
            _ => Decision::Run,
        }
    }
}

impl Engine<'_> {
    /// Weighs a chunk's requisites, waiting for those before `turn` that still run.
    pub(super) fn decide(&self, chunk: &Chunk, turn: ChunkIndex, mode: Mode) -> Decision {
        let reacts = self.reacts(chunk);
        let mut by_kind = BTreeMap::<RequisiteKind, Summary>::new();
        let mut seen = HashSet::new();
        for requisite in &chunk.requisites {
            let kind = match requisite.kind {
                Listen => continue,
                Prerequired if mode == Mode::Predict => continue,
                Watch if !reacts => Require,
                WatchAny if !reacts => RequireAny,
                kind => kind,
            };
            if seen.insert((kind, requisite.targets)) {
                by_kind.entry(kind).or_default().absorb(&self.summary(kind, requisite.targets, turn));
            }
        }
        // A prediction is final, so it must not skip a chunk on part of the evidence.
        if mode == Mode::Predict && by_kind.values().any(|targets| targets.unfinished) {
            return Decision::Run;
        }
        let mut tally = Tally::default();
        by_kind.iter().for_each(|(kind, targets)| tally.add(*kind, targets));
        if tally.blocked {
            return Decision::Skip(self.blocked_by(by_kind.values().flat_map(|targets| &targets.failures)));
        }
        tally.decision()
    }

    /// What the members of a group did, or for `prereq` what they are going to do.
    pub(super) fn summary(&self, kind: RequisiteKind, group: GroupIndex, turn: ChunkIndex) -> Summary {
        let (ledger, turn) = if kind == Prereq { (&self.predictions, 0) } else { (&self.results, turn) };
        let (Some(members), Some(kept)) = (self.run.low.groups.get(group), ledger.summaries.get(group)) else {
            return Summary::default();
        };
        if let Some(summary) = kept.get() {
            return summary.clone();
        }
        let mut summary = Summary::default();
        for &member in members {
            match ledger.await_result(member, turn) {
                Some(finished) => summary.absorb(&self.summarise(member, finished, kind == Prereq)),
                None => summary.unfinished = true,
            }
        }
        // After a `failhard` stop the unfinished members stay so.
        if !summary.unfinished || kind == Listen {
            kept.get_or_init(|| summary.clone());
        }
        summary
    }

    fn summarise(&self, index: ChunkIndex, finished: &Finished, is_prediction: bool) -> Summary {
        let failed = finished.failed();
        let changed = self.sets_off_reactions(finished);
        // To the rest of a real run, a chunk with its own `test: True` has simply changed nothing.
        let counts_as_pending = if is_prediction { !finished.is_cosmetic } else { self.options.test };
        let pending = finished.result.verdict == Verdict::Pending && counts_as_pending;
        Summary {
            failures: failed.then_some(index).into_iter().collect(),
            succeeded: !failed && !pending,
            pending,
            first_change: changed.then_some(index),
            changed_without_failing: changed && !failed,
            ran_without_failing: finished.ran && !failed,
            ran_without_succeeding: finished.ran && (failed || pending),
            unfinished: false,
        }
    }

    fn blocked_by<'i>(&self, failures: impl Iterator<Item = &'i ChunkIndex>) -> Outcome {
        let describe = |chunk: &Chunk| format!("{}.{}", chunk.sls.as_deref().unwrap_or("None"), chunk.id);
        let names: IndexSet<String> = failures.map(|index| describe(&self.run.low.chunks[*index])).collect();
        let listed = names.iter().take(MOST_NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
        let more = if names.len() > MOST_NAMED { " and more" } else { "" };
        Outcome::failed(format!("One or more requisite failed: {listed}{more}"))
    }
}
