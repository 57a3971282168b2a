//! Running a user's command by Salt's rules. Guards, `cmd.*` functions and `cmd.*` states all come through here.

mod options;
mod types;

pub use options::{Options, Ran};
pub use types::{CommaList, CommandLine, Environment, Umask};
