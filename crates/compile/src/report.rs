//! Collecting a compile's errors, so that all independent ones are told at once.

use natron_model::{Diagnostic, Diagnostics, Excerpt};
use natron_value::{Origin, Size, yaml};

use crate::tree::Tree;

/// More would help nobody, and each suggestion searches every name.
const MOST_ERRORS: usize = 100;

/// How much data one compile may load and copy. Few lines can ask for billions of values.
const MOST_DATA: Size = Size { values: 4_000_000, bytes: 256 << 20 };

pub struct Problems<'a> {
    tree: &'a Tree,
    errors: Vec<Diagnostic>,
    /// Counted against [`MOST_DATA`].
    data: Size,
}

/// An error at a place, where that is known.
pub fn problem(origin: Option<&Origin>, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).at(origin.cloned())
}

/// Logs a likely mistake that Salt lets pass, so that working trees keep working.
pub fn warn(origin: Option<&Origin>, message: impl Into<String>) {
    crate::remarks::warn(problem(origin, message));
}

impl<'a> Problems<'a> {
    pub fn new(tree: &'a Tree) -> Problems<'a> {
        Problems { tree, errors: Vec::new(), data: Size::default() }
    }

    /// Whether further errors go unreported, so that looking for them is wasted.
    pub fn is_full(&self) -> bool {
        self.errors.len() >= MOST_ERRORS || self.has_too_much_data()
    }

    pub fn has_too_much_data(&self) -> bool {
        self.data.exceeds(MOST_DATA)
    }

    /// Counts data that is about to be kept or copied, and tells whether it may be. `cause` is what asks for it.
    #[must_use]
    pub fn admit(&mut self, size: Size, cause: &str, origin: Option<&Origin>) -> bool {
        let total = self.data + size;
        if total.exceeds(MOST_DATA) && !self.has_too_much_data() {
            let limit = format!("{} values or {} MiB", MOST_DATA.values, MOST_DATA.bytes >> 20);
            self.error(origin, format!("with {cause}, the data of this compile passes the limit of {limit}"));
        }
        self.data = total;
        !self.has_too_much_data()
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
            let Some(source) = self.tree.source(&origin.file) else { return error };
            let names_space = [Some(&error.message), error.hint.as_ref()].iter().flatten().any(|it| it.contains("(U+"));
            if let Some(space) = false_space_hint(&source, origin.line).filter(|_| !names_space) {
                error.hint = Some(error.hint.map_or(space.clone(), |hint| format!("{space}; {hint}")));
            }
            if is_quoted { error } else { error.quoting(&source) }
        };
        let more = (self.errors.len() >= MOST_ERRORS)
            .then(|| Diagnostic::new(format!("only the first {MOST_ERRORS} errors are shown")));
        Err(Diagnostics(self.errors.into_iter().map(complete).chain(more).collect()))
    }
}

/// Points to what only looks like a space on the line of an error, since nobody can see that in the excerpt.
fn false_space_hint(source: &str, line: u32) -> Option<String> {
    let text = source.trim_start_matches('\u{feff}').lines().nth(line.checked_sub(1)? as usize)?;
    let (space, column) = text.chars().zip(1..).find_map(|(c, column)| Some((yaml::false_space_name(c)?, column)))?;
    Some(format!("column {column} holds {space}, which does not count as a space"))
}
