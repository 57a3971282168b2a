//! The exit codes that all programs share.

use crate::output::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Succeeded,
    /// Something failed, or a minion's result is missing.
    Failed,
    NoTargetMatched,
    BadUsage,
    /// `--retcode-passthrough`.
    Code(u8),
}

impl Exit {
    pub fn succeeded_if(succeeded: bool) -> Exit {
        if succeeded { Exit::Succeeded } else { Exit::Failed }
    }
}

/// An error in how a program was called.
#[derive(Debug)]
pub struct BadUsage(pub String);

impl std::fmt::Display for BadUsage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadUsage {}

/// Prints a program's error, if it had one, and gives its exit code.
pub fn report(result: anyhow::Result<Exit>) -> u8 {
    let exit = result.unwrap_or_else(|error| {
        complain(&format!("ERROR: {error:#}"));
        if error.is::<BadUsage>() { Exit::BadUsage } else { Exit::Failed }
    });
    match exit {
        Exit::Succeeded => 0,
        Exit::Failed => 1,
        Exit::NoTargetMatched => 2,
        Exit::BadUsage => 64,
        Exit::Code(code) => code,
    }
}

/// Writes a line to standard error, which may be closed.
pub fn complain(text: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{}", printable(text));
}
