//! Secrets that a text gives away by the name before them, as `password = x` does, in the common config formats.

use std::ops::Range;

use super::looks::{self, is_among, range_in};
use super::names::{self, Names, Naming, STEMS, Source};

/// No name or single value is longer, and looking no further keeps the cost linear.
const LONGEST_NAME: usize = 128;
const LONGEST_VALUE: usize = 8192;

/// These may stand before the name that a line sets.
const KEYWORDS: &str = "export set setenv env option local readonly define fastcgi_param";

/// What is known of a text. In a file `password: two words` is a setting, and in a message it is a sentence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextKind {
    Message,
    File,
    Diff,
}

/// Adds the places of such secrets in `text` to `found`.
pub fn find(text: &str, kind: TextKind, names: &Names, found: &mut Vec<Range<usize>>) {
    let mut done = 0;
    for stem in STEMS.find_iter(text) {
        if stem.start() < done {
            continue;
        }
        let is_part = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        let start = text[..stem.start()].trim_end_matches(is_part).len();
        done = text.len() - text[stem.end()..].trim_start_matches(is_part).len();
        let name = text[start..done].trim_matches(['-', '.']);
        // Most such words are parts of paths, and have no value after them.
        let is_in_path = text[..start].ends_with('/') && !text[done..].trim_start_matches(' ').starts_with(['=', ':']);
        if is_in_path && !text[done..].starts_with(['"', '\'']) || done == text.len() || text[done..].starts_with('/') {
            continue;
        }
        // A long random name is a piece of base64.
        if name.len() > LONGEST_NAME || name.len() > 20 && looks::is_random(name) {
            continue;
        }
        let naming = names.naming(name);
        if naming == Naming::Ordinary {
            continue;
        }
        let Range { start, end } = range_in(text, name);
        let setting = Setting { before: &text[..start], name, after: &text[end..], naming, kind };
        for value in setting.secrets(names) {
            let range = range_in(text, value);
            if range.start - end < LONGEST_NAME && !text[end..range.start].contains('\n') {
                done = done.max(range.end);
            }
            found.push(range);
        }
    }
}

/// A telling name, with the text around it.
struct Setting<'a> {
    before: &'a str,
    name: &'a str,
    after: &'a str,
    naming: Naming,
    kind: TextKind,
}

/// How sure it is that what follows a name is its value, and not the rest of a sentence.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Certainty {
    Sure,
    UnlessWordy,
    IfRandom,
}

