//! Reading and checking the fields of the line-based files in which a machine keeps its settings.

use natron_model::{Call, CallError, CallResult, MinionView, Returned};

/// What became of an entry in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    None,
    Added,
    Updated,
    Removed,
}

/// The path that a setting such as `hosts.file` gives.
pub fn configured_path(minion: MinionView<'_>, setting: &str) -> CallResult<String> {
    Ok(minion.query(&Call::new("config.option").arg(setting))?.to_string())
}

/// The first word, and what follows the white space after it.
pub fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Refuses a value that would end the line that it is written on, and start another.
pub fn one_line<'t>(what: &str, text: &'t str) -> CallResult<&'t str> {
    if text.contains(['\n', '\r', '\0']) {
        return Err(CallError::failed(format!("The {what} must be a single line")));
    }
    Ok(text)
}

/// Refuses a value that would not stay one field of a line.
pub fn one_word<'t>(what: &str, text: &'t str) -> CallResult<&'t str> {
    if one_line(what, text)?.is_empty() || text.contains(char::is_whitespace) || text.starts_with('#') {
        return Err(CallError::failed(format!("The {what} must be a single word that does not start with '#'")));
    }
    Ok(text)
}

/// Refuses a value that a program would take for an option.
pub fn operand<'t>(what: &str, text: &'t str) -> CallResult<&'t str> {
    if one_line(what, text)?.starts_with('-') {
        return Err(CallError::failed(format!("The {what} must not start with '-'")));
    }
    Ok(text)
}

/// For the functions that return a failure's message as their value. The job still counts as failed.
pub fn value_or_message<T: Into<Returned>>(result: CallResult<T>) -> Returned {
    result.map_or_else(|error| Returned { value: error.to_string().into(), retcode: 1 }, Into::into)
}

/// What a tool printed, or as an error just what it complained of.
pub fn said(output: natron_host::Output) -> CallResult<String> {
    match output.checked() {
        Ok(text) => Ok(text.trim_end().to_owned()),
        Err(natron_host::HostError::Exit { message, .. }) if !message.is_empty() => Err(CallError::failed(message)),
        Err(error) => Err(error.into()),
    }
}
