//! The `cmd.*` functions.

use std::path::PathBuf;
use std::time::Duration;

use natron_host::AtPath;
use natron_model::{Call, CallError, CallResult, Registry, Returned, arguments};
use natron_value::{Map, Value, map};

use super::{CommaList, CommandLine, Environment, Options, Ran, Umask};
use crate::Context;

pub(crate) fn register(registry: &mut Registry<Context>) {
    registry.add(run).add(shell).add(run_stdout).add(run_stderr).add(run_all).add(retcode).add(run_bg);
    registry.add(which).add(which_bin).add(has_exec).add(shells);
}

/// Prepares a call that a user typed on a command line, where commands go through a shell unless
/// `python_shell=False` is given. Called from a template or a state, they do so only on request.
pub fn through_shell_by_default(call: &mut Call) {
    const POSITION: usize = 6;
    let signature = crate::registry().signature(&call.function).filter(|_| call.function.starts_with("cmd."));
    let takes_it = signature.is_some_and(|signature| signature.keywords().any(|name| name == "python_shell"));
    if takes_it && call.args.len() <= POSITION && call.kwargs.get("python_shell").is_none_or(Value::is_null) {
        call.kwargs.insert("python_shell", true);
    }
}

/// Declares a function with the arguments that all commands share, between its own first and last ones.
macro_rules! command_arguments {
    ($($(#[doc = $doc:literal])* struct $name:ident for $function:literal { $($first:tt)* } then { $($last:tt)* })*) => {$(
        arguments! {
            $(#[doc = $doc])*
            #[unsupported(use_vt, password, encoded_cmd, log_callback, output_encoding, pillar, pillarenv)]
            struct $name for $function {
                $($first)*
                /// The folder to run in. By default the user's home.
                cwd: Option<PathBuf>,
                /// Text for the command to read. `\n` in it is a line break.
                stdin: Option<String>,
                /// The user to run as, with that user's groups and login environment.
                runas: Option<String>,
                /// The group to run as.
                group: Option<String>,
                /// The shell. By default the minion's `$SHELL`, or else `/bin/sh`.
                shell: Option<PathBuf>,
                /// Whether a shell reads the command, so that pipes and variables work. It does on the command line
                /// and in `cmd.shell`, which `cmd.run` stands for in templates.
                python_shell: Option<bool>,
                /// Environment variables to add.
                env: Environment,
                /// Whether to inherit no variable from the minion.
                clean_env: bool = false,
                /// `jinja` renders the command or script first.
                template: Option<String>,
                /// Whether to strip white space from the end of the output.
                rstrip: bool = true,
                /// The umask to run with.
                umask: Option<Umask>,
                /// Folders to put before those of `PATH`.
                prepend_path: Option<String>,
                /// Seconds after which the command and all that it started are killed.
                timeout: Option<Duration>,
                /// Whether to run in the `C` locale.
                reset_system_locale: bool = true,
                /// Whether to return empty text in place of the output.
                hide_output: bool = false,
                /// Whether the job succeeds although the command fails.
                ignore_retcode: bool = false,
                /// Whether to leave the command running and return at once.
                bg: bool = false,
                /// Whether `\n` in `stdin` stays as written.
                stdin_raw_newlines: bool = false,
                /// Further exit codes that mean success.
                success_retcodes: CommaList<i32>,
                /// Texts that mean success when the standard output holds one.
                success_stdout: CommaList<String>,
                /// Texts that mean success when the standard error holds one.
                success_stderr: CommaList<String>,
                /// The environment of the tree that scripts and imports come from.
                saltenv: Option<String>,
                /// Has no effect: commands and their output are never logged.
                _output_loglevel: Option<String>,
                $($last)*
            }
        }

        impl From<&$name> for Request {
            fn from(given: &$name) -> Request {
                let options = Options {
                    cwd: given.cwd.clone(),
                    stdin: given.stdin.clone(),
                    stdin_raw_newlines: given.stdin_raw_newlines,
                    runas: given.runas.clone(),
                    group: given.group.clone(),
                    shell: given.shell.clone(),
                    python_shell: given.python_shell.unwrap_or($function == "cmd.shell"),
                    env: given.env.clone(),
                    clean_env: given.clean_env,
                    prepend_path: given.prepend_path.clone(),
                    umask: given.umask,
                    timeout: given.timeout,
                    reset_system_locale: given.reset_system_locale,
                    rstrip: given.rstrip,
                    redirect_stderr: false,
                    hide_output: given.hide_output,
                    bg: given.bg,
                    success_retcodes: given.success_retcodes.0.clone(),
                    success_stdout: given.success_stdout.0.clone(),
                    success_stderr: given.success_stderr.0.clone(),
                };
                let (template, saltenv) = (given.template.clone(), given.saltenv.clone());
                Request { options, template, saltenv, ignore_retcode: given.ignore_retcode }
            }
        }
    )*};
}

command_arguments! {
    /// Runs a command and returns what it printed.
    struct Run for "cmd.run" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {
        /// Whether standard error is part of the output.
        redirect_stderr: bool = true,
        /// Whether a failing command is an error, which stops a template.
        raise_err: bool = false,
    }

    /// Runs a command through a shell and returns what it printed.
    struct Shell for "cmd.shell" {
        /// The command line.
        cmd: CommandLine,
    } then {
        /// Whether standard error is part of the output.
        redirect_stderr: bool = true,
        /// Whether a failing command is an error, which stops a template.
        raise_err: bool = false,
    }

    /// Runs a command and returns its standard output.
    struct RunStdout for "cmd.run_stdout" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {}

    /// Runs a command and returns its standard error.
    struct RunStderr for "cmd.run_stderr" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {}

    /// Runs a command and returns its `pid`, `retcode`, `stdout` and `stderr`.
    struct RunAll for "cmd.run_all" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {
        /// Whether standard error goes into `stdout`.
        redirect_stderr: bool = false,
    }

    /// Runs a command and returns its exit code.
    struct Retcode for "cmd.retcode" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {}

    /// Starts a command that outlives the job, and returns its `pid`.
    struct RunBg for "cmd.run_bg" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {}
}

arguments! {
    /// Returns the path of a program, or `None`.
    struct Which for "cmd.which" {
        /// The program's name.
        cmd: String,
    }

    /// Returns the path of the first of several programs that exists, or `None`.
    struct WhichBin for "cmd.which_bin" {
        /// The programs' names.
        cmds: Vec<String>,
    }

    /// Tells whether a program exists.
    struct HasExec for "cmd.has_exec" {
        /// The program's name.
        cmd: String,
    }

    /// Lists the shells in `/etc/shells`.
    struct Shells for "cmd.shells" {}
}

/// The shared arguments of one call.
struct Request {
    options: Options,
    template: Option<String>,
    saltenv: Option<String>,
    ignore_retcode: bool,
}

impl Request {
    fn merging_stderr(mut self, merge: bool) -> Request {
        self.options.redirect_stderr = merge;
        self
    }

    /// Runs the command and returns the part of the result that `pick` chooses.
    fn answer<T: Into<Value>>(mut self, context: &Context, line: CommandLine, pick: fn(Ran) -> T) -> CallResult {
        let line = self.render(context, line)?;
        Ok(self.returned(self.options.run(&context.host, &line)?, pick))
    }

    fn returned<T: Into<Value>>(&self, ran: Ran, pick: fn(Ran) -> T) -> Returned {
        let retcode = ran.retcode.filter(|_| !self.ignore_retcode).unwrap_or(0);
        Returned { value: pick(ran).into(), retcode }
    }

    fn render(&mut self, context: &Context, line: CommandLine) -> CallResult<CommandLine> {
        if !is_jinja(self.template.as_deref())? {
            return Ok(line);
        }
        let environment = environment(context, self.saltenv.as_deref());
        let render = |source| {
            let environment = environment.clone();
            context.minion.render(natron_model::TextTemplate { source, environment, ..Default::default() })
        };
        if let Some(cwd) = &mut self.options.cwd {
            *cwd = render(cwd.to_string_lossy().into_owned())?.trim_end_matches('\n').into();
        }
        Ok(match line {
            CommandLine::Line(line) => CommandLine::Line(render(line)?),
            CommandLine::Words(words) => CommandLine::Words(words.into_iter().map(render).collect::<Result<_, _>>()?),
        })
    }
}

pub(super) fn is_jinja(template: Option<&str>) -> CallResult<bool> {
    match template {
        None | Some("" | "False") => Ok(false),
        Some("jinja") => Ok(true),
        Some(other) => Err(CallError::arguments(format!("Natron does not support the template language '{other}'"))),
    }
}

pub(super) fn environment(context: &Context, saltenv: Option<&str>) -> String {
    saltenv.or(context.minion.opts().get_str("saltenv")).unwrap_or("base").to_owned()
}

fn run(context: &Context, args: Run) -> CallResult {
    let request = Request::from(&args).merging_stderr(args.redirect_stderr);
    raising(args.raise_err, request.answer(context, args.cmd, |ran| ran.stdout)?)
}

fn shell(context: &Context, args: Shell) -> CallResult {
    let request = Request::from(&args).merging_stderr(args.redirect_stderr);
    raising(args.raise_err, request.answer(context, args.cmd, |ran| ran.stdout)?)
}

fn raising(raise_err: bool, returned: Returned) -> CallResult {
    match returned.retcode {
        code if raise_err && code != 0 => {
            Err(CallError::failed(format!("The command failed with exit code {code}: {}", returned.value)))
        }
        _ => Ok(returned),
    }
}

fn run_stdout(context: &Context, args: RunStdout) -> CallResult {
    Request::from(&args).answer(context, args.cmd, |ran| ran.stdout)
}

fn run_stderr(context: &Context, args: RunStderr) -> CallResult {
    Request::from(&args).answer(context, args.cmd, |ran| ran.stderr)
}

fn run_all(context: &Context, args: RunAll) -> CallResult {
    Request::from(&args).merging_stderr(args.redirect_stderr).answer(context, args.cmd, Map::from)
}

fn retcode(context: &Context, args: Retcode) -> CallResult {
    Request::from(&args).merging_stderr(true).answer(context, args.cmd, |ran| ran.retcode)
}

fn run_bg(context: &Context, mut args: RunBg) -> CallResult {
    args.bg = true;
    Request::from(&args).answer(context, args.cmd, |ran| map! { "pid" => ran.pid })
}

fn which(context: &Context, args: Which) -> CallResult<Option<PathBuf>> {
    Ok(context.host.which(&args.cmd))
}

fn which_bin(context: &Context, args: WhichBin) -> CallResult<Option<PathBuf>> {
    Ok(args.cmds.iter().find_map(|cmd| context.host.which(cmd)))
}

fn has_exec(context: &Context, args: HasExec) -> CallResult<bool> {
    Ok(context.host.which(&args.cmd).is_some())
}

fn shells(_: &Context, _: Shells) -> CallResult<Value> {
    let text = match std::fs::read_to_string("/etc/shells").at("/etc/shells") {
        Err(error) if error.is_not_found() => String::new(),
        text => text?,
    };
    Ok(text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect())
}
