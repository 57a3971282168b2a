//! The `openssl` program, which does all the cryptography.
//!
//! A key reaches it through a pipe, and a passphrase through its environment. Only public data goes into a file.

use std::ffi::OsStr;
use std::io::Write;
use std::time::Duration;

use natron_engine::fail;
use natron_host::accounts::current_uid;
use natron_host::{Command, Output, View};
use natron_model::{CallError, CallResult};
use tempfile::NamedTempFile;

/// The name of the pipe, for options that take a file.
pub const INPUT: &str = "/dev/stdin";

const PASSPHRASE_VARIABLE: &str = "NATRON_PASSPHRASE";
const TIME_LIMIT: Duration = Duration::from_secs(300);

/// One run of the program.
#[must_use]
pub struct Openssl {
    subcommand: &'static str,
    command: Command,
    /// They are removed when the run is over.
    files: Vec<NamedTempFile>,
}

impl Openssl {
    pub fn new(subcommand: &'static str) -> Openssl {
        let command = Command::tool("openssl").arg(subcommand).timeout(TIME_LIMIT);
        Openssl { subcommand, command, files: Vec::new() }
    }

    pub fn args(self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Openssl {
        Openssl { command: self.command.args(args), ..self }
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Openssl {
        Openssl { command: self.command.stdin(input), ..self }
    }

    /// `option` is `-passin` or `-passout`. Without a passphrase it gets an empty one, so that it never prompts.
    pub fn passphrase(self, option: &str, passphrase: Option<&str>) -> Openssl {
        let command = self.command.env(PASSPHRASE_VARIABLE, passphrase.unwrap_or_default());
        Openssl { command: command.arg(option).arg(format!("env:{PASSPHRASE_VARIABLE}")), ..self }
    }

    /// Adds the name of a temporary file that holds `content`, which must not be secret.
    pub fn public_file(mut self, content: &[u8]) -> CallResult<Openssl> {
        let write = || {
            let mut file = NamedTempFile::with_prefix("natron-")?;
            file.write_all(content).map(|()| file)
        };
        let file = write().map_err(|error| CallError::failed(format!("Cannot write a temporary file: {error}")))?;
        self.command = self.command.arg(file.path());
        self.files.push(file);
        Ok(self)
    }

    /// Its output. Any failure is an error.
    pub fn run(self, view: &View) -> CallResult<Vec<u8>> {
        let subcommand = self.subcommand;
        let output = self.finish(view)?;
        if output.success() { Ok(bytes_of(output)) } else { failure(subcommand, &output) }
    }

    /// Its output, or `None` if it rejects its input. That it could not run, or was killed, is still an error.
    pub fn attempt(self, view: &View) -> CallResult<Option<Vec<u8>>> {
        let subcommand = self.subcommand;
        let output = self.finish(view)?;
        let lacks_option = output.stderr.contains("-help for summary");
        match output.code {
            0 => Ok(Some(bytes_of(output))),
            1 if !lacks_option => Ok(None),
            _ => failure(subcommand, &output),
        }
    }

    fn finish(self, view: &View) -> CallResult<Output> {
        if view.which("openssl").is_none() {
            return fail("Keys and signatures need the program openssl, which is not installed");
        }
        // A state's `runas` must not hand keys and passphrases to another user's process.
        let own_user = view.runas().and_then(|_| view.user_by_id(current_uid()));
        Ok(view.query(&self.command.runas(own_user.as_ref().map(|user| user.name.as_str())))?)
    }
}

fn bytes_of(output: Output) -> Vec<u8> {
    output.binary.unwrap_or_else(|| output.stdout.into_bytes())
}

/// It quotes only standard error, since standard output may hold a key.
fn failure<T>(subcommand: &str, output: &Output) -> CallResult<T> {
    fail(format!("openssl {subcommand} ended with {}: {}", output.code, output.stderr.trim()))
}
