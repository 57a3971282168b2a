//! `cmd.*`: running users' commands and scripts.

mod functions;
mod options;
mod request;
mod script;
#[cfg(test)]
mod tests;
mod types;

pub use functions::as_typed;
pub(crate) use functions::register;
pub use options::{Options, Ran};
pub use types::{CommaList, CommandLine, Environment, Umask};
