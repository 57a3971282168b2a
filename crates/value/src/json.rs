//! JSON as Python's `json` module reads and writes it.

use crate::Value;

/// The arguments of Python's `json.dumps`, with the same defaults.
#[derive(Clone, Debug)]
pub struct Style {
    pub indent: Option<usize>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// What goes between items, and between a key and its value.
    pub separators: Option<(String, String)>,
}

impl Default for Style {
    fn default() -> Style {
        Style { indent: None, sort_keys: false, ensure_ascii: true, separators: None }
    }
}

pub fn load(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(text)
}

pub fn dump(_value: &Value, _style: &Style) -> String {
    todo!()
}
