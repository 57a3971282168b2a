//! Choosing the states that put drift right.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use natron_model::{ChunkIndex, LowState, RequisiteKind, Selection};

use super::{Baseline, Source, StateKey, Watched};
use crate::session::Session;

/// A resource that drifts more often than this is fought over, and is only reported.
const MOST_REPAIRS: usize = 3;
const REPAIR_WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// The states of one compile that answer for drift.
pub struct Repair {
    source: Source,
    states: HashSet<StateKey>,
}

/// Whether a state with such a requisite acts on the changes of its targets.
pub(super) fn reacts_through(kind: RequisiteKind) -> bool {
    use RequisiteKind::{Listen, Onchanges, OnchangesAny, Prereq, Watch, WatchAny};
    matches!(kind, Watch | WatchAny | Listen | Onchanges | OnchangesAny | Prereq)
}

impl Watched {
    fn needs_repair(&self, heeds_limit: bool) -> bool {
        let is_recent = |time: &&Timestamp| Timestamp::now().duration_since(**time) < REPAIR_WINDOW;
        self.found.is_some() && (!heeds_limit || self.repairs.iter().filter(is_recent).count() < MOST_REPAIRS)
    }
}

impl Baseline {
    /// `None` if there is nothing that could be repaired. The states of the top file come first.
    pub fn next_repair(&self, heeds_limit: bool, is_local: bool) -> Option<Repair> {
        let drifted = self.resources.values().filter(|watched| watched.needs_repair(heeds_limit));
        let keys = drifted.flat_map(|watched| &watched.claims).map(|claim| &claim.state);
        let source_of = |key| self.states.get(key).filter(|owner| owner.is_local == is_local)?.source.as_ref();
        let owners: Vec<_> = keys.filter_map(|key| Some((key, source_of(key)?))).collect();
        let (_, source) = owners.iter().min_by_key(|(_, source)| **source != Source::Top)?;
        let states = owners.iter().filter(|(_, other)| other == source).map(|(key, _)| (*key).clone()).collect();
        Some(Repair { source: (*source).clone(), states })
    }

    /// Counts an attempt towards the limit, whatever comes of it.
    pub fn count_repair(&mut self, repair: &Repair) {
        for watched in self.resources.values_mut() {
            if watched.found.is_some() && watched.claims.iter().any(|claim| repair.states.contains(&claim.state)) {
                watched.repairs.insert(0, Timestamp::now());
                watched.repairs.truncate(MOST_REPAIRS);
            }
        }
    }
}

impl Repair {
    pub fn selection(&self) -> Selection {
        match &self.source {
            Source::Top => Selection::Top(None),
            Source::Sls(names) => Selection::Sls(names.clone()),
        }
    }

    /// For each chunk, whether it runs: the states themselves, and all that reacts to them.
    pub fn chunks(&self, session: &Session, low: &LowState) -> Vec<bool> {
        let mut groups_of = HashMap::<ChunkIndex, Vec<usize>>::new();
        for (group, members) in low.groups.iter().enumerate() {
            members.iter().for_each(|member| groups_of.entry(*member).or_default().push(group));
        }
        let mut watchers_of = HashMap::<usize, Vec<ChunkIndex>>::new();
        let mut pending = Vec::new();
        for (index, chunk) in low.chunks.iter().enumerate() {
            for requisite in chunk.requisites.iter().filter(|requisite| reacts_through(requisite.kind)) {
                watchers_of.entry(requisite.targets).or_default().push(index);
            }
            pending.extend(self.states.contains(&StateKey::of(session, chunk)).then_some(index));
        }

        let library = natron_domains::library();
        let serves_others =
            |chunk: &natron_model::Chunk| library.state_nature(&chunk.full_function()).serves_later_states;
        let mut runs: Vec<bool> = low.chunks.iter().map(serves_others).collect();
        while let Some(index) = pending.pop() {
            runs[index] = true;
            for group in groups_of.remove(&index).unwrap_or_default() {
                pending.extend(watchers_of.remove(&group).unwrap_or_default());
            }
        }
        runs
    }
}
