//! What a state reports, in Salt's terms.

use natron_model::{CallError, CallResult, Verdict};
use natron_value::{Map, Value};

/// Fails a state, from its function or from one of its actions.
pub fn fail<T>(comment: impl Into<String>) -> CallResult<T> {
    Err(CallError::failed(comment))
}

/// What a state reports.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    pub comment: String,
    pub changes: Map,
    pub warnings: Vec<String>,
    /// Reported in place of the chunk's name.
    pub name: Option<Value>,
    /// Whether its changes set off no `watch`, `onchanges`, `listen` or `prereq`. Salt calls this `skip_req`.
    pub is_cosmetic: bool,
    /// Further keys of the result, such as the `data` of `http.query`.
    pub extra: Map,
}

impl Outcome {
    pub fn new(verdict: Verdict, comment: impl Into<String>, changes: Map) -> Outcome {
        Outcome {
            verdict,
            comment: comment.into(),
            changes,
            warnings: Vec::new(),
            name: None,
            is_cosmetic: false,
            extra: Map::new(),
        }
    }

    pub fn changed(comment: impl Into<String>, changes: Map) -> Outcome {
        Outcome::new(Verdict::Succeeded, comment, changes)
    }

    pub fn unchanged(comment: impl Into<String>) -> Outcome {
        Outcome::new(Verdict::Succeeded, comment, Map::new())
    }

    /// Add what was done before the failure with [`Outcome::with_changes`].
    pub fn failed(comment: impl Into<String>) -> Outcome {
        Outcome::new(Verdict::Failed, comment, Map::new())
    }

    /// Only for previews.
    pub fn pending(comment: impl Into<String>, changes: Map) -> Outcome {
        Outcome::new(Verdict::Pending, comment, changes)
    }

    #[must_use]
    pub fn with_changes(self, changes: Map) -> Outcome {
        Outcome { changes, ..self }
    }

    #[must_use]
    pub fn warn(mut self, warning: impl Into<String>) -> Outcome {
        self.warnings.push(warning.into());
        self
    }
}

impl From<CallError> for Outcome {
    fn from(error: CallError) -> Outcome {
        Outcome::failed(error.to_string())
    }
}
