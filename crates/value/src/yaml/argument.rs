//! Values typed on the command line.

use super::load_unordered;
use crate::Value;

/// What a value typed on the command line means. Text that is not clearly data stays text.
pub fn load_argument(text: &str) -> Value {
    as_data(text).unwrap_or_else(|| text.into())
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