impl<'a> Setting<'a> {
    fn secrets(&self, names: &Names) -> Vec<&'a str> {
        let unquoted = ["\\\"", "\"", "'"].iter().find_map(|quote| {
            let after = self.after.strip_prefix(quote).filter(|_| self.before.ends_with(quote))?;
            Some(after.strip_prefix(']').unwrap_or(after))
        });
        let rest = skip_spaces(unquoted.unwrap_or(self.after));
        if let Some(value) = self.assigned(rest, unquoted.is_some()).map(skip_spaces) {
            let opener = first_line(value).trim_end();
            if ["", "|", "|-", "|+", ">", ">-", "[", "{"].contains(&opener) {
                return self.block(opener, names);
            }
            if let Some((list, _)) = opener.strip_prefix('[').and_then(|list| list.split_once(']')) {
                let items = list.split(',').map(|item| unquote(item.trim()));
                return items.filter(|item| !item.contains(": ") && self.is_secret(item, Certainty::Sure)).collect();
            }
        }
        let value = self.in_markup(rest, unquoted.is_some()).map(|value| (value, Certainty::Sure));
        let value = value.or_else(|| self.after_sign(rest, unquoted.is_some())).or_else(|| self.after_space(rest));
        value
            .filter(|(value, certainty)| self.is_secret(value, *certainty))
            .map(|(value, _)| value)
            .into_iter()
            .collect()
    }

    fn is_secret(&self, value: &str, certainty: Certainty) -> bool {
        let is_value = match certainty {
            Certainty::Sure => true,
            Certainty::UnlessWordy => !looks::is_wordy(value) && !looks::is_address(value),
            Certainty::IfRandom => looks::is_random(value),
        };
        let is_switch = ["*", "!", "{}", "[]"].contains(&value);
        let naming = self.naming.min(Naming::Secret);
        is_value && !is_switch && !looks::is_placeholder(value) && naming.marks(value, Source::Elsewhere)
    }

    /// What follows the sign of assignment, if `rest` starts with one.
    fn assigned(&self, rest: &'a str, is_quoted: bool) -> Option<&'a str> {
        let is_argument = is_quoted && self.before.trim_end_matches(['"', '\'', ' ']).ends_with("define(");
        if rest.starts_with("==") || rest.starts_with("://") {
            return None;
        }
        let signs = ["=>", ":=", "=", ":: ", ":"].into_iter().chain(is_argument.then_some(","));
        signs.into_iter().find_map(|sign| rest.strip_prefix(sign))
    }

    /// The value in XML, or the one that goes with `name: PASSWORD` in a list of variables.
    fn in_markup(&self, rest: &'a str, is_quoted: bool) -> Option<&'a str> {
        let is_tag = self.before.ends_with('<');
        if let Some(value) = rest.strip_prefix("value=").filter(|_| is_quoted) {
            return quoted(value);
        }
        if is_tag || is_quoted && rest.starts_with('>') {
            let (attributes, _) = first_line(rest).split_once('>')?;
            let content = bounded(&rest[attributes.len() + 1..]).trim_start_matches(|c: char| c.is_whitespace());
            let in_attribute = attributes.split_once("value=").and_then(|(_, value)| quoted(value));
            return in_attribute.or_else(|| element_text(content));
        }
        let next = bounded(rest).strip_prefix("</name>").or(bounded(rest).strip_prefix("</key>")).unwrap_or(rest);
        let next = next.trim_start_matches(|c: char| c.is_whitespace() || "+-,".contains(c));
        if let Some(content) = next.strip_prefix("<value>").or(next.strip_prefix("<string>")) {
            return element_text(first_line(content));
        }
        let is_named = self.before.trim_end_matches(['"', '\'', ' ', ':']).ends_with("name");
        let value = next.strip_prefix("value:").or(next.strip_prefix("\"value\":")).filter(|_| is_named)?;
        Some(unquote(first_line(value).trim()))
    }

    fn after_sign(&self, rest: &'a str, is_quoted: bool) -> Option<(&'a str, Certainty)> {
        let assigned = self.assigned(rest, is_quoted)?;
        let value = skip_spaces(assigned);
        let has_space = value.len() < assigned.len();
        let is_colon = rest.starts_with(':') && !rest.starts_with(":=") && !is_quoted;
        // A mapping's own keys tell what is secret in it.
        if value.starts_with("{\"") || value.starts_with("{'") || value.starts_with("{ ") {
            return None;
        }
        if let Some(inner) = quoted(value) {
            let is_in_sentence = is_colon && !self.starts_line();
            return Some((inner, if is_in_sentence { Certainty::UnlessWordy } else { Certainty::Sure }));
        }
        let value = ["Bearer ", "Basic "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
        let is_property = self.kind != TextKind::Message && self.starts_line() && !word(value).contains(':');
        // Test runners print `PASS: name`.
        if is_colon && !is_property && (!has_space || self.name == "PASS") {
            return Some((word(value), Certainty::IfRandom));
        }
        if !self.starts_line() {
            // Nothing is assigned in `password= other=1`.
            let is_empty = has_space && self.after.starts_with('=');
            return (!is_empty).then(|| (word(value), if is_colon { Certainty::UnlessWordy } else { Certainty::Sure }));
        }
        let line = rest_of_line(value);
        let is_command = !has_space && (line.contains(" -") || line.contains(" /"));
        Some(match self.kind {
            _ if is_command => (word(value), Certainty::Sure),
            TextKind::Message if is_colon && line.contains(' ') => (word(value), Certainty::UnlessWordy),
            TextKind::Message if !has_space => (word(value), Certainty::Sure),
            _ => (line, Certainty::Sure),
        })
    }

    /// As in `requirepass x` and `--password x`.
    fn after_space(&self, value: &'a str) -> Option<(&'a str, Certainty)> {
        if !self.after.starts_with([' ', '\t']) || value.starts_with(['-', '[', '{', '(', '<', '>', '|']) {
            return None;
        }
        let inner = quoted(value);
        let is_option = self.before.ends_with(" --");
        let is_file = self.kind != TextKind::Message;
        let is_alone = is_file && (inner.is_some() || rest_of_line(value) == word(value));
        // As in `.netrc`: `login ann password x`.
        let earlier = self.before.trim_end_matches(' ').rsplit([' ', '\n']).nth(1).unwrap_or_default();
        let follows_user = is_file && is_among(earlier.trim_start_matches(['-', '+']), "login user username");
        let is_sql = inner.is_some() && self.name.eq_ignore_ascii_case("password");
        let certainty = if is_option
            || is_sql
            || follows_user && !self.is_in_comment()
            || is_alone && !self.is_in_comment() && self.starts_line()
        {
            Certainty::Sure
        } else if is_alone {
            Certainty::UnlessWordy
        } else {
            Certainty::IfRandom
        };
        let is_telling = self.naming >= Naming::Secret || self.starts_line();
        is_telling.then(|| (inner.unwrap_or_else(|| word(value)), certainty))
    }

    fn is_in_comment(&self) -> bool {
        let near = &self.before[self.before.ceil_char_boundary(self.before.len().saturating_sub(LONGEST_NAME))..];
        let line = near.rsplit('\n').next().unwrap_or_default();
        line.trim_start_matches(['-', '+', ' ', '\t']).starts_with(['#', ';', '/'])
    }

    /// Whether only indentation, a comment's or a diff's mark, or a keyword stands before the name.
    fn starts_line(&self) -> bool {
        let is_lead = |c: char| c.is_ascii_digit() || " \t\r+-#;:|>\"'$\u{feff}".contains(c);
        let lead = self.before.trim_end_matches(is_lead);
        let without_word = lead.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
        let lead = if is_among(&lead[without_word.len()..], KEYWORDS) { without_word } else { lead };
        let lead = lead.strip_suffix("//").unwrap_or(lead).trim_end_matches(is_lead);
        lead.is_empty() || lead.ends_with('\n')
    }

    /// The secrets in the lines that are indented under the name. After `|` or `>` they are all one text.
    fn block(&self, opener: &str, names: &Names) -> Vec<&'a str> {
        if self.kind == TextKind::Message || !self.starts_line() {
            return Vec::new();
        }
        let unmarked = |line: &'a str| if self.kind == TextKind::Diff { line.get(1..).unwrap_or("") } else { line };
        let indent = |line: &str| line.len() - line.trim_start().len();
        let own_line = unmarked(self.before.rsplit('\n').next().unwrap_or_default());
        let is_inside = |line: &&str| {
            let is_item = indent(line) == own_line.len() && line.trim_start().starts_with("- ");
            line.trim().is_empty() || indent(line) > own_line.len() || is_item
        };
        let lines = self.after.lines().skip(1).map(unmarked).take_while(is_inside).map(str::trim);
        if opener.starts_with(['|', '>']) {
            let lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
            let is_public =
                lines.first().is_some_and(|line| line.starts_with("-----") && looks::is_public_armour(line));
            return lines.into_iter().filter(|line| !is_public && self.is_secret(line, Certainty::Sure)).collect();
        }
        let entry = |line: &'a str| {
            let item = line.strip_prefix("- ").unwrap_or(line).trim_end_matches(',');
            let (key, value) = item.split_once(": ").unwrap_or(("", item));
            (unquote(key), unquote(value.trim()))
        };
        let entries = lines.filter(|line| !line.starts_with('#')).map(entry);
        let is_record = names::is_record(entries.clone().map(|(key, _)| key));
        let is_secret = |(key, value): &(&str, &str)| {
            let is_structure = value.ends_with([':', '{', '[']) || ["}", "]", "|"].contains(value);
            let inner = Setting { naming: self.naming.passed_to(key, names.naming(key), is_record), ..*self };
            !is_structure && inner.is_secret(value, Certainty::Sure)
        };
        entries.filter(is_secret).map(|(_, value)| value).collect()
    }
}

