//! A regular expression that is run on a file's text.

use std::borrow::Cow;

use natron_model::CallResult;
use natron_regex::{Flags, Regex, Template, lone_returns};

use super::bytewise;

#[derive(Clone, Copy)]
pub struct FilePattern<'p> {
    source: &'p str,
    flags: Flags,
    unit: MatchUnit,
}

/// What a pattern steps over.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MatchUnit {
    Bytes,
    /// Characters, of which `\w` and its kin know only ASCII, as they do in Salt's search of bytes.
    Characters,
    /// Characters, as when Salt is given the file's encoding.
    Unicode,
}

impl<'p> FilePattern<'p> {
    /// For a file whose encoding was not named.
    pub fn new(source: &'p str, flags: Flags) -> FilePattern<'p> {
        FilePattern { source, flags, unit: MatchUnit::Characters }.by_bytes_if_named_in(source)
    }

    pub fn unicode(source: &'p str, flags: Flags) -> FilePattern<'p> {
        FilePattern { source, flags, unit: MatchUnit::Unicode }
    }

    /// Matches bytes if a pattern or a replacement names any.
    pub(super) fn by_bytes_if_named_in(self, source: &str) -> FilePattern<'p> {
        let is_by_bytes = self.unit == MatchUnit::Characters && bytewise::names_bytes(source);
        if is_by_bytes { FilePattern { unit: MatchUnit::Bytes, ..self } } else { self }
    }

    /// Whether a file's byte-order mark belongs in the text that it is given. Otherwise `^` is to match after the mark.
    pub fn sees_mark(self) -> bool {
        self.unit == MatchUnit::Bytes || bytewise::names_mark(self.source)
    }

    /// The expression, and the text that it is to run on.
    fn prepare(self, text: &str) -> CallResult<(Regex, Cow<'_, str>)> {
        let is_ascii_only = self.unit != MatchUnit::Unicode && !text.is_ascii();
        let flags = self.flags | Flags::ASCII.when(is_ascii_only);
        if self.unit != MatchUnit::Bytes {
            return Ok((Regex::new(self.source, flags)?, text.into()));
        }
        // A mistake is reported in the pattern as it was written.
        let as_written = |error| Regex::new(self.source, flags).err().unwrap_or(error);
        let regex = Regex::new(&bytewise::pattern(self.source), flags).map_err(as_written)?;
        Ok((regex, bytewise::text(text).into()))
    }

    /// `$` also finds the end of a line that ends in CRLF.
    pub fn is_found(self, text: &str) -> CallResult<bool> {
        let (regex, text) = self.prepare(text)?;
        if regex.is_found(&text)? {
            return Ok(true);
        }
        Ok(regex.for_crlf_in(&text)?.map_or(Ok(false), |regex| regex.is_found(&text))?)
    }

    /// The new text, and the number of matches. A `count` of 0 replaces all.
    pub(super) fn replace(self, text: &str, with: &str, is_literal: bool, count: usize) -> CallResult<(String, usize)> {
        let (regex, text) = self.prepare(text)?;
        let template = match (is_literal, self.unit) {
            (true, _) => Template::literal(with),
            (false, MatchUnit::Bytes) => regex.template(&bytewise::pattern(with))?,
            (false, _) => regex.template(with)?,
        };
        let (new, matches) = replace_in_lines(&regex, &text, &template, count)?;
        Ok((if self.unit == MatchUnit::Bytes { bytewise::characters(&new) } else { new }, matches))
    }
}

/// Python's `$` matches between the CR and the LF of a line ending. Natron keeps that for an edit which deals with the
/// ending itself: one that names a CR, or whose matches include an ending and do not split it. For any other edit, `$`
/// matches before the CR.
fn replace_in_lines(regex: &Regex, text: &str, template: &Template, count: usize) -> CallResult<(String, usize)> {
    let Some(before_crlf) = regex.for_crlf_in(text)?.filter(|_| !template.writes('\r')) else {
        return Ok(regex.replace(text, template, count)?);
    };
    if takes_in_an_ending(regex, text)? {
        let (new, matches) = regex.replace(text, template, count)?;
        if lone_returns(&new) <= lone_returns(text) {
            return Ok((new, matches));
        }
    }
    Ok(before_crlf.replace(text, template, count)?)
}

fn takes_in_an_ending(regex: &Regex, text: &str) -> CallResult<bool> {
    for groups in regex.find_all(text) {
        if groups?.get(0).is_some_and(|all| all.as_str().contains(['\r', '\n'])) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use natron_host::fs::stray;

    use super::*;

    fn replaced(pattern: &str, with: &str, content: &[u8]) -> Vec<u8> {
        let pattern = FilePattern::new(pattern, Flags::MULTILINE).by_bytes_if_named_in(with);
        stray::encode(&pattern.replace(&stray::decode(content), with, false, 0).unwrap().0)
    }

    #[test]
    fn a_line_ends_once() {
        for (pattern, with, old, new) in [
            ("^a=1$", "a=2", "a=1\r\na=1\n", "a=2\r\na=2\n"),
            (" +$", "", "a \r\nb \rc \r\n", "a\r\nb \rc\r\n"),
            ("(?<!;)$", ";", "a\r\nb;\r\nc", "a;\r\nb;\r\nc;"),
            ("([^;\n])$", r"\1;", "a\r\nb;\r\n", "a;\r\nb;\r\n"),
            ("^(a=(?!.*quiet).*)$", r"\1 quiet", "a=1\r\n", "a=1 quiet\r\n"),
            // The rest are Python's results.
            (r"([^\r\n])$", r"\1\r", "a\r\nb\n", "a\r\nb\r\n"),
            (r"(\S)$", r"\1\r", "a\r\nb\n", "a\r\nb\r\n"),
            (r"(?<!\x0d)$(?=\n)", "\r", "a\r\nb\n", "a\r\nb\r\n"),
            (r"\r$", "", "a\r\nb\n", "a\nb\n"),
            (r"\s+$", "", "a \r\nb", "a\nb"),
            (r"^a.*$\n", "", "a\r\nb\r\n", "b\r\n"),
        ] {
            assert_eq!(replaced(pattern, with, old.as_bytes()), new.as_bytes(), "{pattern}");
            assert_eq!(replaced(pattern, with, new.as_bytes()), new.as_bytes(), "{pattern} again");
        }
        assert_eq!(replaced(".$", "", b"ab\r\n"), b"ab\n");
    }

    #[test]
    fn byte_escapes_match_bytes() {
        let cases: [(&str, &str, &[u8], &[u8]); 9] = [
            (r"\xe9", "é", b"\xe9 \xc3\xa9", "é é".as_bytes()),
            (r"(?i)\351", "e", b"\xe9\xc9", b"e\xc9"),
            (r"[\x80-\xff]", "?", b"a\xe9\xc3\xa9", b"a???"),
            (r"[^\x00-\x7f]", "?", "aé".as_bytes(), b"a??"),
            (r"ü\xc2\xa0", " ", "aü\u{a0}à".as_bytes(), "a à".as_bytes()),
            (r"\xe2\x80[\x9c\x9d]", "'", "“a”…".as_bytes(), "'a'…".as_bytes()),
            ("é", r"\351", "é".as_bytes(), b"\xe9"),
            (r"\\xe9", "e", b"\\xe9\xe9", b"e\xe9"),
            ("[äö].", "_", "äüß".as_bytes(), "_ß".as_bytes()),
        ];
        for (pattern, with, old, new) in cases {
            assert_eq!(replaced(pattern, with, old), new, "{pattern}");
        }
    }
}
