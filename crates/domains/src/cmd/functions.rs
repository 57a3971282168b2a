//! The `cmd.*` functions.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use natron_engine::Context;
use natron_engine::command::{CommaList, CommandLine, Environment, Options, Umask};
use natron_model::{Call, CallError, CallResult, CommandKind, OneOrMany, Registry, Returned, arguments};
use natron_value::{Map, Value, map};

use super::invocation::{CommandInvocation, command_arguments};
use super::script::run_code;

pub(super) fn register(registry: &mut Registry<Context>) {
    registry.add(run).add(shell).add(run_stdout).add(run_stderr).add(run_all).add(retcode).add(run_bg);
    registry.add(script).add(script_retcode).add(exec_code).add(exec_code_all);
    registry.add(which).add(which_bin).add(has_exec).add(shells);
}

/// What a call means when a user types it as a job: commands go through a shell unless `python_shell=False`
/// is given, and too much output is cut. Called from a template or a state, they do so only on request.
pub fn as_typed(call: &Call) -> Cow<'_, Call> {
    if !call.function.starts_with("cmd.") {
        return Cow::Borrowed(call);
    }
    let Some(signature) = crate::library().functions.signature(&call.function) else { return Cow::Borrowed(call) };
    let mut call = call.clone();
    for switch in ["python_shell", "cut_output"] {
        let position = signature.keywords().position(|name| name == switch);
        let is_not_positional = position.is_some_and(|position| position >= call.args.len());
        if is_not_positional && call.kwargs.get(switch).is_none_or(Value::is_null) {
            call.kwargs.insert(switch, true);
        }
    }
    Cow::Owned(call)
}

command_arguments! {
    /// Runs a command and returns what it printed.
    #[nature(runs_command(CommandKind::Line))]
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
    #[nature(runs_command(CommandKind::Line))]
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
    #[nature(runs_command(CommandKind::Line))]
    struct RunStdout for "cmd.run_stdout" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {}

    /// Runs a command and returns its standard error.
    #[nature(runs_command(CommandKind::Line))]
    struct RunStderr for "cmd.run_stderr" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {}

    /// Runs a command and returns its `pid`, `retcode`, `stdout` and `stderr`.
    #[nature(runs_command(CommandKind::Line), serves_states)]
    struct RunAll for "cmd.run_all" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {
        /// Whether standard error goes into `stdout`.
        redirect_stderr: bool = false,
    }

    /// Runs a command and returns its exit code.
    #[nature(runs_command(CommandKind::Line))]
    struct Retcode for "cmd.retcode" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {}

    /// Starts a command that outlives the job, and returns its `pid`.
    #[nature(runs_command(CommandKind::Line))]
    struct RunBg for "cmd.run_bg" {
        /// The command line, or a list of a program and its arguments.
        cmd: CommandLine,
    } then {}

    /// Fetches a script, runs it and returns its `pid`, `retcode`, `stdout` and `stderr`.
    #[nature(runs_command(CommandKind::Script), serves_states)]
    struct Script for "cmd.script" {
        /// A `salt://` or HTTP(S) URL, or a local path.
        source: String,
        /// The script's arguments: a list, or text that is split at white space outside quotes.
        args: Option<CommandLine>,
    } then {
        /// Variables for the template.
        context: Option<Map>,
    }

    /// Fetches a script, runs it and returns its exit code. The script is a Jinja template.
    #[nature(runs_command(CommandKind::Script), serves_states)]
    struct ScriptRetcode for "cmd.script_retcode" {
        /// A `salt://` or HTTP(S) URL, or a local path.
        source: String,
        /// The script's arguments: a list, or text that is split at white space outside quotes.
        args: Option<CommandLine>,
    } then {
        /// Variables for the template.
        context: Option<Map>,
    }

    /// Runs a piece of code with an interpreter and returns its standard output.
    #[nature(runs_command(CommandKind::Script))]
    struct ExecCode for "cmd.exec_code" {
        /// The interpreter, such as `python3`.
        lang: String,
        /// The code.
        code: String,
    } then {
        /// Arguments for the code.
        args: OneOrMany<String>,
    }

    /// Runs a piece of code with an interpreter and returns its `pid`, `retcode`, `stdout` and `stderr`.
    #[nature(runs_command(CommandKind::Script))]
    struct ExecCodeAll for "cmd.exec_code_all" {
        /// The interpreter, such as `python3`.
        lang: String,
        /// The code.
        code: String,
    } then {
        /// Arguments for the code.
        args: OneOrMany<String>,
    }
}

