//! Users' regular expressions, read and run as Python's `re` does.

mod syntax;
mod template;

use std::ops::BitOr;
use std::sync::OnceLock;

use fancy_regex::{RegexBuilder, RegexInput};

pub use template::Template;

/// The groups of one match. Find a named group's number with [`Regex::group_number`].
pub type Captures<'t> = fancy_regex::Captures<'t, str>;

const MOST_BACKTRACKS: usize = 20_000_000;
const LARGEST_PROGRAM: usize = 64 << 20;
/// How much longer than its input the result of a substitution may be.
const MOST_GROWTH_MIB: usize = 64;

/// Holds the whole message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The flags of `re`, with Python's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

impl Flags {
    pub const NONE: Flags = Flags(0);
    pub const IGNORECASE: Flags = Flags(2);
    pub const MULTILINE: Flags = Flags(8);
    pub const DOTALL: Flags = Flags(16);
    pub const VERBOSE: Flags = Flags(64);
    pub const ASCII: Flags = Flags(256);

    const NAMES: [(&str, &str, Flags); 7] = [
        ("I", "IGNORECASE", Flags::IGNORECASE),
        ("L", "LOCALE", Flags(4)),
        ("M", "MULTILINE", Flags::MULTILINE),
        ("S", "DOTALL", Flags::DOTALL),
        ("U", "UNICODE", Flags(32)),
        ("X", "VERBOSE", Flags::VERBOSE),
        ("A", "ASCII", Flags::ASCII),
    ];

    /// From a name such as `MULTILINE` or `m`, in any case.
    pub fn from_name(name: &str) -> Option<Flags> {
        let is_named = |short: &str, long: &str| name.eq_ignore_ascii_case(short) || name.eq_ignore_ascii_case(long);
        Flags::NAMES.iter().find(|(short, long, _)| is_named(short, long)).map(|(_, _, flag)| *flag)
    }

    pub fn from_number(number: i64) -> Option<Flags> {
        let all = Flags::NAMES.iter().fold(0, |bits, (_, _, flag)| bits | flag.0);
        u16::try_from(number).ok().filter(|bits| bits & !all == 0).map(Flags)
    }

    /// These flags if `condition` holds, and none otherwise.
    #[must_use]
    pub fn when(self, condition: bool) -> Flags {
        if condition { self } else { Flags::NONE }
    }

    pub fn contains(self, flags: Flags) -> bool {
        self.0 & flags.0 == flags.0
    }
}

impl BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

#[derive(Debug)]
pub struct Regex {
    pattern: String,
    flags: Flags,
    names: Vec<(String, usize)>,
    /// Whether it has a multi-line `$`, and leaves open what a line ends in by naming no CR.
    is_open_to_crlf: bool,
    compiled: fancy_regex::Regex,
    /// The same pattern without its empty matches. `None` if it has no others.
    non_empty: OnceLock<Option<fancy_regex::Regex>>,
}

impl Regex {
    pub fn new(pattern: &str, flags: Flags) -> Result<Regex, Error> {
        Regex::compile(pattern, flags, syntax::BEFORE_LF)
    }

    /// The same pattern with a multi-line `$` that matches before a CRLF of `text`, where Python's matches inside it.
    /// `None` if that makes no difference, or if the pattern names a CR and so deals with it itself.
    pub fn for_crlf_in(&self, text: &str) -> Result<Option<Regex>, Error> {
        if !self.is_open_to_crlf || !text.contains("\r\n") {
            return Ok(None);
        }
        let line_end = if lone_returns(text) == 0 { syntax::BEFORE_CR_OR_LF } else { syntax::BEFORE_CRLF_OR_LF };
        Regex::compile(&self.pattern, self.flags, line_end).map(Some)
    }

