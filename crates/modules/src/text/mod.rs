//! Editing text files, and showing the difference as Salt does.

mod backup;
mod block;
mod diff;
mod line;
mod replace;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub use backup::Backup;
pub use block::{Block, DEFAULT_MARKERS, Placement};
pub use diff::{unified_diff, unified_diff_lines};
pub use line::LineEdit;
use natron_host::fs::Attributes;
use natron_host::{Host, HostResult, View};
use natron_model::{CallError, CallResult};
pub use replace::{Edge, Replacement, comment_lines, file_regex, uncomment_lines};

const BOM: &str = "\u{feff}";

/// A text file as it was read. Writing it back keeps its byte-order mark, its encoding, its owner and its mode.
///
/// A file that is not UTF-8 is read as Latin-1, in which any bytes survive an edit.
#[derive(Clone, Debug)]
pub struct TextFile {
    pub path: PathBuf,
    /// Empty if the file does not exist.
    pub text: String,
    pub exists: bool,
    has_bom: bool,
    is_latin1: bool,
}

impl TextFile {
    pub fn read(view: &View, path: impl AsRef<Path>) -> HostResult<TextFile> {
        Ok(TextFile::from_bytes(path.as_ref(), view.read(path.as_ref())?))
    }

    /// `None` stands for a file that does not exist.
    pub fn from_bytes(path: &Path, bytes: Option<Vec<u8>>) -> TextFile {
        let exists = bytes.is_some();
        let (mut text, is_latin1) = match String::from_utf8(bytes.unwrap_or_default()) {
            Ok(text) => (text, false),
            Err(error) => (latin1(error.as_bytes()), true),
        };
        let has_bom = text.starts_with(BOM);
        text.drain(..if has_bom { BOM.len() } else { 0 });
        TextFile { path: path.to_owned(), text, exists, has_bom, is_latin1 }
    }

    /// For an edit by pattern, which refuses a binary file.
    pub fn editable(path: &Path, bytes: Vec<u8>) -> CallResult<TextFile> {
        let file = TextFile::from_bytes(path, Some(bytes));
        if is_binary(file.text.as_bytes()) {
            let path = path.display();
            return Err(CallError::failed(format!("Cannot perform string replacements on a binary file: {path}")));
        }
        Ok(file)
    }

    /// What ends the file's first line: `\r\n`, or else `\n`.
    pub fn line_ending(&self) -> &'static str {
        if self.text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" }
    }

    /// Empty if `new` is the same text.
    pub fn diff(&self, new: &str) -> String {
        unified_diff(&self.text, new)
    }

    /// The bytes that the file would hold with `new` as its text.
    pub fn encode(&self, new: &str) -> Vec<u8> {
        let mut bytes = Vec::from(if self.has_bom { BOM } else { "" });
        for character in new.chars() {
            match u8::try_from(character) {
                Ok(byte) if self.is_latin1 => bytes.push(byte),
                _ => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        bytes
    }

    /// Replaces the file in one step. `if_new` is the owner and mode of a file that did not exist.
    pub fn write(&self, host: &Host, new: &str, if_new: Attributes) -> HostResult<()> {
        host.write_file(&self.path, &self.encode(new), if self.exists { Attributes::KEEP } else { if_new })
    }
}

fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// UTF-8 if it is that, and otherwise Latin-1.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    std::str::from_utf8(bytes).map_or_else(|_| latin1(bytes).into(), Cow::Borrowed)
}

/// How many bytes [`is_binary`] looks at.
pub const SAMPLE_SIZE: usize = 512;

/// Whether a file that starts like this has a NUL, or is more than 30% unprintable.
pub fn is_binary(content: &[u8]) -> bool {
    let sample = &content[..content.len().min(SAMPLE_SIZE)];
    let is_utf8 = std::str::from_utf8(sample).err().is_none_or(|error| error.error_len().is_none());
    let is_text = |byte: &&u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 8 | 12) || is_utf8 && **byte > 127;
    sample.contains(&0) || sample.iter().filter(|byte| !is_text(byte)).count() * 10 > sample.len() * 3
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
    fn an_edit_keeps_the_mark_and_the_encoding() {
        for (before, after) in
            [(&b"\xef\xbb\xbfa=\xc3\xa9\r\n"[..], &b"\xef\xbb\xbfb=\xc3\xa9\r\n"[..]), (b"a=\xe9", b"b=\xe9")]
        {
            let file = TextFile::from_bytes(Path::new("f"), Some(before.to_vec()));
            assert!(file.text.starts_with("a=é"));
            assert_eq!(file.encode(&file.text.replace('a', "b")), after);
        }
    }

    #[test]
    fn splits_lines_like_python() {
        assert_eq!(split_lines("a\r\n\nb\rc\u{2028}d\n").collect::<Vec<_>>(), ["a", "", "b", "c", "d"]);
    }
}
