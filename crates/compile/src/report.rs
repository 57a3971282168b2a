//! Collecting a compile's errors, so that all independent ones are told at once.

use natron_model::{Diagnostic, Diagnostics, Excerpt};
use natron_value::Origin;

use crate::tree::Tree;

/// More would help nobody, and each suggestion searches every name.
const MOST_ERRORS: usize = 100;

pub struct Report<'a> {
    tree: &'a Tree,
    errors: Vec<Diagnostic>,
}

/// An error at a place, where that is known.
pub fn problem(origin: Option<&Origin>, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).at(origin.cloned())
}

/// Logs a likely mistake that Salt lets pass, so that working trees keep working.
pub fn warn(origin: Option<&Origin>, message: impl Into<String>) {
    crate::remarks::warn(problem(origin, message));
}

impl<'a> Report<'a> {
    pub fn new(tree: &'a Tree) -> Report<'a> {
        Report { tree, errors: Vec::new() }
    }

    pub fn is_full(&self) -> bool {
        self.errors.len() >= MOST_ERRORS
    }

    /// A broken import or a line in a loop is reported once, however often it is met.
    pub fn add(&mut self, error: Diagnostic) {
        let is_same = |known: &Diagnostic| known.origin == error.origin && known.message == error.message;
        if !self.is_full() && !self.errors.iter().any(is_same) {
            self.errors.push(error);
        }
    }

    pub fn error(&mut self, origin: Option<&Origin>, message: impl Into<String>) {
        self.add(problem(origin, message));
    }

    /// The line at another place that has a part in an error.
    pub fn excerpt(&self, origin: Option<&Origin>, caption: &str) -> Excerpt {
        let Some(origin) = origin else { return Excerpt::of("", 0, 0).captioned(caption) };
        let source = self.tree.source(&origin.file).unwrap_or_default();
        Excerpt::of(&source, origin.line, 0).captioned(format!("{caption} at {origin}"))
    }

    /// Gives each error that lacks them its source text, and the chain by which its file was reached.
    pub fn finish(self, chain_to: impl Fn(&Origin) -> Vec<String>) -> Result<(), Diagnostics> {
        if self.errors.is_empty() && !self.tree.is_suspended() {
            return Ok(());
        }
        let complete = |mut error: Diagnostic| {
            let Some(origin) = &error.origin else { return error };
            if error.chain.is_empty() {
                error.chain = chain_to(origin);
            }
            let place = format!(" at {origin}");
            let quotes_it = |excerpt: &Excerpt| excerpt.caption.as_ref().is_none_or(|text| text.ends_with(&place));
            let is_quoted = error.excerpts.iter().any(quotes_it);
            match self.tree.source(&origin.file) {
                Some(source) if !is_quoted => error.quoting(&source),
                _ => error,
            }
        };
        let more = self.is_full().then(|| Diagnostic::new(format!("only the first {MOST_ERRORS} errors are shown")));
        Err(Diagnostics(self.errors.into_iter().map(complete).chain(more).collect()))
    }
}
