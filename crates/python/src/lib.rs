//! Runs a tree's own Python in a `python3` process.
//!
//! A [`Library`] is the tree's files, and can guess what they define without running them. [`Python`] runs them, in
//! `process`es that speak the `protocol` and call back into a [`Caller`]. Their other end is in `../helper`, which is
//! `embedded` in the program. [`PillarPython`] is the caller for pillar; the minion has its own.

mod embedded;
mod library;
mod pillar;
mod process;
mod protocol;
mod python;
#[cfg(test)]
mod tests;

pub use library::{Folder, Library};
pub use pillar::PillarPython;
pub use python::{Caller, Python, Render, StateCall, TreeGrains};