fn bounded(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_VALUE)]
}

fn skip_spaces(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}

fn first_line(text: &str) -> &str {
    let text = bounded(text);
    &text[..memchr::memchr2(b'\n', b'\r', text.as_bytes()).unwrap_or(text.len())]
}

fn element_text(content: &str) -> Option<&str> {
    match content.strip_prefix("<![CDATA[") {
        Some(data) => data.split("]]>").next(),
        None => {
            let (text, closing) = content.split_once('<')?;
            // In a diff, a value on a line of its own has marks before and after it.
            let mut lines =
                text.lines().map(|line| if text.contains('\n') { line.trim_start_matches(['-', '+']) } else { line });
            lines.find(|line| !line.trim().is_empty()).map(str::trim).filter(|_| closing.starts_with('/'))
        }
    }
}

/// What stands between the quotes with which `text` starts. An unclosed quote runs to the end of the line.
fn quoted(text: &str) -> Option<&str> {
    if let Some(inner) = text.strip_prefix("\\\"") {
        return first_line(inner).split("\\\"").next();
    }
    let quote = text.bytes().next().filter(|byte| b"'\"".contains(byte))?;
    let inner = first_line(&text[1..]);
    let mut at = 0;
    while at < inner.len() {
        at += match &inner.as_bytes()[at..] {
            [b'\'', b'"', b'\'', b'"', b'\'', ..] => 5,
            [b'\'', b'\\', b'\'', b'\'', ..] => 4,
            [b'\\', _, ..] => 2,
            [first, second, ..] if *first == quote && *second == quote => 2,
            [first, ..] if *first == quote => return Some(&inner[..at]),
            _ => 1,
        };
    }
    Some(inner)
}

