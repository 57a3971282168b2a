//! Errors in users' files, with their place.

use std::fmt;

use natron_value::Origin;
use serde::{Deserialize, Serialize};

use crate::CallError;

/// One problem in a template, SLS, top or config file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnostic {
    pub message: String,
    pub origin: Option<Origin>,
    /// The source text at `origin`, then any other text that explains the problem.
    pub excerpts: Vec<Excerpt>,
    /// How the file was reached, innermost first: "imported from /srv/salt/web/init.sls:1".
    pub chain: Vec<String>,
    pub hint: Option<String>,
    #[serde(default)]
    pub kind: DiagnosticKind,
}

/// The problems that some code treats unlike the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DiagnosticKind {
    TemplateSyntax,
    /// It comes from [`CallError::Unanswered`].
    Unanswered,
    #[default]
    #[serde(other)]
    Other,
}

/// A few numbered lines with one of them marked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Excerpt {
    /// What the lines are, unless they are the source at the diagnostic's origin.
    pub caption: Option<String>,
    pub lines: Vec<(u32, String)>,
    pub marked: u32,
}

impl Excerpt {
    /// Line `marked` of `text`, with `context` lines on each side.
    pub fn of(text: &str, marked: u32, context: u32) -> Excerpt {
        const WIDEST: usize = 200;
        let shorten = |line: &str| match line.char_indices().nth(WIDEST) {
            // A word that is cut short could be a secret that redaction no longer knows.
            Some((end, _)) => format!("{}…", line[..end].trim_end_matches(|c: char| !c.is_whitespace() && c != ',')),
            None => line.to_owned(),
        };
        let lines = (1..)
            .zip(text.trim_start_matches('\u{feff}').lines())
            .skip_while(|(number, _)| *number < marked.saturating_sub(context))
            .take_while(|(number, _)| *number <= marked.saturating_add(context))
            .map(|(number, line)| (number, shorten(line)))
            .collect();
        Excerpt { caption: None, lines, marked }
    }

    #[must_use]
    pub fn captioned(self, caption: impl Into<String>) -> Excerpt {
        Excerpt { caption: Some(caption.into()), ..self }
    }
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), ..Diagnostic::default() }
    }

    #[must_use]
    pub fn at(self, origin: impl Into<Option<Origin>>) -> Diagnostic {
        Diagnostic { origin: origin.into(), ..self }
    }

    /// Shows the origin's line of `source`, which is the text of the origin's file.
    #[must_use]
    pub fn quoting(mut self, source: &str) -> Diagnostic {
        if let Some(origin) = &self.origin {
            self.excerpts.insert(0, Excerpt::of(source, origin.line, 1));
        }
        self
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Into<Option<String>>) -> Diagnostic {
        Diagnostic { hint: hint.into(), ..self }
    }

    #[must_use]
    pub fn of_kind(self, kind: DiagnosticKind) -> Diagnostic {
        Diagnostic { kind, ..self }
    }

    /// For a problem that tells of a failed call.
    #[must_use]
    pub fn caused_by(self, error: &CallError) -> Diagnostic {
        match error {
            CallError::Unanswered(_) => self.of_kind(DiagnosticKind::Unanswered),
            _ => self,
        }
    }

    /// For a function that renders a template. Unlike `?`, it keeps the kind.
    pub fn into_call_error(self) -> CallError {
        match self.kind {
            DiagnosticKind::Unanswered => CallError::Unanswered(self.to_string()),
            _ => self.into(),
        }
    }

    /// Every text that can quote a value.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let quoted = self.excerpts.iter_mut().flat_map(|excerpt| &mut excerpt.lines).map(|(_, line)| line);
        quoted.chain([&mut self.message]).chain(&mut self.hint)
    }

    /// Hints at the candidate that `name` nearly matches, if there is one.
    #[must_use]
    pub fn suggesting<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        match crate::nearest(name, candidates) {
            Some(near) => self.with_hint(format!("did you mean '{near}'?")),
            None => self,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.origin {
            write!(f, "{origin}: ")?;
        }
        f.write_str(&self.message)?;
        for excerpt in &self.excerpts {
            if let Some(caption) = &excerpt.caption {
                write!(f, "\n  {caption}:")?;
            }
            let width = excerpt.lines.last().map_or(1, |(number, _)| number.to_string().len());
            for (number, text) in &excerpt.lines {
                let mark = if *number == excerpt.marked { '>' } else { ' ' };
                write!(f, "\n{}", format!("  {mark} {number:>width$} | {text}").trim_end())?;
            }
        }
        for link in &self.chain {
            write!(f, "\n  {link}")?;
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\n  hint: {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

/// All the independent problems that one piece of work found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Diagnostics {
        Diagnostics(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}

impl From<crate::FileError> for Diagnostics {
    fn from(error: crate::FileError) -> Diagnostics {
        Diagnostic::new(error.0).into()
    }
}
