//! What would change for each minion if another tree took the live one's place.
//!
//! A render worker turns each tree into a [`Desired`]. `states` and `files` compare two of those, and `groups` joins
//! the minions that have the same [`Difference`].

mod desired;
mod files;
mod groups;
mod states;

use natron_model::{Files, MinionId};
use natron_secrets::Secrets;
use natron_value::{Origin, Value};
use serde::{Deserialize, Serialize};

use crate::{CheckReport, Kind, Minions, Problem, Reviewed, Severity};

pub use self::desired::Desired;
pub use self::groups::{Groups, ID_PLACEHOLDER};

/// What `fleet.diff` returns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DiffReport {
    pub compared: Vec<Replacement>,
    /// Largest first.
    pub groups: Vec<Group>,
    /// Minions whose difference did not fit in the report.
    pub changed_but_not_shown: Vec<MinionId>,
    pub unchanged: Vec<MinionId>,
    /// The problems that the change brings, and those that stood in the way of comparing.
    pub check: CheckReport,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replacement {
    pub live: String,
    pub proposed: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    #[serde(flatten)]
    pub members: Minions,
    /// Whether [`ID_PLACEHOLDER`] stands for each minion's own id.
    pub has_id_placeholder: bool,
    #[serde(flatten)]
    pub difference: Difference,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Difference {
    pub states: Vec<StateChange>,
    pub files: Vec<FileChange>,
    /// The SLS that are left out on both sides, with what only they include, since a call in them has no answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_compared: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    Removed,
    Changed,
    Reordered,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StateChange {
    pub change: Change,
    pub id: String,
    pub function: String,
    pub name: String,
    pub place: Option<Origin>,
    pub arguments: Vec<ArgumentChange>,
    /// For a state that was reordered, the ID of the one that it now follows. `None` if it comes first.
    pub after: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArgumentChange {
    /// Such as `mode`, or `context:port` within a mapping.
    pub argument: String,
    /// `None` where the argument is not given.
    pub old: Option<Value>,
    pub new: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileChange {
    /// A file that is `Removed` is no longer managed. It stays on the minion.
    pub change: Change,
    /// A path on the minion, or the `salt://` URL of something else that a state reads, such as a script.
    pub path: String,
    /// The hunks of a unified diff.
    pub diff: String,
    /// What the diff does not show.
    pub note: Option<String>,
}

/// One tree's review for one minion.
pub struct Side<'a> {
    pub reviewed: Reviewed,
    pub files: &'a dyn Files,
}

/// The problems worth telling, and the difference unless one of them hides it. `left_out` are the SLS that neither
/// side describes, and `secrets` has both pillars'.
pub fn compare(
    live: Side,
    proposed: Side,
    left_out: Vec<String>,
    mut secrets: Secrets,
) -> (Vec<Problem>, Option<Difference>) {
    let difference = live.reviewed.desired.as_ref().zip(proposed.reviewed.desired.as_ref()).map(|(old, new)| {
        for state in old.states.iter().chain(&new.states) {
            secrets.learn_state(&state.module, &state.name.as_str().into(), &state.args);
        }
        [old, new].into_iter().for_each(|desired| secrets.follow(&desired.trail));
        let redactor = secrets.redactor();
        let files = files::compare((old, live.files), (new, proposed.files), &redactor);
        let states = states::compare(&old.states, &new.states, &redactor);
        let not_compared = if states.is_empty() && files.is_empty() { Vec::new() } else { left_out };
        Difference { states, files, not_compared }
    });
    (problems_of_change(live.reviewed.problems, proposed.reviewed.problems), difference)
}

fn problems_of_change(mut live: Vec<Problem>, mut proposed: Vec<Problem>) -> Vec<Problem> {
    let hides_all = |problem: &Problem| {
        problem.severity < Severity::Warning && matches!(problem.kind, Kind::Pillar | Kind::Compile | Kind::Unanswered)
    };
    let messages = |problems: &[Problem]| -> std::collections::HashSet<String> {
        problems.iter().map(|problem| problem.message.clone()).collect()
    };
    let before = messages(&live);
    let after = messages(&proposed);
    proposed
        .retain(|problem| hides_all(problem) || problem.kind == Kind::Template || !before.contains(&problem.message));
    live.retain(|problem| hides_all(problem) && !after.contains(&problem.message));
    live.iter_mut()
        .for_each(|problem| problem.chain.insert(0, "in the live tree, which the change is compared with".to_owned()));
    proposed.extend(live);
    proposed
}
