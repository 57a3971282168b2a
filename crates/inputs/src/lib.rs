//! What a compile reads and gives. Every read goes through [`Inputs`], which records it, so that `sharing` can hand
//! one minion's result to another that would have read the same.

mod compiled;
pub mod disk;
mod host;
mod inputs;
pub mod sharing;

pub use compiled::Compiled;
pub use host::{HostAccess, Relay};
pub use inputs::{Inputs, Trials, Tried};
