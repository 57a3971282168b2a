//! The arguments that the functions and the state have in common.

use natron_engine::command::CommandLine;
use natron_host::archive::ArchiveFormat;
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;

/// How many names of an archive to report.
#[derive(Clone, Copy)]
pub struct Trim(pub Option<usize>);

impl FromArgument for Trim {
    const EXPECTS: &'static str = "a boolean or an integer";

    fn from_value(value: Value) -> Result<Trim, String> {
        match value {
            Value::Bool(trim) => Ok(Trim(trim.then_some(100))),
            other => usize::from_value(other).map(|count| Trim((count > 0).then_some(count))),
        }
    }
}

impl Trim {
    /// Salt notes the cut in the list of a zip file only.
    pub fn apply(self, mut names: Vec<String>, format: ArchiveFormat) -> Vec<String> {
        if let Some(count) = self.0.filter(|count| names.len() > *count) {
            names.truncate(count);
            names.extend((format == ArchiveFormat::Zip).then(|| format!("List trimmed after {count} files.")));
        }
        names
    }
}

/// Splits the options for `tar` or `unzip` as a shell would.
pub fn split_options(options: &str) -> CallResult<Vec<String>> {
    let words = CommandLine::Line(options.to_owned()).words();
    words.map_err(|reason| CallError::argument("options", format!("The argument 'options' {reason}")))
}

/// The format that is `named`, or else that of the file's name.
pub fn format_of(named: Option<&str>, file_name: &str) -> CallResult<ArchiveFormat> {
    let named = named.filter(|named| !named.is_empty()).map(str::to_lowercase);
    let rar = || CallError::failed("Natron does not support rar archives");
    match named.as_deref() {
        Some("tar") => Ok(ArchiveFormat::Tar),
        Some("zip") => Ok(ArchiveFormat::Zip),
        Some("rar") => Err(rar()),
        Some(other) => Err(CallError::failed(format!(
            "Invalid archive_format '{other}'. Either set it to a supported value (tar, rar, zip) or remove this \
             argument and the archive format will be guessed based on file extension."
        ))),
        None if file_name.ends_with(".rar") => Err(rar()),
        None => ArchiveFormat::guess(file_name).ok_or_else(|| {
            CallError::failed(
                "Could not guess archive_format from the value of the 'source' argument. Please set this \
                 archive_format to one of the following: tar, rar, zip",
            )
        }),
    }
}
