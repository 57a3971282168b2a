//! The report of `git.latest`, which grows as its stages are done.

use natron_engine::Outcome;
use natron_model::CallResult;
use natron_value::Map;

use crate::git::states::join_sentences;

/// What has been done so far, or in a preview what would be.
#[derive(Default)]
pub struct GitProgress {
    pub sentences: Vec<String>,
    pub changes: Map,
}

impl GitProgress {
    /// Does work that gives a comment. A failure is reported with what had been done by then.
    pub fn track(work: impl FnOnce(&mut GitProgress) -> CallResult<String>) -> Outcome {
        let mut progress = GitProgress::default();
        let outcome = match work(&mut progress) {
            Ok(comment) => Outcome::unchanged(comment),
            Err(error) if progress.sentences.is_empty() => error.into(),
            Err(error) => Outcome::failed(format!("{error}\n\nChanges already made: {}", progress.summary())),
        };
        outcome.with_changes(progress.changes)
    }

    pub fn say(&mut self, sentence: impl Into<String>) {
        self.sentences.push(sentence.into());
    }

    pub fn summary(&self) -> String {
        join_sentences(&self.sentences)
    }
}
