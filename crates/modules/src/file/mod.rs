//! The `file` functions, and what they share with the `file` states.

mod access;

pub use access::{Account, Mode, expand_home};
