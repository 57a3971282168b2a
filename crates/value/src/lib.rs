//! The ordered data tree that grains, pillar, config, SLS and results are made of.
//!
//! Values compare, print and merge as their Python counterparts do in Salt, and a mapping
//! remembers the file and line of each key that was loaded from YAML.

mod aggregate;
#[cfg(test)]
mod arbitrary;
mod convert;
pub mod cut;
mod entries;
pub mod json;
mod lookup;
mod map;
mod merge;
mod origin;
mod python;
mod serde_impl;
mod size;
mod text;
mod value;
pub mod yaml;

pub use map::{Key, Map};
pub use merge::{Lists, MergeStrategy};
pub use origin::Origin;
pub use python::{float_repr, str_repr};
pub use size::Size;
pub use text::{NotUtf8, decode_text};
pub use value::Value;

/// How deep data may nest, wherever it comes from. It keeps every recursive walk within the stack.
pub const MAX_DEPTH: usize = 128;
