//! Values typed on the command line.

use super::{load_as_written, load_unordered};
use crate::Value;

/// What a value typed on the command line means. Text that is not clearly data stays text.
pub fn load_argument(text: &str) -> Value {
    as_data(text).unwrap_or_else(|| text.into())
}

/// How much of a typed argument is text, whatever YAML would make of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// None of it: `1.10` is a number.
    Ignored,
    /// A scalar, or the scalars in a list or a mapping.
    Scalars,
    /// All of it, even if it looks like a list.
    Whole,
}

impl Spelling {
    /// The spelling of an argument that takes a list of what has this one.
    pub const fn of_list(self) -> Spelling {
        match self {
            Spelling::Ignored => Spelling::Ignored,
            Spelling::Scalars | Spelling::Whole => Spelling::Scalars,
        }
    }
}

/// What a typed value means with this spelling, where [`load_argument`] would lose some of that.
pub fn respell_argument(text: &str, spelling: Spelling) -> Option<Value> {
    match (as_data(text)?, spelling) {
        (_, Spelling::Ignored) | (Value::Str(_) | Value::Null, _) => None,
        (Value::List(_) | Value::Map(_), Spelling::Scalars) => load_as_written(text, None, &|_| true).ok(),
        (Value::List(_) | Value::Map(_), Spelling::Whole) => Some(text.into()),
        (scalar, _) => (scalar.to_string() != text).then(|| text.into()),
    }
}

/// Splits `name=value`. As in Salt, `a==b` and `a b=c` are plain values.
pub fn split_keyword(argument: &str) -> Option<(&str, &str)> {
    let (name, value) = argument.split_once('=')?;
    let starts_well = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let is_name = starts_well && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.' | '-'));
    (is_name && !value.starts_with('=')).then_some((name, value))
}

fn as_data(text: &str) -> Option<Value> {
    if text == "None" {
        return Some(Value::Null);
    }
    let trimmed = text.trim();
    let is_grouped_digits = text.contains('_') && trimmed.chars().all(|c| c == '_' || c.is_ascii_digit());
    // YAML would drop or rewrite part of these.
    if matches!(trimmed, "" | "---" | "..." | "|" | "!") || is_grouped_digits || text.contains(['\t', '\r', '\n']) {
        return None;
    }
    load_unordered(text).ok().filter(|value| match value {
        Value::Map(_) => text.starts_with('{'),
        Value::List(_) => text.starts_with('['),
        Value::Null | Value::Str(_) => !text.contains('#'),
        Value::Bytes(_) => false,
        _ => true,
    })
}
