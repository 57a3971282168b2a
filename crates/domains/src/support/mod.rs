//! What several domains use.

pub mod database;
pub mod fields;
#[cfg(test)]
pub mod fixtures;
pub mod flags;
pub mod procfs;
pub mod reporting;
pub mod source;
pub mod text;
