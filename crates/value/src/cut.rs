//! Text that was cut for its size. It ends with a note, which tells people and keeps it from being used as data.

use crate::Value;

const NOTE_START: &str = "\n[Cut: ";
const NOTE_END: &str = " bytes in all, and the rest was dropped.]";

/// What follows the kept start of a text that had `whole_length` bytes.
pub fn note(whole_length: usize) -> String {
    format!("{NOTE_START}{whole_length}{NOTE_END}")
}

/// The kept start of a text that was cut, and the length that the text had.
pub fn split(text: &str) -> Option<(&str, usize)> {
    let (kept, whole_length) = text.strip_suffix(NOTE_END)?.rsplit_once(NOTE_START)?;
    Some((kept, whole_length.parse().ok()?))
}

/// Whether any text in the data was cut.
pub fn is_within(value: &Value) -> bool {
    match value {
        Value::Str(text) => split(text).is_some(),
        Value::List(items) => items.iter().any(is_within),
        Value::Map(map) => map.values().any(is_within),
        _ => false,
    }
}
