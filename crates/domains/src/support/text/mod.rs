//! Editing text files, and showing the difference as Salt does.

mod backup;
mod block;
mod bytewise;
mod diff;
mod encoding;
mod file;
mod line;
mod pattern;
mod replace;

pub use backup::Backup;
pub use block::{DEFAULT_MARKERS, MarkedBlock, Placement};
pub use diff::{unified_diff, unified_diff_lines};
pub use encoding::{Encoding, Unencodable};
pub use file::TextFile;
pub use line::LineEdit;
use natron_host::fs::stray;
use natron_value::Value;
pub use pattern::FilePattern;
pub use replace::{Edge, PatternReplacement, comment_lines, uncomment_lines};

/// A UTF-8 file's text without its byte-order mark, to be searched or copied. It may carry [stray bytes](stray).
pub fn searchable(content: &[u8]) -> String {
    stray::decode(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content))
}

/// Data that was taken from a file's text, with a replacement character for each [stray byte](stray).
pub fn shown(data: impl Into<Value>) -> Value {
    match data.into() {
        Value::Str(text) => stray::shown(&text).into_owned().into(),
        Value::List(items) => items.into_iter().map(shown).collect(),
        Value::Map(map) => Value::Map(map.into_iter().map(|(key, value)| (shown(key), shown(value))).collect()),
        other => other,
    }
}

/// How many bytes [`is_binary`] looks at.
pub const SAMPLE_SIZE: usize = 512;

/// Whether a file that starts like this has a NUL, or is more than 30% unprintable.
pub fn is_binary(content: &[u8]) -> bool {
    let sample = &content[..content.len().min(SAMPLE_SIZE)];
    let is_utf8 = std::str::from_utf8(sample).err().is_none_or(|error| error.error_len().is_none());
    let is_printable = |byte: u8| match byte {
        b' '..=b'~' | b'\n' | b'\r' | b'\t' | b'\x08' | b'\x0c' => true,
        0x80.. => is_utf8,
        _ => false,
    };
    let unprintable = sample.iter().filter(|byte| !is_printable(**byte)).count();
    sample.contains(&0) || unprintable * 10 > sample.len() * 3
}

/// The lines without their endings, as Python's `str.splitlines` finds them.
pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let is_break =
        |c| matches!(c, '\n' | '\r' | '\x0b' | '\x0c' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut rest = text;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (line, ending) = rest.split_at(rest.find(is_break).unwrap_or(rest.len()));
        rest = ending.strip_prefix("\r\n").or_else(|| ending.strip_prefix(is_break)).unwrap_or_default();
        Some(line)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_lines_like_python() {
        assert_eq!(split_lines("a\r\n\nb\rc\u{2028}d\n").collect::<Vec<_>>(), ["a", "", "b", "c", "d"]);
    }
}
