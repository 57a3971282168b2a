//! Private keys in PEM, OpenSSH and PGP armour, also where a diff shows only a piece of one.

use std::ops::Range;

use super::looks::{self, range_in};

/// How wide the programs that write keys make their lines.
const LINE_WIDTHS: [usize; 3] = [64, 70, 76];

/// Adds the places of private keys in `text` to `found`.
pub fn find(text: &str, is_diff: bool, found: &mut Vec<Range<usize>>) {
    if !is_diff && !text.contains("-----") {
        return;
    }
    // The lines of base64 since the last other line, and whether the armour before them was a private key's.
    let mut body = Vec::new();
    let mut opened_private = None;
    for line in text.lines() {
        let content = if is_diff { line.strip_prefix(['-', '+']).unwrap_or(line) } else { line }.trim();
        if let Some(armour) = Armour::within(content) {
            let is_private = armour.is_private && !armour.opens || opened_private == Some(true);
            found.extend(body.drain(..).filter(|_| is_private).map(|line| range_in(text, line)));
            found.extend(armour.is_private.then(|| range_in(text, armour.text)));
            opened_private = armour.opens.then_some(armour.is_private);
        } else if let Some(encoded) = base64_line(content) {
            body.push(encoded);
        } else if !(content.is_empty() || (opened_private.is_some() && is_header(content))) {
            found.extend(unclosed(&mut body, opened_private.take(), is_diff).map(|line| range_in(text, line)));
        }
    }
    found.extend(unclosed(&mut body, opened_private, is_diff).map(|line| range_in(text, line)));
}

/// Empties a body that no armour closed, and gives its lines if they are private. In a diff, a body with no armour at
/// all may be the middle of a key.
fn unclosed<'a>(body: &mut Vec<&'a str>, opened_private: Option<bool>, is_diff: bool) -> impl Iterator<Item = &'a str> {
    let is_checksum = |line: &str| line.chars().all(|c| c.is_ascii_hexdigit());
    let is_piece = || is_diff && body.iter().any(|line| LINE_WIDTHS.contains(&line.len()) && !is_checksum(line));
    let is_private = opened_private.unwrap_or_else(is_piece);
    body.drain(..).filter(move |_| is_private)
}

/// A `-----BEGIN` or `-----END` mark. A key that is written on one line is one mark from end to end.
struct Armour<'a> {
    text: &'a str,
    is_private: bool,
    opens: bool,
}

impl Armour<'_> {
    fn within(line: &str) -> Option<Armour<'_>> {
        let marks = || line.match_indices("----BEGIN ").chain(line.match_indices("----END ")).map(|(at, _)| at);
        let is_private = |at: &usize| {
            let label = line[at + 4..].split("----").next().unwrap_or_default();
            label.contains("PRIVATE KEY") || label.contains("Static key")
        };
        let last = marks().max()?;
        let opens = line[last..].starts_with("----BEGIN");
        let Some(first) = marks().filter(is_private).min() else {
            return Some(Armour { text: line, is_private: false, opens });
        };
        // Text before a closing mark is the key's last line, and text after an opening one is its first.
        let start = if line[first..].starts_with("----END") { 0 } else { line[..first].trim_end_matches('-').len() };
        let end = if opens { line.len() } else { line.rfind("----").map_or(line.len(), |at| at + 4) };
        Some(Armour { text: &line[start..end.max(start)], is_private: true, opens })
    }
}

/// The base64 that is all of the line, apart from the quotes and line breaks of a program's source.
fn base64_line(line: &str) -> Option<&str> {
    let inner = line.trim_matches(['"', '\'', ',', '\\', ' ']);
    let inner = inner.strip_suffix("\\n").unwrap_or(inner);
    let is_base64 = inner.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
    let is_path = inner.starts_with('/') && looks::is_path(inner);
    (is_base64 && !inner.is_empty() && !is_path).then_some(inner)
}

/// Such as `Proc-Type: 4,ENCRYPTED`.
fn is_header(line: &str) -> bool {
    ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"].iter().any(|name| line.starts_with(name))
}
