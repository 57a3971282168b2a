//! `file.replace` and `file.comment`: edits by regular expression.

use natron_model::pyregex::{Flags, Regex, Template};
use natron_model::{CallError, CallResult};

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

/// Compiles a pattern for searching a file's text. Salt searches bytes, to which `\w` and its kin are only ASCII.
pub fn file_regex(pattern: &str, flags: Flags, text: &str) -> CallResult<Regex> {
    unicode_regex(pattern, flags | Flags::ASCII.when(!text.is_ascii()), text)
}

/// `$` finds the end of a line whether that is LF or CRLF.
fn unicode_regex(pattern: &str, flags: Flags, text: &str) -> CallResult<Regex> {
    Ok(Regex::new(pattern, flags | Flags::CRLF.when(text.contains("\r\n")))?)
}

pub struct Replacement<'a> {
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

impl Replacement<'_> {
    pub fn regex(&self, text: &str) -> CallResult<Regex> {
        let compile = if self.is_unicode { unicode_regex } else { file_regex };
        compile(self.pattern, self.flags, text)
    }

    pub fn apply(&self, text: &str) -> CallResult<String> {
        let regex = self.regex(text)?;
        let template = if self.is_literal { Template::literal(self.with) } else { regex.template(self.with)? };
        let (replaced, matches) = regex.replace(text, &template, self.count)?;
        let addition = self.addition.unwrap_or(self.with);
        match self.if_not_found {
            Some(edge) if matches == 0 && !self.has_lines(text, addition) => {
                Ok(edge.add(text, &format!("{addition}\n"), "\n"))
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
    let pattern = format!(r"{}\s*(?:{})", natron_model::pyregex::escape(mark), pattern.trim_start_matches('^'));
    change_lines(text, &pattern, |line| line.trim_start_matches(|c| mark.contains(c)).to_owned())
}

fn change_lines(text: &str, pattern: &str, change: impl Fn(&str) -> String) -> CallResult<String> {
    let regex = Regex::new(pattern, Flags::NONE)?;
    let lines = text.split_inclusive('\n');
    lines
        .map(|line| {
            let matches = regex.is_at_start(line)? || regex.is_at_start(&line.replace("\r\n", "\n"))?;
            Ok(if matches { change(line) } else { line.to_owned() })
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_may_end_in_crlf() {
        let replace = |pattern, with| {
            let flags = Flags::MULTILINE;
            let replacement = Replacement {
                pattern,
                flags,
                with,
                is_literal: false,
                count: 0,
                if_not_found: None,
                addition: None,
                is_unicode: false,
            };
            replacement.apply("a=1\r\nb=1 \r\n").unwrap()
        };
        assert_eq!(replace("^a=1$", "a=2"), "a=2\r\nb=1 \r\n");
        assert_eq!(replace(" +$", ""), "a=1\r\nb=1\r\n");
        assert_eq!(replace(r"\r$", ""), "a=1\nb=1 \n");
    }
}
