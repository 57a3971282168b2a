//! The machine: its files, processes, accounts, network and grains.
//!
//! Looking goes through a [`View`] and changing through a [`Host`], so code that is given only a view
//! is safe in a dry run.
#![allow(clippy::disallowed_methods, reason = "this is one of the two layers that write")]

pub mod accounts;
pub mod archive;
mod context;
mod error;
pub mod fs;
pub mod grains;
pub mod http;
pub mod idle;
pub mod login;
pub mod network;
mod process;
mod zone;

pub use context::{Host, View};
pub use error::{AtPath, HostError, HostResult};
pub use process::{Command, Output};
pub use zone::local_zone;
