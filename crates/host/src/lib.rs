//! The machine: its files, processes, accounts, packages, services and grains.
//!
//! Looking goes through a [`View`] and changing through a [`Host`], so code that is given only a view
//! is safe in a dry run.

pub mod accounts;
pub mod archive;
mod context;
mod error;
pub mod fs;
pub mod git;
pub mod grains;
pub mod http;
pub mod login;
pub mod network;
pub mod packages;
mod process;
pub mod python;
pub mod systemd;
mod zone;

pub use context::{Host, View};
pub use error::{AtPath, HostError, HostResult};
pub use process::{Command, Output};
pub use zone::local_zone;
