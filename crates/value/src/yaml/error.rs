//! Errors, and the likely cause of each syntax error.

use super::libyaml::{Mark, SyntaxError};
use super::{false_space_name, misplaced_false_space};

/// Why a document could not be loaded. Lines and columns count from 1, in the text that was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} at line {line}, column {column}")]
pub struct Error {
    pub message: String,
    pub line: u32,
    pub column: u32,
    /// A second line that explains the first, such as where a duplicate key was first set.
    pub related: Option<(String, u32)>,
    pub hint: Option<String>,
}

impl Error {
    pub(super) fn new(message: impl Into<String>, at: Mark) -> Error {
        Error { message: message.into(), line: at.line, column: at.column, related: None, hint: None }
    }

    pub(super) fn with_related(self, note: impl Into<String>, line: u32) -> Error {
        Error { related: Some((note.into(), line)), ..self }
    }

    pub(super) fn with_hint(self, hint: impl Into<String>) -> Error {
        Error { hint: Some(hint.into()), ..self }
    }

    pub(super) fn from_syntax(error: SyntaxError, text: &str) -> Error {
        match error {
            SyntaxError::Character(offset) => forbidden_character(text, offset),
            SyntaxError::Grammar { problem, at, context } => explain(problem, at, context, text),
        }
    }
}

fn forbidden_character(text: &str, offset: usize) -> Error {
    let (before, rest) = text.split_at(text.floor_char_boundary(offset));
    let code = rest.chars().next().map_or(0, u32::from);
    let line = 1 + before.matches('\n').count() as u32;
    let column = 1 + before.chars().rev().take_while(|c| *c != '\n').count() as u32;
    let hint = match code {
        0 => "the file may be saved as UTF-16; save it as UTF-8".to_owned(),
        _ => format!("remove it, or write it as \\u{code:04x} inside double quotes"),
    };
    Error::new(format!("the control character U+{code:04X} is not allowed"), Mark { line, column }).with_hint(hint)
}

fn explain(problem: String, at: Mark, context: Option<(String, Mark)>, text: &str) -> Error {
    let (reading, began) = context.unwrap_or((String::new(), at));
    // These are noticed only further on, so the mistake is where the construct began.
    let is_unfinished =
        problem.contains("expected ':'") || reading.contains("quoted scalar") && problem.contains("unexpected");
    let last_line = text.lines().count().max(1) as u32;
    let at = if is_unfinished || at.line > last_line { began } else { at };

    let line = text.lines().nth(at.line as usize - 1).unwrap_or_default();
    if let Some(tab) = line.chars().take_while(|c| matches!(c, ' ' | '\t' | '-')).position(|c| c == '\t') {
        return Error::new("a tab is used as indentation", Mark { column: tab as u32 + 1, ..at })
            .with_hint("YAML is indented with spaces only; replace the tab");
    }
    let above = (at.line as usize).checked_sub(2).and_then(|index| text.lines().nth(index));
    let hint = match (line.chars().find_map(false_space_name), above.and_then(misplaced_false_space)) {
        (Some(space), _) => Some(format!("the line holds {space}, which YAML does not count as a space")),
        (_, Some(space)) => Some(format!("the line above holds {space}, which YAML does not count as a space")),
        (None, None) => likely_cause(&problem, &reading, line, at),
    };
    let mut error = Error { hint, ..Error::new(problem, at) };
    if began.line != at.line {
        error = error.with_related(format!("{reading} that begins here"), began.line);
    }
    error
}

fn likely_cause(problem: &str, reading: &str, line: &str, at: Mark) -> Option<String> {
    let before: String = line.chars().take(at.column as usize - 1).collect();
    let found = line.chars().nth(at.column as usize - 1);
    let says = |words| problem.contains(words);
    let hint = if line.starts_with("<<<<<<<") || line.starts_with("=======") || line.starts_with(">>>>>>>") {
        "this line is a merge conflict marker"
    } else if line.contains("{%") {
        "this looks like Jinja, but the text is read as plain YAML"
    } else if says("cannot start any token") {
        return found.map(|c| format!("a value that starts with {c:?} must be quoted"));
    } else if reading.contains("alias") || reading.contains("anchor") || reading.contains("a tag") {
        "a value that starts with '*', '&' or '!' must be quoted"
    } else if says("escape") || says("hexdecimal") {
        "inside double quotes a backslash starts an escape; use single quotes, or double the backslash"
    } else if reading.contains("quoted scalar") {
        "the quote that opens here is never closed"
    } else if reading.contains("block scalar") {
        "the text of a '|' or '>' block starts on the next line; quote a value that starts with either"
    } else if says("mapping values are not allowed") && before.contains(": ") {
        "a value that contains ': ' or ends in ':' must be quoted"
    } else if says("mapping values are not allowed") {
        "the line above may lack its ':' or the space after it, or this line is indented too far"
    } else if says("sequence entries are not allowed") {
        "a list starts on the line after its key; quote a value that is '-' or starts with '- '"
    } else if says("expected ':'") {
        "a key needs ': ' after it; if this line continues a value, indent it further"
    } else if reading.contains("flow") {
        "a ',' or a closing bracket is missing, or a value that starts with '[' or '{' needs quotes"
    } else if before.trim().is_empty() {
        "this line is not indented like the others at its level"
    } else if before.trim_end().ends_with(['"', '\'', ']', '}']) {
        "text follows a closing quote or bracket; put quotes around the whole value"
    } else {
        return None;
    };
    Some(hint.to_owned())
}
