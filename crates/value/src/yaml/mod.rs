//! YAML 1.1 with Salt's changes.

use crate::{Origin, Value};

/// Why a document could not be loaded. Lines and columns count from 1, in the text that was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} at line {line}, column {column}")]
pub struct Error {
    pub message: String,
    pub line: u32,
    pub column: u32,
    /// A second line that explains the first, such as where a duplicate key was first set.
    pub related: Option<(String, u32)>,
    pub hint: Option<String>,
}

/// Loads one document. An empty one is `Null`.
pub fn load(_text: &str) -> Result<Value, Error> {
    todo!()
}

/// Loads one document and records origins. `locate` turns a line of `text` into its origin.
pub fn load_located(_text: &str, _locate: &dyn Fn(u32) -> Origin) -> Result<Value, Error> {
    todo!()
}

/// What an unquoted scalar means.
pub fn resolve_plain(_scalar: &str) -> Value {
    todo!()
}

/// What a value typed on the command line means. Text that is not clearly data stays text.
pub fn load_argument(_text: &str) -> Value {
    todo!()
}

/// PyYAML's `default_flow_style`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Never,
    Always,
    /// Only for collections that hold no other collection.
    Leaves,
}

/// Which mappings have their keys sorted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sort {
    /// Those that do not [keep their order](crate::Map::keeps_order).
    #[default]
    Unordered,
    All,
    None,
}

/// The arguments of PyYAML's `dump`.
#[derive(Clone, Debug, Default)]
pub struct Style {
    pub flow: Flow,
    pub sort: Sort,
    pub indent: Option<usize>,
    pub width: Option<usize>,
    pub allow_unicode: bool,
    pub explicit_start: bool,
}

pub fn dump(_value: &Value, _style: &Style) -> String {
    todo!()
}
