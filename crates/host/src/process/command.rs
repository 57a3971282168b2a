//! The description of a command.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

/// What to run and how. It has no `Debug`, since its input and environment may hold secrets.
#[derive(Clone, Default)]
#[must_use]
pub struct Command {
    pub(super) program: OsString,
    pub(super) args: Vec<OsString>,
    pub(super) cwd: Option<PathBuf>,
    pub(super) env: Vec<(String, String)>,
    pub(super) clean_env: bool,
    pub(super) prepend_path: Option<String>,
    pub(super) runas: Option<String>,
    pub(super) login_shell: Option<PathBuf>,
    pub(super) group: Option<String>,
    pub(super) umask: Option<u32>,
    pub(super) stdin: Option<Vec<u8>>,
    pub(super) timeout: Option<Duration>,
    pub(super) merge_stderr: bool,
    pub(super) may_cut_output: bool,
}

impl Command {
    /// A program by path, or by a name that is looked up as [`View::which`](crate::View::which) does.
    pub fn new(program: impl AsRef<OsStr>) -> Command {
        Command { program: program.as_ref().to_owned(), ..Command::default() }
    }

    /// A program whose output is parsed, and so must not be translated.
    pub fn tool(program: impl AsRef<OsStr>) -> Command {
        Command::new(program).env("LC_ALL", "C")
    }

    /// A line that a user wrote for a shell. Never build one from values.
    pub fn shell(shell: impl AsRef<OsStr>, line: &str) -> Command {
        Command::new(shell).arg("-c").arg(line)
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Command {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn cwd(self, cwd: impl Into<PathBuf>) -> Command {
        Command { cwd: Some(cwd.into()), ..self }
    }

    pub fn env(self, name: impl Into<String>, value: impl Into<String>) -> Command {
        self.envs([(name, value)])
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Command {
        self.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Inherits no variable from the run.
    pub fn clean_env(self, clean_env: bool) -> Command {
        Command { clean_env, ..self }
    }

    /// Puts folders before the `PATH` that the command would otherwise get.
    pub fn prepend_path(self, folders: Option<&str>) -> Command {
        Command { prepend_path: folders.map(str::to_owned), ..self }
    }

    /// Runs with a user's ids, groups, `HOME`, `USER`, `LOGNAME` and `SHELL`. `None` means the run's default user.
    pub fn runas<'a>(self, user: impl Into<Option<&'a str>>) -> Command {
        Command { runas: user.into().map(str::to_owned), ..self }
    }

    /// When running as a user, adds the variables that the user's profile sets in a login with this shell.
    pub fn login_environment(self, shell: impl Into<PathBuf>) -> Command {
        Command { login_shell: Some(shell.into()), ..self }
    }

    /// Runs with another primary group.
    pub fn group<'a>(self, group: impl Into<Option<&'a str>>) -> Command {
        Command { group: group.into().map(str::to_owned), ..self }
    }

    pub fn umask(self, umask: impl Into<Option<u32>>) -> Command {
        Command { umask: umask.into(), ..self }
    }

    /// Without this the command reads from `/dev/null`.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Command {
        Command { stdin: Some(input.into()), ..self }
    }

    /// After this long, kills the command and every process that it started.
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Command {
        Command { timeout: timeout.into(), ..self }
    }

    /// Sends standard error into standard output, in the order of writing.
    pub fn merge_stderr(self, merge_stderr: bool) -> Command {
        Command { merge_stderr, ..self }
    }

    /// Has output past the limit cut, with a note. Without this it is an error, so that a part is never taken for all.
    pub fn may_cut_output(self, may_cut_output: bool) -> Command {
        Command { may_cut_output, ..self }
    }

    /// For messages. Arguments are left out, since they may hold secrets.
    pub(super) fn program_name(&self) -> String {
        self.program.to_string_lossy().into_owned()
    }
}
