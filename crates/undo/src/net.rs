//! What a run comes to: for each resource, how it stood before the first change and after the last.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use natron_engine::FollowUp;
use natron_model::{Jid, ResourceId};

use crate::archive::Limits;
use crate::entry::{Begin, End, Entry, SavedState};
use crate::snapshot::{Key, Snapshot};

pub struct SavedRun {
    pub jid: Jid,
    /// Neighbours that look alike count as one.
    pub(crate) states: Vec<SavedState>,
    /// In the order of their first change.
    pub(crate) changes: IndexMap<Key, NetChange>,
    pub(crate) irreversible: Vec<Irreversible>,
    /// Each with its state.
    pub(crate) follow_ups: Vec<(usize, FollowUp)>,
    /// Whether changes are missing, since the log could not be written.
    pub(crate) is_incomplete: bool,
    /// Where the old content of files is.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) limits: Limits,
    step_count: usize,
}

pub(crate) struct NetChange {
    pub before: Snapshot,
    pub after: Snapshot,
    /// The first state and step that changed it.
    pub state: usize,
    pub step: usize,
    pub caveat: Option<String>,
}

/// The steps that made a resource, such as a user. The paths that they made with it, such as a home, go only after it.
pub(crate) struct Makers(HashSet<usize>);

impl Makers {
    pub const REASON: &str = "it was made along with something that is still there";

    pub fn among<'r>(changes: impl Iterator<Item = (&'r Key, &'r NetChange)>) -> Makers {
        let made = changes.filter(|(key, change)| matches!(key, Key::Resource(_)) && change.before == Snapshot::Absent);
        Makers(made.map(|(_, change)| change.step).collect())
    }

    pub fn have_made(&self, key: &Key, change: &NetChange) -> bool {
        matches!(key, Key::Path(_)) && change.before == Snapshot::Absent && self.0.contains(&change.step)
    }
}

pub(crate) struct Irreversible {
    pub state: usize,
    pub resource: ResourceId,
    pub reason: String,
}

impl SavedRun {
    pub(crate) fn new(jid: Jid, limits: Limits) -> SavedRun {
        SavedRun {
            jid,
            states: Vec::new(),
            changes: IndexMap::new(),
            irreversible: Vec::new(),
            follow_ups: Vec::new(),
            is_incomplete: false,
            folders: Vec::new(),
            limits,
            step_count: 0,
        }
    }

    /// Adds the log of one of the job's runs.
    pub(crate) fn add(&mut self, folder: &Path, entries: Vec<Entry>, is_incomplete: bool) {
        self.folders.push(folder.to_owned());
        self.is_incomplete |= is_incomplete;
        let dismissed: HashSet<_> = entries
            .iter()
            .filter_map(|entry| if let Entry::Dismissed(state) = entry { Some(*state) } else { None })
            .collect();
        let mut states = Vec::new();
        let mut begun = Vec::new();
        for entry in entries {
            match entry {
                Entry::State(state) => states.push(self.number_of(state)),
                Entry::Begin(begin) => begun.push(Some(begin)),
                Entry::End(mut end) => {
                    let Some(begin) = begun.get_mut(end.step).and_then(Option::take) else { continue };
                    end.irreversible
                        .retain(|(resource, _)| resource.kind != "opaque" || !dismissed.contains(&begin.state));
                    states.get(begin.state).into_iter().for_each(|state| self.add_step(*state, &begin, &end));
                }
                Entry::Last(snapshots) => {
                    for (key, last) in snapshots {
                        self.changes.entry(key).and_modify(|change| change.after = last);
                    }
                }
                Entry::Format(_) | Entry::Dismissed(_) => {}
            }
        }
        self.is_incomplete |= begun.iter().any(Option::is_some);
    }

    /// `None` if it changed nothing.
    pub(crate) fn finish(mut self) -> Option<SavedRun> {
        self.changes.retain(|_, change| !change.before.is_met_by(&change.after));
        let has_changes = !self.changes.is_empty() || !self.irreversible.is_empty() || self.is_incomplete;
        has_changes.then_some(self)
    }

    fn number_of(&mut self, state: SavedState) -> usize {
        if self.states.last() != Some(&state) {
            self.states.push(state);
        }
        self.states.len() - 1
    }

    fn add_step(&mut self, state: usize, begin: &Begin, end: &End) {
        self.step_count += 1;
        let step = self.step_count;
        for (key, before, after) in pairs(begin, end) {
            match self.changes.get_mut(key) {
                Some(change) => {
                    change.before.complete_from(before);
                    let earlier = std::mem::replace(&mut change.after, after.clone());
                    change.after.complete_from(&earlier);
                }
                None if before.is_met_by(after) => {}
                None => {
                    let caveat = begin.caveat.clone();
                    let change = NetChange { before: before.clone(), after: after.clone(), state, step, caveat };
                    self.changes.insert(key.clone(), change);
                }
            }
        }
        let irreversible = end.irreversible.iter().cloned();
        self.irreversible.extend(irreversible.map(|(resource, reason)| Irreversible { state, resource, reason }));
        if let Some(follow_up) = &begin.follow_up
            && self.follow_ups.iter().all(|(_, known)| known != follow_up)
        {
            self.follow_ups.push((state, follow_up.clone()));
        }
    }
}

/// Each resource of a step with its snapshots before and after, in an order whose reverse can be put back: what went
/// with a folder comes before the folder, and what came with one comes after it.
fn pairs<'e>(begin: &'e Begin, end: &'e End) -> Vec<(&'e Key, &'e Snapshot, &'e Snapshot)> {
    let Some(after) = &end.after else { return Vec::new() };
    let by_key =
        |snapshots: &'e [(Key, Snapshot)]| -> HashMap<_, _> { snapshots.iter().map(|(key, it)| (key, it)).collect() };
    let earlier = by_key(&begin.before);
    let later = by_key(after);
    let gone = begin.before.iter().rev().filter(|(key, _)| !later.contains_key(key));
    let gone = gone.map(|(key, before)| (key, before, &Snapshot::Absent));
    let rest = after.iter().map(|(key, after)| (key, earlier.get(key).copied().unwrap_or(&Snapshot::Absent), after));
    let unforeseen = end.unforeseen.iter().map(|(key, before, after)| (key, before, after));
    gone.chain(rest).chain(unforeseen).collect()
}