fn unquote(text: &str) -> &str {
    quoted(text).unwrap_or(text)
}

/// An unquoted value that fills its line, but for a comment, a closing `;` or `,`, and further settings.
fn rest_of_line(text: &str) -> &str {
    let line = first_line(text);
    let line = line.split(" # ").next().unwrap_or(line);
    before_next_setting(line).trim_end().trim_end_matches([';', ','])
}

/// An unquoted value within a line.
fn word(text: &str) -> &str {
    let word = bounded(text).split(|c: char| c.is_whitespace() || "\"'`".contains(c)).next().unwrap_or_default();
    // Text may quote a tag of Salt's, where the function follows the command at once.
    let word = &word[..word.find(natron_model::run::salt::SEPARATOR).unwrap_or(word.len())];
    let word = before_next_setting(word).trim_end_matches([';', ',', '\\']);
    if word.contains(['(', '{']) { word } else { word.trim_end_matches([')', '}']) }
}

/// Cuts `secret,uid=0` and `secret;Database=app` short.
fn before_next_setting(text: &str) -> &str {
    let starts_setting = |rest: &str| {
        let after_name = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
        rest.len() - after_name.len() >= 2
            && after_name.starts_with('=')
            && !after_name[1..].trim_start_matches('=').is_empty()
    };
    let mut separators = text.match_indices([',', ';', '&', ' ']).map(|(at, _)| at);
    separators.find(|at| starts_setting(&text[at + 1..])).map_or(text, |at| &text[..at])
}
