//! A text file that is being edited.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_host::fs::{Attributes, lines, stray};
use natron_host::{Host, View};
use natron_model::{CallError, CallResult};

use super::bytewise::MARK;
use super::{Encoding, SAMPLE_SIZE, is_binary, unified_diff};

/// A text file as it was read. Writing it back changes only the bytes of the text that was changed.
#[derive(Clone, Debug)]
pub struct TextFile {
    pub path: PathBuf,
    /// Empty if the file does not exist. It has no byte-order mark, and may carry [stray bytes](stray).
    pub text: String,
    pub exists: bool,
    original: Arc<[u8]>,
    encoding: Encoding,
}

impl TextFile {
    /// Reads a UTF-8 file of lines.
    pub fn read(view: &View, path: impl AsRef<Path>) -> CallResult<TextFile> {
        TextFile::read_as(view, path, None)
    }

    pub fn read_as(view: &View, path: impl AsRef<Path>, encoding: Option<Encoding>) -> CallResult<TextFile> {
        let path = path.as_ref();
        TextFile::decode(path, view.read_for_edit(path)?, encoding)?.of_lines()
    }

    /// `content` is `None` for a file that does not exist. The default encoding is UTF-8.
    pub fn decode(path: &Path, content: Option<Vec<u8>>, encoding: Option<Encoding>) -> CallResult<TextFile> {
        let exists = content.is_some();
        let original: Arc<[u8]> = content.unwrap_or_default().into();
        let named = encoding.unwrap_or(Encoding::UTF8);
        let refusal =
            |reason: String| CallError::failed(format!("Cannot read {} as {}: {reason}", path.display(), named.name()));
        let (text, encoding) = named.read(&original).map_err(refusal)?;
        if text.bytes().take(SAMPLE_SIZE).any(|byte| byte == 0) {
            return Err(refusal("it has NUL bytes, so it is a binary file or text such as utf-16".to_owned()));
        }
        Ok(TextFile { path: path.to_owned(), text, exists, original, encoding })
    }

    /// Like [`TextFile::decode`], for an edit by pattern, which as in Salt refuses a binary file.
    pub fn editable(path: &Path, content: Vec<u8>, encoding: Option<Encoding>) -> CallResult<TextFile> {
        let declared = Encoding::declared_by(&content);
        let sample = stray::decode(&content[..content.len().min(SAMPLE_SIZE)]);
        if encoding.is_none() && (declared.is_some() || is_binary(sample.as_bytes())) {
            let cause = declared.map(|declared| format!(" (it is {} text)", declared.name())).unwrap_or_default();
            let path = path.display();
            return Err(CallError::failed(format!(
                "Cannot perform string replacements on a binary file: {path}{cause}"
            )));
        }
        TextFile::decode(path, Some(content), encoding)
    }

    /// Refuses a file that an edit of lines would take for one long line.
    pub fn of_lines(self) -> CallResult<TextFile> {
        if !self.text.contains('\n') && self.text.trim_end().contains('\r') {
            let path = self.path.display();
            return Err(CallError::failed(format!("The lines of {path} end in CR alone; convert them to LF or CRLF")));
        }
        Ok(self)
    }

    /// Makes the byte-order mark the text's first character, which an edit can remove.
    #[must_use]
    pub fn with_mark_as_text(self) -> TextFile {
        match self.encoding.without_mark() {
            Some(encoding) => TextFile { text: format!("{MARK}{}", self.text), encoding, ..self },
            None => self,
        }
    }

    /// The bytes that were read, or `None` if the file does not exist.
    pub fn original(&self) -> Option<&Arc<[u8]>> {
        self.exists.then_some(&self.original)
    }

    /// What ends the file's first line: `\r\n`, or else `\n`.
    pub fn line_ending(&self) -> &'static str {
        lines::ending(&self.text)
    }

    /// The lines, each with its ending, to be changed and given to [`TextFile::join`].
    pub fn lines(&self) -> Vec<String> {
        lines::split(&self.text)
    }

    /// The text of old lines, which keep their endings, and of new ones, which get the file's.
    pub fn join(&self, lines: &[impl AsRef<str>]) -> String {
        lines::join(lines, &self.text)
    }

    /// Empty if `new` is the same text.
    pub fn diff(&self, new: &str) -> String {
        stray::shown(&unified_diff(&self.text, new)).into_owned()
    }

    /// The bytes that the file would hold with `new` as its text.
    pub fn encode(&self, new: &str) -> CallResult<Vec<u8>> {
        let named = |error| CallError::failed(format!("{}: {error}", self.path.display()));
        self.encoding.encode_exactly(new).map_err(named)
    }

    /// Edits the file in place. `if_new` is the owner and mode of a file that did not exist.
    pub fn write(&self, host: &Host, new: &str, if_new: Attributes) -> CallResult<()> {
        let old = self.original().map(|bytes| &bytes[..]);
        Ok(host.edit_file(&self.path, old, &self.encode(new)?, if_new)?)
    }

    #[cfg(test)]
    pub fn holding(content: &[u8]) -> TextFile {
        TextFile::decode(Path::new("file"), Some(content.to_vec()), None).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_mark_and_stray_bytes() {
        let file = TextFile::holding(b"\xef\xbb\xbfa=\xc3\xa9\r\n# caf\xe9");
        let new = file.text.replace("a=é", "a=€");
        assert_eq!(file.encode(&new).unwrap(), b"\xef\xbb\xbfa=\xe2\x82\xac\r\n# caf\xe9");
        assert!(file.diff(&new).ends_with("# caf\u{fffd}"));
    }
}