arguments! {
    /// Returns the path of a program, or `None`.
    #[nature(read_only)]
    struct Which for "cmd.which" {
        /// The program's name.
        cmd: String,
    }

    /// Returns the path of the first of several programs that exists, or `None`.
    #[nature(read_only)]
    struct WhichBin for "cmd.which_bin" {
        /// The programs' names.
        cmds: Vec<String>,
    }

    /// Tells whether a program exists.
    #[nature(read_only)]
    struct HasExec for "cmd.has_exec" {
        /// The program's name.
        cmd: String,
    }

    /// Lists the shells in `/etc/shells`.
    #[nature(read_only)]
    struct Shells for "cmd.shells" {}
}

fn run(context: &Context, args: Run) -> CallResult {
    let invocation = CommandInvocation::from(&args).merging_stderr(args.redirect_stderr);
    raising(args.raise_err, invocation.answer(context, args.cmd, |ran| ran.stdout)?)
}

fn shell(context: &Context, args: Shell) -> CallResult {
    let invocation = CommandInvocation::from(&args).merging_stderr(args.redirect_stderr);
    raising(args.raise_err, invocation.answer(context, args.cmd, |ran| ran.stdout)?)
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
    CommandInvocation::from(&args).answer(context, args.cmd, |ran| ran.stdout)
}

fn run_stderr(context: &Context, args: RunStderr) -> CallResult {
    CommandInvocation::from(&args).answer(context, args.cmd, |ran| ran.stderr)
}

fn run_all(context: &Context, args: RunAll) -> CallResult {
    CommandInvocation::from(&args).merging_stderr(args.redirect_stderr).answer(context, args.cmd, Map::from)
}

fn retcode(context: &Context, args: Retcode) -> CallResult {
    CommandInvocation::from(&args).merging_stderr(true).answer(context, args.cmd, |ran| ran.retcode)
}

fn run_bg(context: &Context, mut args: RunBg) -> CallResult {
    args.bg = true;
    CommandInvocation::from(&args).answer(context, args.cmd, |ran| map! { "pid" => ran.pid })
}

fn script(context: &Context, args: Script) -> CallResult {
    let invocation = CommandInvocation::from(&args);
    let ran = invocation.script(context, &args.source, args.args, args.context)?;
    Ok(invocation.returned(ran, Map::from))
}

fn script_retcode(context: &Context, mut args: ScriptRetcode) -> CallResult {
    args.template.get_or_insert_with(|| "jinja".to_owned());
    let invocation = CommandInvocation::from(&args);
    let ran = invocation.script(context, &args.source, args.args, args.context)?;
    Ok(invocation.returned(ran, |ran| ran.retcode))
}

fn exec_code(context: &Context, args: ExecCode) -> CallResult {
    let invocation = CommandInvocation::from(&args);
    let ran = run_code(&invocation.options, &context.host, args.lang, args.code, args.args.0)?;
    Ok(invocation.returned(ran, |ran| ran.stdout))
}

fn exec_code_all(context: &Context, args: ExecCodeAll) -> CallResult {
    let invocation = CommandInvocation::from(&args);
    let ran = run_code(&invocation.options, &context.host, args.lang, args.code, args.args.0)?;
    Ok(invocation.returned(ran, Map::from))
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

fn shells(context: &Context, _: Shells) -> CallResult<Value> {
    let text = context.host.read_text("/etc/shells")?.unwrap_or_default();
    Ok(text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect())
}
