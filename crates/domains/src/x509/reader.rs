//! The arguments that name a key or a document, or hold it themselves.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_engine::fail;
use natron_engine::files::Disk;
use natron_host::View;
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;

use super::pem;

/// It has no `Debug`, since it may be a key.
#[derive(Clone)]
pub enum Source {
    Text(String),
    Bytes(Vec<u8>),
}

impl FromArgument for Source {
    const EXPECTS: &'static str = "a path, or PEM, base64 or hexadecimal text";

    fn from_value(value: Value) -> Result<Source, String> {
        match value {
            Value::Str(text) => Ok(Source::Text(text)),
            Value::Bytes(bytes) => Ok(Source::Bytes(bytes)),
            other => Self::mismatch(&other),
        }
    }
}

impl Source {
    /// `None` also for empty text, which a template gives for a missing value.
    pub fn given(source: Option<&Source>) -> Option<&Source> {
        source.filter(|source| !matches!(source, Source::Text(text) if text.is_empty()))
    }

    /// The file that it names, if it names one.
    pub fn path(&self, view: &View) -> Option<&str> {
        let Source::Text(text) = self else { return None };
        let is_path = !pem::is_pem(text.as_bytes()) && (text.starts_with('/') || view.is_file(text));
        is_path.then_some(text)
    }
}

/// Reads sources, for a function or for a state.
pub struct Reader<'a> {
    pub view: &'a View,
    disk: Option<Disk<'a>>,
}

impl<'a> Reader<'a> {
    pub fn of_host(view: &'a View) -> Reader<'a> {
        Reader { view, disk: None }
    }

    /// In a dry run it reads what earlier states would have written.
    pub fn of_disk(disk: &Disk<'a>) -> Reader<'a> {
        Reader { view: disk.state.view, disk: Some(disk.clone()) }
    }

    /// An error quotes the source only if that is a path.
    pub fn read(&self, source: &Source) -> CallResult<Vec<u8>> {
        if let Some(path) = source.path(self.view) {
            let content = match &self.disk {
                Some(disk) => disk.read_for_edit(Path::new(path))?,
                None => self.view.read(path)?,
            };
            return content.ok_or_else(|| CallError::failed(format!("The file {path} does not exist")));
        }
        let text = match source {
            Source::Bytes(bytes) => return Ok(bytes.clone()),
            Source::Text(text) if pem::is_pem(text.as_bytes()) => return Ok(text.clone().into_bytes()),
            Source::Text(text) => text.split_whitespace().collect::<String>(),
        };
        let decoded = match text.strip_prefix("b64:") {
            Some(base64) => BASE64_STANDARD.decode(base64),
            None => hex::decode(&text).or_else(|_| BASE64_STANDARD.decode(&text)),
        };
        decoded.or_else(|_| {
            fail(
                "Could not load provided source. You need to pass an existing file, (PEM|hex|base64)-encoded string \
                 or raw bytes.",
            )
        })
    }
}
