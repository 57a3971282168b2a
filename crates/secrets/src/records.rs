//! Redacting the record of a state run.

use natron_model::condition::{Condition, Drift, Hold};
use natron_model::{
    Change, ResourceId, ResourceState, Return, Revision, RunRecord, StateLabel, StateResult, TreeRevision, Undo,
};
use natron_value::{Map, Origin};

use crate::names::Naming;
use crate::types::redact_fields;
use crate::{PAIR_VALUES, Redact, Redactor};

impl Redact for Return {
    fn redacted(&self, redactor: &Redactor) -> Option<Return> {
        match self {
            Return::Data(data) => data.redacted(redactor).map(Return::Data),
            Return::Run(record) => record.redacted(redactor).map(Return::from),
        }
    }
}

impl Redact for RunRecord {
    fn redacted(&self, redactor: &Redactor) -> Option<RunRecord> {
        let revision = self.revision.redacted(redactor);
        let mut states: Option<Vec<StateResult>> = None;
        let mut clean_place: Option<&StateResult> = None;
        for (position, state) in self.states.iter().enumerate() {
            // Neighbours mostly come from one function and one file, which need to be searched only once.
            let is_known = clean_place.is_some_and(|other| has_same_place(state, other));
            let placed = if is_known { None } else { with_redacted_place(state, redactor) };
            if placed.is_none() {
                clean_place = Some(state);
            }
            let reported = with_redacted_report(placed.as_ref().unwrap_or(state), redactor);
            if let Some(redacted) = reported.or(placed) {
                states.get_or_insert_with(|| self.states.clone())[position] = redacted;
            }
        }
        if revision.is_none() && states.is_none() {
            return None;
        }
        Some(RunRecord {
            revision: revision.unwrap_or_else(|| self.revision.clone()),
            states: states.unwrap_or_else(|| self.states.clone()),
            ..*self
        })
    }
}

fn has_same_place(one: &StateResult, other: &StateResult) -> bool {
    let is_same_file = one.origin.as_ref().map(|it| &it.file) == other.origin.as_ref().map(|it| &it.file);
    one.module == other.module && one.function == other.function && one.sls == other.sls && is_same_file
}

fn with_redacted_place(state: &StateResult, redactor: &Redactor) -> Option<StateResult> {
    redact_fields!(state, redactor, module, function, sls, origin)
}

fn with_redacted_report(state: &StateResult, redactor: &Redactor) -> Option<StateResult> {
    // Every field is named, so that a new one cannot be forgotten.
    let StateResult {
        id: _,
        name: _,
        declared_name: _,
        comment: _,
        changes: _,
        warnings: _,
        extra: _,
        subjects: _,
        applied: _,
        module: _,
        function: _,
        sls: _,
        origin: _,
        verdict: _,
        run_number: _,
        timing: _,
        lacks_resources: _,
        is_corrective: _,
        irreversible: _,
    } = state;
    redact_fields!(state, redactor, id, name, declared_name, comment, changes, warnings, extra, subjects, applied)
}

impl Redact for StateLabel {
    fn redacted(&self, redactor: &Redactor) -> Option<StateLabel> {
        redact_fields!(self, redactor, id, function, sls, place)
    }
}

impl Redact for Condition {
    fn redacted(&self, redactor: &Redactor) -> Option<Condition> {
        redact_fields!(self, redactor, drift, hold)
    }
}

impl Redact for Hold {
    fn redacted(&self, redactor: &Redactor) -> Option<Hold> {
        redact_fields!(self, redactor, user, reason)
    }
}

impl Redact for Drift {
    fn redacted(&self, redactor: &Redactor) -> Option<Drift> {
        let Drift { resource, since, expected, found, state } = self.clone();
        let change = Change { resource, before: expected, after: found, undo: Undo::NotNeeded };
        let Change { resource, before, after, .. } = redactor.redact(change).into_inner();
        let state = redactor.redact(state).into_inner();
        Some(Drift { resource, since, expected: before, found: after, state }).filter(|shown| shown != self)
    }
}

impl Redact for TreeRevision {
    fn redacted(&self, redactor: &Redactor) -> Option<TreeRevision> {
        redact_fields!(self, redactor, commits)
    }
}

impl Redact for Revision {
    fn redacted(&self, redactor: &Redactor) -> Option<Revision> {
        redact_fields!(self, redactor, remote, reference)
    }
}

impl Redact for Origin {
    fn redacted(&self, redactor: &Redactor) -> Option<Origin> {
        redactor.changed_text(&self.file).map(|file| Origin { file: file.into(), line: self.line })
    }
}

impl Redact for ResourceId {
    fn redacted(&self, redactor: &Redactor) -> Option<ResourceId> {
        redact_fields!(self, redactor, name, scope)
    }
}

impl Redact for Change {
    fn redacted(&self, redactor: &Redactor) -> Option<Change> {
        let mut shown = redact_fields!(self, redactor, resource);
        // As in the pair `{name: API_TOKEN, value: x}`, a resource's name can tell that its value is a secret.
        let naming = redactor.naming_of_key(&self.resource.name);
        if let Some(before) = redacted_attributes(redactor, naming, &self.before, Some(&self.after)) {
            shown.get_or_insert_with(|| self.clone()).before = ResourceState::Present(before);
        }
        if let Some(after) = redacted_attributes(redactor, naming, &self.after, None) {
            shown.get_or_insert_with(|| self.clone()).after = ResourceState::Present(after);
        }
        shown
    }
}

/// An attribute is also hidden where the `later` one has a secret, since it is then the old secret.
fn redacted_attributes(
    redactor: &Redactor,
    resource_naming: Naming,
    state: &ResourceState,
    later: Option<&ResourceState>,
) -> Option<Map> {
    let ResourceState::Present(attributes) = state else { return None };
    let mut hidden = attributes.clone();
    for (key, value) in attributes {
        let is_value = key.as_str().is_some_and(|key| PAIR_VALUES.contains(&key));
        let by_name = is_value.then(|| redactor.changed_under(value, resource_naming)).flatten();
        let by_successor = || match later? {
            ResourceState::Present(later) => redactor.replaced_by(value, later.get(key)?),
            _ => None,
        };
        if let Some(redacted) = by_name.or_else(by_successor) {
            hidden.insert(key, redacted);
        }
    }
    hidden.redacted(redactor).or_else(|| (hidden != *attributes).then_some(hidden))
}
