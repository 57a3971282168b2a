//! Runs a tree's own Python in a `python3` process.
//!
//! A [`Library`] is the tree's files, and can guess what they define without running them. [`Python`] runs them, in
//! `process`es that speak the `protocol` and call back into a [`Caller`]. Their other end is in `../helper`, which is
//! `embedded` in the program.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod embedded;
mod library;
mod process;
mod protocol;
mod python;
#[cfg(test)]
mod tests;

pub use library::{Folder, Library};
pub use python::{Caller, Python, Render, StateCall, TreeGrains};
