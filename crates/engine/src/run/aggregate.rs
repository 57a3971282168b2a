//! `state_aggregate` and `aggregate`: one state does the work of later ones along with its own.
//!
//! As in Salt, the first state reports all the changes. The later ones still take their turns, and find little to do.
//! Unlike Salt, it takes only states that would be sure to run if their turn came now.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use natron_model::{Chunk, ChunkIndex, RequisiteKind, ResourceId};
use natron_value::Value;
use parking_lot::Mutex;

use super::{Engine, keywords, slots};
use crate::api::Aggregator;

/// How many of the later states one looks at. It is the size of Salt's groups.
const MOST_COMPANIONS: usize = 500;

/// A state with one of these may turn out not to run, or to run in another way.
const CONDITIONS: [&str; 7] = ["onlyif", "unless", "creates", "check_cmd", "test", "parallel", "retry"];
/// These say where a state stands, and not how it works.
const PLACEMENT: [&str; 5] = ["aggregate", "order", "name_order", "names", "use"];

#[derive(Default)]
pub(super) struct Aggregation {
    /// The chunks that can be aggregated and those that end a search for them, in order.
    candidates: OnceLock<Vec<ChunkIndex>>,
    /// For each chunk that another has taken along, that other.
    leaders: Mutex<HashMap<ChunkIndex, ChunkIndex>>,
}

impl Engine<'_> {
    /// The later chunks whose work the one at `turn` is about to do too.
    pub(super) fn take_companions(&self, turn: ChunkIndex) -> Vec<ChunkIndex> {
        let chunks = &self.run.low.chunks;
        let leader = &chunks[turn];
        let Some(aggregator) = self.aggregator_of(leader) else { return Vec::new() };
        if !aggregator.takes(leader) || self.aggregation.leaders.lock().contains_key(&turn) {
            return Vec::new();
        }
        let candidates = self.aggregation.candidates.get_or_init(|| {
            let counts = |chunk: &Chunk| self.aggregator_of(chunk).is_some() || self.library.ends_aggregation(chunk);
            (0..chunks.len()).filter(|index| counts(&chunks[*index])).collect()
        });
        let later = candidates[candidates.partition_point(|index| *index <= turn)..].iter().copied();
        let in_reach = later.take(MOST_COMPANIONS).take_while(|index| !aggregator.is_ended_by(&chunks[*index]));
        let is_alike =
            |index: &ChunkIndex| aggregator.takes(&chunks[*index]) && are_alike(leader, &chunks[*index], aggregator);
        let mut companions: Vec<_> = in_reach.filter(is_alike).filter(|index| self.is_sure_to_run(*index)).collect();
        let mut leaders = self.aggregation.leaders.lock();
        companions.retain(|index| *leaders.entry(*index).or_insert(turn) == turn);
        companions
    }

    /// Whether a chunk's subjects were changed by the state that took it along. Its watchers must react to that.
    pub(super) fn was_changed_by_leader(&self, index: ChunkIndex, subjects: &[ResourceId]) -> bool {
        let leader = self.aggregation.leaders.lock().get(&index).copied();
        let Some(leader) = leader.and_then(|leader| self.results.await_result(leader, index)) else { return false };
        if self.options.test {
            // A preview has no record, but it names what it would change.
            return subjects.iter().any(|subject| leader.result.changes.contains_key(subject.name.as_str()));
        }
        let subjects: HashSet<_> = subjects.iter().collect();
        leader.trace.changed.iter().any(|resource| subjects.contains(resource))
    }

    /// `None` unless the chunk or the run asks for aggregation, and its module has it.
    fn aggregator_of(&self, chunk: &Chunk) -> Option<&Aggregator> {
        let is_asked = match chunk.args.get("aggregate").unwrap_or(&self.options.aggregate) {
            Value::List(modules) => modules.iter().any(|module| module.as_str() == Some(&chunk.module)),
            switch => switch.as_bool() == Some(true),
        };
        is_asked.then(|| self.library.aggregator(&chunk.module)).flatten()
    }

    fn is_sure_to_run(&self, index: ChunkIndex) -> bool {
        let chunk = &self.run.low.chunks[index];
        let is_met = |requisite: &natron_model::Requisite| {
            requisite.kind == RequisiteKind::Require && self.summary(requisite.kind, requisite.targets, 0).is_met()
        };
        !CONDITIONS.iter().any(|keyword| chunk.args.contains_key(*keyword))
            && !slots::any_in(&chunk.args)
            && !self.is_left_out(index)
            && self.results.get(index).is_none()
            && chunk.requisites.iter().all(is_met)
            && (self.bar)(chunk).is_none()
    }
}

/// Whether both do the same in the same way, apart from what they do it to.
fn are_alike(one: &Chunk, other: &Chunk, aggregator: &Aggregator) -> bool {
    let counts = |key: &Value| {
        let key = key.as_str().unwrap_or_default();
        let is_own =
            aggregator.subject_keywords.contains(&key) || PLACEMENT.contains(&key) || CONDITIONS.contains(&key);
        !is_own && !keywords::is_requisite(key) && !key.starts_with("__")
    };
    let mut keys = one.args.keys().chain(other.args.keys()).filter(|key| counts(key));
    one.module == other.module
        && one.function == other.function
        && keys.all(|key| one.args.get(key) == other.args.get(key))
}
