//! Rewrites a template in Salt's dialect as one that minijinja runs with Python's meaning.
//!
//! [`tags`] respells what minijinja's parser would refuse. The parsed template is then written out again, with
//! every operation on a value as a filter from `intrinsics`, and with every piece on the line that it came from.
//! So minijinja keeps control flow, scopes, macros and inheritance, and its errors cite the user's lines.

mod expressions;
mod imports;
mod macros;
mod reserved;
mod statements;
mod tags;

use std::collections::{BTreeSet, VecDeque};

use minijinja::machinery::{self, Span};

use super::options::Options;

pub struct Lowered {
    pub text: String,
    /// The variables that the template assigns anywhere.
    pub assigned: Vec<String>,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub message: String,
    pub line: u32,
    pub hint: Option<String>,
}

impl SyntaxError {
    fn new(message: impl Into<String>, at: Span) -> SyntaxError {
        SyntaxError { message: message.into(), line: at.start_line.into(), hint: None }
    }
}

impl From<minijinja::Error> for SyntaxError {
    fn from(error: minijinja::Error) -> SyntaxError {
        let message = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        SyntaxError { message, line: error.line().unwrap_or(1) as u32, hint: None }
    }
}

type Result<T = ()> = std::result::Result<T, SyntaxError>;

/// `source` has `\n` for its line ends. `removed_line` is one that was taken out of it, and still counts.
pub fn lower(source: &str, options: &Options, removed_line: Option<u32>) -> Result<Lowered> {
    let lowered = || {
        let syntax = options.syntax()?;
        let (respelled, loads) = tags::respell(source, &syntax)?;
        let template = machinery::parse(&respelled, "", syntax)?;
        let mut writer =
            Writer { newline: &options.newline_sequence, removed_line, loads, line: 1, ..Writer::default() };
        writer.statement(&template)?;
        Ok(writer.finish())
    };
    lowered().map_err(|error: SyntaxError| SyntaxError { line: true_line(error.line, removed_line), ..error })
}

fn true_line(line: u32, removed: Option<u32>) -> u32 {
    line + u32::from(removed.is_some_and(|removed| line >= removed))
}

#[derive(Default)]
struct Writer<'a> {
    out: String,
    /// The line that `out` has reached.
    line: u32,
    removed_line: Option<u32>,
    newline: &'a str,
    /// What the parser does not keep about each `import`, `from` and `include`, in order.
    loads: VecDeque<tags::Load>,
    assigned: BTreeSet<&'a str>,
    /// What the innermost macro's body uses.
    uses: macros::Uses<'a>,
    /// Each macro's uses, with the place in `out` where its body starts.
    closures: Vec<(usize, macros::Uses<'a>)>,
    /// Whether `break` and `continue` have a loop to act on.
    can_jump: bool,
    /// Whether the statements may run many times.
    repeats: bool,
}

impl Writer<'_> {
    fn put(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    /// Catches up with a line of the source, inside a tag.
    fn reach(&mut self, span: Span) -> &mut Self {
        let line = true_line(span.start_line.into(), self.removed_line);
        self.out.extend((self.line..line).map(|_| '\n'));
        self.line = self.line.max(line);
        self
    }

    /// Catches up with a line of the source, between tags.
    fn start(&mut self, span: Span) -> &mut Self {
        if self.line < true_line(span.start_line.into(), self.removed_line) {
            self.put("{# ").reach(span).put(" #}");
        }
        self
    }

    /// Writes a string literal that stays on one line.
    fn quote(&mut self, text: &str) -> &mut Self {
        self.out.push('"');
        for c in text.chars() {
            match c {
                '"' | '\\' => self.out.extend(['\\', c]),
                '\n' => self.out.push_str("\\n"),
                _ => self.out.push(c),
            }
        }
        self.put("\"")
    }

    fn finish(self) -> Lowered {
        let text = macros::with_closures(self.out, self.closures, &self.assigned);
        Lowered { text, assigned: self.assigned.into_iter().map(str::to_owned).collect() }
    }
}
