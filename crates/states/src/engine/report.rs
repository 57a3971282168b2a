//! The results of a run.

use natron_model::{StateResult, Verdict};
use natron_value::{Map, Value};

/// Each chunk's result under its tag, in the order in which they ran.
#[derive(Debug, Default)]
pub struct Report {
    pub results: Vec<(String, StateResult)>,
}

impl Report {
    /// Whether no state failed.
    pub fn succeeded(&self) -> bool {
        self.results.iter().all(|(_, result)| result.verdict != Verdict::Failed)
    }

    /// What `state.apply` returns.
    pub fn into_value(self) -> Value {
        self.results.into_iter().collect::<Map>().into()
    }
}
