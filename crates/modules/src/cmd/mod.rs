//! `cmd.*`: running users' commands and scripts.

mod functions;
mod options;
mod request;
mod script;
mod types;

pub(crate) use functions::register;
pub use functions::through_shell_by_default;
pub use options::{Options, Ran};
pub use types::{CommaList, CommandLine, Environment, Umask};
