//! Runs a tree's own Python, and with `salt_python` the modules of an installed Salt, in a process of their own.
//!
//! A [`Library`] is the tree's files, and can guess what they define without running them. [`Python`] runs them, in
//! `process`es that speak the `protocol` and call back into a [`Caller`]. Their other end is in `../helper`, which is
//! `embedded` in the program.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod caller;
mod embedded;
mod interpreter;
mod library;
mod process;
mod protocol;
mod python;
#[cfg(test)]
mod tests;

pub use caller::Caller;
pub use library::{Folder, Library};
pub use python::{BeaconStep, LoadFailure, Python, Render, RunRenderer, StateCall, Supplier, TreeGrains};