    fn compile(pattern: &str, flags: Flags, line_end: &str) -> Result<Regex, Error> {
        let invalid = |reason: String| Error(format!("the regular expression '{pattern}' is not valid: {reason}"));
        let translated = syntax::translate(pattern, flags, line_end).map_err(invalid)?;
        let compiled = builder(&translated.pattern, flags).build().map_err(|error| match error {
            // Its position is in the translation, which the user never sees.
            fancy_regex::Error::ParseError(_, reason) => invalid(reason.to_string()),
            other => invalid(other.to_string()),
        })?;
        Ok(Regex {
            pattern: pattern.to_owned(),
            flags,
            names: translated.names,
            is_open_to_crlf: translated.is_open_to_crlf,
            compiled,
            non_empty: OnceLock::new(),
        })
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.pattern
    }

    /// How many groups there are, not counting the whole match.
    pub fn groups(&self) -> usize {
        self.compiled.captures_len() - 1
    }

    pub fn group_number(&self, name: &str) -> Option<usize> {
        syntax::group_number(&self.names, name)
    }

    /// Whether `re.search` finds anything.
    pub fn is_found(&self, text: &str) -> Result<bool, Error> {
        self.compiled.is_match(text).map_err(|error| self.gave_up(&error))
    }

    /// Whether `re.match` finds anything.
    pub fn is_at_start(&self, text: &str) -> Result<bool, Error> {
        // fancy-regex's `is_match_input` disregards anchoring.
        let found = self.compiled.find_input(RegexInput::new(text).anchored(true));
        Ok(found.map_err(|error| self.gave_up(&error))?.is_some())
    }

    /// `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Captures<'t>>, Error> {
        self.run(&self.compiled, RegexInput::new(text))
    }

    /// `re.match`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Captures<'t>>, Error> {
        self.run(&self.compiled, RegexInput::new(text).anchored(true))
    }

    /// `re.finditer`. Unlike Rust's iterators it allows an empty match right after another match.
    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Captures<'t>, Error>> {
        let mut previous = Some((0, false));
        std::iter::from_fn(move || {
            let (end, was_empty) = previous.take()?;
            let found = self.next_match(text, end, was_empty).transpose()?;
            previous =
                found.as_ref().ok().and_then(|groups| groups.get(0)).map(|all| (all.end(), all.range().is_empty()));
            Some(found)
        })
    }

    fn next_match<'t>(&self, text: &'t str, end: usize, was_empty: bool) -> Result<Option<Captures<'t>>, Error> {
        let from = |start| RegexInput::new(text).from_pos(start);
        if !was_empty {
            return self.run(&self.compiled, from(end));
        }
        let Some(next) = text[end..].chars().next() else { return Ok(None) };
        let build = || builder(self.compiled.as_str(), self.flags).find_not_empty(true).build().ok();
        if let Some(non_empty) = self.non_empty.get_or_init(build)
            && let Some(groups) = self.run(non_empty, from(end).anchored(true))?
        {
            return Ok(Some(groups));
        }
        self.run(&self.compiled, from(end + next.len_utf8()))
    }

    /// Reads a replacement such as `\1-\g<name>`.
    pub fn template(&self, replacement: &str) -> Result<Template, Error> {
        // The replacement may hold a secret, so it is not quoted.
        Template::parse(replacement, self).map_err(|reason| Error(format!("the replacement is not valid: {reason}")))
    }

    /// `re.subn`: the new text and the number of replacements. A `count` of 0 replaces every match.
    pub fn replace(&self, text: &str, template: &Template, count: usize) -> Result<(String, usize), Error> {
        let mut result = String::with_capacity(text.len());
        let mut copied = 0;
        let mut replaced = 0;
        for groups in self.find_all(text).take(if count == 0 { usize::MAX } else { count }) {
            let groups = groups?;
            let Some(all) = groups.get(0) else { continue };
            result.push_str(&text[copied..all.start()]);
            for piece in template.pieces(&groups) {
                if result.len() + piece.len() > text.len() + (MOST_GROWTH_MIB << 20) {
                    return Err(Error(format!("replacing '{}' adds more than {MOST_GROWTH_MIB} MiB", self.pattern)));
                }
                result.push_str(piece);
            }
            (copied, replaced) = (all.end(), replaced + 1);
        }
        result.push_str(&text[copied..]);
        Ok((result, replaced))
    }

    fn run<'t>(&self, regex: &fancy_regex::Regex, input: RegexInput<'t, str>) -> Result<Option<Captures<'t>>, Error> {
        regex.captures_input(input).map_err(|error| self.gave_up(&error))
    }

    fn gave_up(&self, error: &fancy_regex::Error) -> Error {
        Error(format!("the regular expression '{}' backtracks too much on this text ({error})", self.pattern))
    }
}

