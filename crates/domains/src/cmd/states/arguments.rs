//! The arguments of the `cmd` states.

use std::path::PathBuf;
use std::time::Duration;

use natron_engine::command::{CommaList, Environment};
use natron_model::{Call, Chunk, arguments};
use natron_value::{Map, Value};

use super::stateful::Stateful;

/// Declares states with the arguments that they share, and lists those that only the execution functions read.
macro_rules! command_states {
    (forwarded $shared:tt $($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $($function:literal)|+ { $($own:tt)* })*) => {
        command_states!(@list $shared);
        $(command_states!(@declare $(#[doc = $doc])* $(#[nature $nature])? $name [$($function)|+] { $($own)* } $shared);)*
    };
    (@list { $($(#[doc = $doc:literal])* $field:ident: $type:ty $(= $default:expr)?,)* }) => {
        const FORWARDED: &[&str] = &[$(stringify!($field)),*];
    };
    (@declare $(#[doc = $doc:literal])* $(#[nature $nature:tt])? $name:ident [$($function:tt)*] { $($own:tt)* } { $($shared:tt)* }) => {
        arguments! {
            $(#[doc = $doc])*
            #[unsupported(root, output_encoding)]
            $(#[nature $nature])?
            pub struct $name for $($function)* {
                $($own)*
                /// The folder to run in. By default the user's home.
                cwd: Option<PathBuf>,
                /// Whether the command reports its own `changed` and `comment`, as JSON or as a last line of
                /// `key=value` words. A list with `test_name: COMMAND` also names what a dry run runs in its place.
                stateful: Stateful = false,
                $($shared)*
                /// Has no effect: commands and their output are never logged.
                _output_loglevel: Option<String>,
                /// Has no effect: the output is part of the result.
                _use_vt: bool = false,
                /// Has no effect outside Windows.
                _password: Option<natron_value::Value>,
                /// Has no effect outside Windows.
                _windows_codepage: Option<natron_value::Value>,
                /// Has no effect outside Windows.
                _encoded_cmd: bool = false,
            }
        }
    };
}

command_states! {
    forwarded {
        /// The user to run as, with that user's groups and login environment.
        _runas: Option<String>,
        /// The group to run as.
        _group: Option<String>,
        /// The shell. By default the minion's `$SHELL`, or else `/bin/sh`.
        _shell: Option<PathBuf>,
        /// Environment variables to add.
        _env: Environment,
        /// Whether to inherit no variable from the minion.
        _clean_env: bool = false,
        /// Folders to put before those of `PATH`.
        _prepend_path: Option<String>,
        /// Text for the command to read. `\n` in it is a line break.
        _stdin: Option<String>,
        /// Whether `\n` in `stdin` stays as written.
        _stdin_raw_newlines: bool = false,
        /// `jinja` renders the command or script first.
        _template: Option<String>,
        /// Seconds after which the command and all that it started are killed.
        _timeout: Option<Duration>,
        /// Whether to leave the command running and go on at once.
        _bg: bool = false,
        /// Whether to leave the output out of the result.
        _hide_output: bool = false,
        /// Whether to strip white space from the end of the output.
        _rstrip: bool = true,
        /// Whether to run in the `C` locale.
        _reset_system_locale: bool = true,
        /// Does not keep a failing command from failing the state: `success_retcodes` does that.
        _ignore_retcode: bool = false,
        /// Further exit codes that mean success.
        _success_retcodes: CommaList<i32>,
        /// Texts that mean success when the standard output holds one.
        _success_stdout: CommaList<String>,
        /// Texts that mean success when the standard error holds one.
        _success_stderr: CommaList<String>,
    }

    /// Runs a command through a shell. `cmd.wait` does so only when a state that it watches has changed.
    struct Run for "cmd.run" | "cmd.wait" | "cmd.watch" {
        /// The command line.
        name: String,
        /// Whether a command that is killed for its `timeout` counts as a success.
        ignore_timeout: bool = false,
        /// Whether standard error goes into `stdout`.
        _redirect_stderr: bool = false,
    }

    /// Fetches a script and runs it. `cmd.wait_script` does so only when a state that it watches has changed.
    #[nature(name_is_source)]
    struct Script for "cmd.script" | "cmd.wait_script" {
        /// The script, unless `source` is given. What follows the first word is its arguments.
        name: String,
        /// The script: a `salt://` path, a local path or a URL.
        source: Option<String>,
        /// The script's arguments, as a line or a list.
        args: Option<Value>,
        /// Variables for the template.
        context: Option<Map>,
        /// Variables for the template that `context` overrides.
        defaults: Option<Map>,
    }
}

/// Adds those of the chunk's arguments that the execution function takes as they are.
pub fn forward(chunk: &Chunk, call: Call, more: &[&str]) -> Call {
    let mut call = call.kwarg("python_shell", true);
    let shared = FORWARDED.iter().map(|field| field.trim_start_matches('_'));
    for name in shared.chain(["cwd", "umask"]).chain(more.iter().copied()) {
        if let Some(value) = chunk.args.get(name) {
            call.kwargs.insert(name, value);
        }
    }
    call
}
