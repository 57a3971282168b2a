//! What an undo says: one result for each state of the run that it takes back.

use std::time::Duration;

use indexmap::IndexSet;
use jiff::Timestamp;
use natron_engine::files::PathResource;
use natron_model::{Change, Chunk, ResourceId, StateResult, Timing, Verdict};
use natron_value::{Map, map};

use crate::entry::SavedState;

/// How many resources a comment names.
const MOST_NAMED: usize = 20;

pub struct StateReport {
    /// What the log of the undo itself names.
    pub chunk: Chunk,
    is_hidden: bool,
    changes: Map,
    problems: Vec<String>,
    caveats: IndexSet<String>,
    pub applied: Vec<Change>,
    /// Whether some of its changes had been taken back before.
    pub was_already_undone: bool,
    pub duration: Duration,
}

impl StateReport {
    pub fn new(state: &SavedState) -> StateReport {
        let chunk = Chunk {
            id: state.id.clone(),
            sls: state.sls.clone(),
            environment: "base".to_owned(),
            module: state.module.clone(),
            function: state.function.clone(),
            origin: state.origin.clone(),
            args: map! { "no_log" => state.is_hidden },
            ..Chunk::default()
        };
        StateReport {
            chunk,
            is_hidden: state.is_hidden,
            changes: Map::new(),
            problems: Vec::new(),
            caveats: IndexSet::new(),
            applied: Vec::new(),
            was_already_undone: false,
            duration: Duration::ZERO,
        }
    }

    fn name_of(&self, resource: &ResourceId) -> String {
        let mut resource = resource.clone();
        if self.is_hidden {
            resource.mask();
        }
        match &*resource.kind {
            PathResource::KIND | "opaque" => resource.name,
            _ => resource.to_string(),
        }
    }

    pub fn note_change(&mut self, resource: &ResourceId, what: &str, caveat: Option<&String>) {
        self.changes.insert(self.name_of(resource), what);
        self.caveats.extend(caveat.cloned());
    }

    /// `what` follows the resource's name. A tool's own words may name it again, so `no_log` hides the reason.
    pub fn note_problem(&mut self, resource: &ResourceId, what: &str, reason: &str) {
        let name = self.name_of(resource);
        self.problems.push(if self.is_hidden { format!("{name} {what}") } else { format!("{name} {what}: {reason}") });
    }

    pub fn has_problems(&self) -> bool {
        !self.problems.is_empty()
    }

    /// `None` if there is nothing to say of the state.
    pub fn into_result(mut self, started: Timestamp, is_dry_run: bool) -> Option<StateResult> {
        let problem_count = self.problems.len();
        self.problems.truncate(MOST_NAMED);
        self.problems.extend((problem_count > MOST_NAMED).then(|| format!("and {} more", problem_count - MOST_NAMED)));
        let (verdict, comment) = match (self.problems.is_empty(), self.changes.is_empty()) {
            (false, _) => (Verdict::Failed, self.problems.join("\n")),
            (true, false) if is_dry_run => (Verdict::Pending, "Its changes are set to be taken back".to_owned()),
            (true, false) => (Verdict::Succeeded, "Its changes were taken back".to_owned()),
            (true, true) if self.was_already_undone => (Verdict::Succeeded, "It is as it was before".to_owned()),
            (true, true) => return None,
        };
        if self.is_hidden {
            self.applied.iter_mut().for_each(Change::mask);
        }
        let offset = natron_host::local_zone().to_offset(started);
        let stand_in = StateResult::stand_in("state", "undo", &self.chunk.id, &self.chunk.full_function(), verdict);
        Some(StateResult {
            sls: self.chunk.sls,
            origin: self.chunk.origin,
            comment,
            changes: self.changes,
            warnings: self.caveats.into_iter().map(|caveat| format!("This is a best effort: {caveat}.")).collect(),
            timing: Some(Timing { started, offset, duration: self.duration }),
            applied: self.applied,
            ..stand_in
        })
    }
}
