//! `docker.run` and its kin: a command inside a running container.

use natron_engine::{Context, fail};
use natron_model::{CallError, CallResult, Registry, Returned, Unsupported, arguments};
use natron_value::{Value, map};

use super::operations::route;
use super::settings::split_command;
use crate::docker::client::{Control, Document, Route};
use crate::docker::input;
use crate::docker::names::Name;

const PATH: &str = "PATH=/bin:/usr/bin:/sbin:/usr/sbin:/opt/bin:/usr/local/bin:/usr/local/sbin";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(run).add(run_all).add(run_stdout).add(run_stderr).add(retcode);
}

/// Declares functions that differ only in what they return of an [`Ended`].
macro_rules! commands {
    ($(#[doc = $doc:literal] $function:ident, $arguments:ident for $name:literal => $pick:expr;)*) => {$(
        arguments! {
            #[doc = $doc]
            #[nature(varies)]
            struct $arguments for $name {
                /// The container.
                name: Name,
                /// The command line.
                cmd: String,
                /// Only `docker-exec` is supported.
                exec_driver: Option<String>,
                _stdin: Unsupported,
                /// Whether the container's `sh` runs the line. Otherwise it is only split into words.
                python_shell: bool = true,
                /// Has no effect: commands' output is never logged.
                _output_loglevel: Option<Value>,
                /// Has no effect.
                _use_vt: Option<Value>,
                /// Whether the job succeeds even if the command fails.
                ignore_retcode: bool = false,
                /// `True` keeps the container's environment. Names pass on those variables of the minion's.
                keep_env: Option<Value>,
            }
        }

        fn $function(context: &Context, args: $arguments) -> CallResult<Returned> {
            if let Some(driver) = args.exec_driver.filter(|driver| driver != "docker-exec") {
                return fail(format!("Natron does not support the exec_driver '{driver}'"));
            }
            let mut words = environment_prefix(context, args.keep_env)?;
            words.extend(command_words(args.cmd, args.python_shell)?);
            let ended = execute(context, &args.name, words)?;
            let pick: fn(&Ended) -> Value = $pick;
            Ok(Returned { value: pick(&ended), retcode: if args.ignore_retcode { 0 } else { ended.code } })
        }
    )*};
}

commands! {
    /// Runs a command in a container, and returns all that it printed.
    run, Run for "docker.run" => |ended| printed(&ended.streams.both);
    /// Runs a command in a container, and returns its output.
    run_stdout, RunStdout for "docker.run_stdout" => |ended| printed(&ended.streams.stdout);
    /// Runs a command in a container, and returns its error output.
    run_stderr, RunStderr for "docker.run_stderr" => |ended| printed(&ended.streams.stderr);
    /// Runs a command in a container, and returns its exit code.
    retcode, Retcode for "docker.retcode" => |ended| ended.code.into();
    /// Runs a command in a container, and returns its `pid`, `retcode`, `stdout` and `stderr`.
    run_all, RunAll for "docker.run_all" => Ended::all;
}

struct Ended {
    pid: Value,
    code: i32,
    streams: Streams,
}

impl Ended {
    fn all(&self) -> Value {
        let Streams { stdout, stderr, .. } = &self.streams;
        map! { "pid" => &self.pid, "retcode" => self.code, "stdout" => printed(stdout), "stderr" => printed(stderr) }
            .into()
    }
}

fn printed(bytes: &[u8]) -> Value {
    String::from_utf8_lossy(bytes).trim_end().into()
}

/// As in Salt, a command starts with nearly no variables.
fn environment_prefix(context: &Context, keep_env: Option<Value>) -> CallResult<Vec<String>> {
    let kept = match keep_env {
        Some(Value::Bool(true)) => return Ok(Vec::new()),
        Some(Value::Bool(false)) | None => Vec::new(),
        Some(names) => input::words(&names).map_err(CallError::arguments)?,
    };
    let variables = kept.iter().filter_map(|name| Some(format!("{name}={}", context.host.env(name)?)));
    Ok(["env", "-i", PATH].map(str::to_owned).into_iter().chain(variables).collect())
}

fn command_words(line: String, uses_shell: bool) -> CallResult<Vec<String>> {
    if uses_shell {
        return Ok(vec!["sh".to_owned(), "-c".to_owned(), line]);
    }
    split_command(&line).map_err(|reason| CallError::arguments(format!("The command is invalid: {reason}")))
}

fn execute(context: &Context, name: &Name, words: Vec<String>) -> CallResult<Ended> {
    let engine = Control::for_function(context)?;
    let container = engine.require_container(name)?;
    let request = map! { "Cmd" => words, "AttachStdout" => true, "AttachStderr" => true };
    let id = engine.post(route(&container.id, "exec"), request)?.map()?.text("Id");
    let start = map! { "Detach" => false, "Tty" => false };
    let content = engine.post_with(Route::new(format!("/exec/{id}/start")), start, None)?.bytes()?;
    let streams = Streams::split(&content)?;
    // The output ends when the command closes it, which can be before the command does.
    loop {
        let process = engine.get(Route::new(format!("/exec/{id}/json")))?.map()?;
        if !process.flag("Running") {
            let code = process.field("ExitCode").as_int().and_then(|code| i32::try_from(code).ok());
            let code = code.ok_or_else(|| CallError::failed("The container engine told no exit code"))?;
            return Ok(Ended { pid: process.field("Pid"), code, streams });
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}

/// What a process without a terminal wrote.
#[derive(Default)]
pub struct Streams {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub both: Vec<u8>,
}

impl Streams {
    /// The engine sends frames: the stream's number, three zeros, a size of four bytes, and the content.
    pub fn split(mut frames: &[u8]) -> CallResult<Streams> {
        let mut streams = Streams::default();
        while !frames.is_empty() {
            let frame = frames.split_first_chunk().and_then(|(&[stream, _, _, _, a, b, c, d], rest)| {
                Some((stream, rest.split_at_checked(u32::from_be_bytes([a, b, c, d]) as usize)?))
            });
            let Some((stream, (content, rest))) = frame else {
                return fail("The container's output broke off");
            };
            let target = if stream == 1 { &mut streams.stdout } else { &mut streams.stderr };
            target.extend_from_slice(content);
            streams.both.extend_from_slice(content);
            frames = rest;
        }
        Ok(streams)
    }
}
