//! The record of a state run.

mod revision;

pub use self::revision::{Revision, TreeRevision};