fn builder(translated: &str, flags: Flags) -> RegexBuilder {
    let mut builder = RegexBuilder::new(translated);
    builder
        .case_insensitive(flags.contains(Flags::IGNORECASE))
        .dot_matches_new_line(flags.contains(Flags::DOTALL))
        .backtrack_limit(MOST_BACKTRACKS)
        .delegate_size_limit(LARGEST_PROGRAM);
    builder
}

/// How many CRs are not a part of a CRLF.
pub fn lone_returns(text: &str) -> usize {
    text.match_indices('\r').filter(|(index, _)| !text[*index..].starts_with("\r\n")).count()
}

/// `re.escape`.
pub fn escape(text: &str) -> String {
    let is_special = |c: char| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c);
    text.chars().flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sub(pattern: &str, replacement: &str, text: &str) -> String {
        let run = || {
            let regex = Regex::new(pattern, Flags::NONE)?;
            regex.replace(text, &regex.template(replacement)?, 0)
        };
        run().map_or_else(|error| error.to_string(), |(text, _)| text)
    }

    #[test]
    fn substitutes_as_python_does() {
        for (pattern, replacement, text, expected) in [
            ("x*", "-", "abxd", "-a-b--d-"),
            ("|é", "-", "éa", "---a-"),
            ("a$", "b", "a\na\n", "a\nb\n"),
            ("(?m)^a$", "b", "a\na\n", "b\nb\n"),
            (r"a\Z", "b", "a\n", "a\n"),
            (r"\n\.\.\.$", "", "a\n...\n", "a\n"),
            (r"(?P<w>\w)\1(?P=w)(z)?", r"\g<w>\2\g<0>\n\.$1", "aaa", "aaaa\n\\.$1"),
            (r"[[:a&&]+|\<|[]\b]", "_", "[:&a<]\x08", "____"),
            ("{{ a{,2} }}", "_", "{{ aa }}", "_"),
            ("(?x) a [ ] b # c\n \\# ", "_", "a b#", "_"),
            (r"(?a)\w+\b", "_", "aéb", "_é_"),
            (r"(?i:a)\101\0", r"\101", "AA\0", "A"),
            (r"(<)?a(?(1)>)(?#note)", "_", "<a> a", "_ _"),
            (r"(?<!a)[\w-]", "_", "ab-", "_b_"),
            ("a(?!b)+", "_", "ab ac", "ab _c"),
            (r"[+--]", "_", "+,-.", "___."),
        ] {
            assert_eq!(sub(pattern, replacement, text), expected, "{pattern}");
        }
    }

    #[test]
    fn explains_mistakes() {
        assert_eq!(sub(r"a\h", "", ""), r"the regular expression 'a\h' is not valid: bad escape \h at position 1");
        assert!(sub("a(b", "", "").ends_with("missing ), unterminated subpattern at position 1"));
        assert_eq!(sub("a", r"\1", ""), "the replacement is not valid: the pattern has no group 1");
        assert_eq!(sub("a", r"\d", ""), r"the replacement is not valid: bad escape \d");
    }

    #[test]
    fn reads_flags_and_escapes() {
        let flags = Flags::from_name("ignorecase").unwrap() | Flags::from_number(8).unwrap();
        assert!(Regex::new("^B$", flags).unwrap().is_found("a\nb\nc").unwrap());
        assert!(Flags::from_name("sideways").is_none());
        let odd = "a.b [c]-é\n#{1}";
        assert_eq!(escape("a.b/c d_"), r"a\.b/c\ d_");
        assert_eq!(sub(&escape(odd), "_", odd), "_");
        assert!(!Regex::new("b", Flags::NONE).unwrap().is_at_start("ab").unwrap());
    }
}
