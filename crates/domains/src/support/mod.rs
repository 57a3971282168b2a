//! What several domains use.

pub mod fields;
pub mod flags;
pub mod source;
pub mod text;
