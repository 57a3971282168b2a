//! The record of a state run, as it goes from the engine to the store. [`salt`] gives it Salt's shape at the edges.

mod revision;
pub mod salt;
mod stored;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use jiff::Timestamp;
use natron_value::{Size, Value};
use serde::{Deserialize, Serialize};

pub use self::revision::{Revision, TreeRevision};
use crate::state_result::for_each_text;
use crate::{StateResult, Verdict};

/// What stands in the place of a secret, or of what `no_log` hides.
pub const MASK: &str = "**********";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    /// `None` if the master that compiled the run did not say.
    pub revision: Option<TreeRevision>,
    pub is_dry_run: bool,
    #[serde(default)]
    pub scope: RunScope,
    pub started: Timestamp,
    pub finished: Timestamp,
    /// In the order of their run numbers.
    #[serde(with = "stored::states")]
    pub states: Vec<StateResult>,
    /// Whether Salt's shape is that of its only state, without a tag, as with `state.low`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_untagged: bool,
}

/// What a run can tell of its host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunScope {
    /// Everything that the top file assigns, with the minion's own pillar.
    Whole,
    #[default]
    Part,
    /// A part, which has changed something that the top file's states manage.
    Override,
    /// It has taken all of itself back.
    TakenBack,
    /// It took another run back.
    Undo,
    /// A hold kept it from starting.
    Held,
}

impl RunRecord {
    /// The record of a real run that no tree stands behind.
    pub fn of_states(states: Vec<StateResult>, scope: RunScope, started: Timestamp, finished: Timestamp) -> RunRecord {
        RunRecord { revision: None, is_dry_run: false, scope, started, finished, states, is_untagged: false }
    }

    /// Adds states that ran after all of its own.
    pub fn append(&mut self, later: impl IntoIterator<Item = StateResult>) {
        let first = self.states.last().map_or(0, |last| last.run_number + 1);
        self.states
            .extend(later.into_iter().zip(first..).map(|(state, run_number)| StateResult { run_number, ..state }));
    }

    /// Whether no state failed.
    pub fn succeeded(&self) -> bool {
        self.states.iter().all(|state| state.verdict != Verdict::Failed)
    }
}

/// What a job's function gave.
#[derive(Clone, Debug, PartialEq)]
pub enum Return {
    Data(Value),
    Run(Box<RunRecord>),
}

impl<T: Into<Value>> From<T> for Return {
    fn from(data: T) -> Return {
        Return::Data(data.into())
    }
}

impl From<RunRecord> for Return {
    fn from(record: RunRecord) -> Return {
        Return::Run(Box::new(record))
    }
}

impl Return {
    /// For an edge, where a run takes Salt's shape.
    pub fn into_value(self) -> Value {
        match self {
            Return::Data(data) => data,
            Return::Run(record) if record.is_untagged && record.states.len() == 1 => {
                record.states.into_iter().next().into()
            }
            Return::Run(record) => salt::write(record.states).into(),
        }
    }

    pub fn to_value(&self) -> Value {
        self.clone().into_value()
    }

    pub fn as_data(&self) -> Option<&Value> {
        if let Return::Data(data) = self { Some(data) } else { None }
    }

    pub fn as_run(&self) -> Option<&RunRecord> {
        if let Return::Run(record) = self { Some(record) } else { None }
    }

    /// The states to report on: those of a record, or of data that has Salt's shape of a run.
    pub fn states(&self) -> Option<Cow<'_, [StateResult]>> {
        match self {
            Return::Data(data) => salt::read(data).map(Cow::Owned),
            Return::Run(record) if record.is_untagged && record.states.len() == 1 => None,
            Return::Run(record) => Some(Cow::Borrowed(&record.states)),
        }
    }

    /// At least what it takes in a message, apart from a record's few own fields.
    pub fn size(&self) -> Size {
        match self {
            Return::Data(data) => Size::of(data),
            Return::Run(record) => record.states.iter().map(StateResult::size).sum(),
        }
    }

    /// Every text that can be long. Keys are left out.
    pub fn for_each_text(&mut self, visit: &impl Fn(&mut String)) {
        match self {
            Return::Data(data) => for_each_text(data, visit),
            Return::Run(record) => record.states.iter_mut().for_each(|state| state.for_each_text(visit)),
        }
    }
}
