//! `file.replace` and `file.comment`: edits by regular expression.

use natron_model::{CallError, CallResult};
use natron_regex::{Flags, Regex};

use super::bytewise::{self, MARK};
use super::{FilePattern, TextFile};

/// Where text goes that a file lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Start,
    End,
}

impl Edge {
    pub fn from_flags(append: bool, prepend: bool) -> CallResult<Option<Edge>> {
        match (append, prepend) {
            (true, true) => Err(CallError::failed("Only one of append and prepend_if_not_found is permitted")),
            _ => Ok(append.then_some(Edge::End).or(prepend.then_some(Edge::Start))),
        }
    }

    /// `text` with `addition` on lines of its own at this edge. `addition` ends in `ending`.
    pub fn add(self, text: &str, addition: &str, ending: &str) -> String {
        match self {
            Edge::Start => format!("{addition}{text}"),
            Edge::End if text.is_empty() || text.ends_with('\n') => format!("{text}{addition}"),
            Edge::End => format!("{text}{ending}{addition}"),
        }
    }
}

pub struct PatternReplacement<'a> {
    pub pattern: &'a str,
    pub flags: Flags,
    pub with: &'a str,
    /// Whether backslashes in `with` are plain characters.
    pub is_literal: bool,
    /// 0 replaces every match.
    pub count: usize,
    pub if_not_found: Option<Edge>,
    /// What is added then, in place of `with`.
    pub addition: Option<&'a str>,
    /// Whether the file's encoding was named. Salt then searches characters, and `\w` and its kin know all letters.
    pub is_unicode: bool,
}

impl PatternReplacement<'_> {
    fn file_pattern(&self) -> FilePattern<'_> {
        match (self.is_unicode, self.is_literal) {
            (true, _) => FilePattern::unicode(self.pattern, self.flags),
            (false, true) => FilePattern::new(self.pattern, self.flags),
            (false, false) => FilePattern::new(self.pattern, self.flags).by_bytes_if_named_in(self.with),
        }
    }

    /// The file with the text that this is to be applied to.
    pub fn subject(&self, file: TextFile) -> TextFile {
        if self.file_pattern().sees_mark() { file.with_mark_as_text() } else { file }
    }

    pub fn is_found(&self, text: &str) -> CallResult<bool> {
        self.file_pattern().is_found(text)
    }

    pub fn apply(&self, text: &str) -> CallResult<String> {
        let (replaced, matches) = self.file_pattern().replace(text, self.with, self.is_literal, self.count)?;
        let addition = self.addition.unwrap_or(self.with);
        let (mark, body) = text.split_at(if text.starts_with(MARK) { MARK.len_utf8() } else { 0 });
        match self.if_not_found {
            Some(edge) if matches == 0 && !self.has_lines(body, addition) => {
                Ok(mark.to_owned() + &edge.add(body, &format!("{addition}\n"), "\n"))
            }
            _ => Ok(replaced),
        }
    }

    /// Whether an earlier run has added `lines` already.
    fn has_lines(&self, text: &str, lines: &str) -> bool {
        let framed = |text: &str| {
            let framed = format!("\n{text}\n").replace("\r\n", "\n");
            if self.flags.contains(Flags::IGNORECASE) { framed.to_lowercase() } else { framed }
        };
        framed(text).contains(&framed(lines))
    }
}

/// Puts `mark` before the lines that `pattern` matches at their start.
pub fn comment_lines(text: &str, pattern: &str, mark: &str) -> CallResult<String> {
    change_lines(text, pattern, |line| format!("{mark}{line}"))
}

/// Takes `mark` off the lines in which `pattern` follows it.
pub fn uncomment_lines(text: &str, pattern: &str, mark: &str) -> CallResult<String> {
    let pattern = format!(r"{}\s*(?:{})", natron_regex::escape(mark), pattern.trim_start_matches('^'));
    change_lines(text, &pattern, |line| line.trim_start_matches(|c| mark.contains(c)).to_owned())
}

fn change_lines(text: &str, pattern: &str, change: impl Fn(&str) -> String) -> CallResult<String> {
    let regex = Regex::new(pattern, Flags::NONE)?;
    let by_bytes =
        bytewise::names_bytes(pattern).then(|| Regex::new(&bytewise::pattern(pattern), Flags::ASCII)).transpose()?;
    let is_match = |line: &str| -> CallResult<bool> {
        let matches_bytes = by_bytes.as_ref().map_or(Ok(false), |regex| regex.is_at_start(&bytewise::text(line)))?;
        Ok(matches_bytes || regex.is_at_start(line)?)
    };
    let mut changed = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        if is_match(line)? || is_match(&line.replace("\r\n", "\n"))? {
            changed += &change(line);
        } else {
            changed += line;
        }
    }
    Ok(changed)
}
