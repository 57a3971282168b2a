//! The arguments that the `cmd.*` functions share.

use natron_engine::Context;
use natron_engine::command::{CommandLine, Options, Ran};
use natron_model::{CallResult, Returned};
use natron_value::{Map, Value};

use super::script::run_script;
use crate::support::source::{Fetcher, SourceError};

/// Declares a function with the arguments that all commands share, between its own first and last ones.
macro_rules! command_arguments {
    ($($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($first:tt)* } then { $($last:tt)* })*) => {$(
        arguments! {
            $(#[doc = $doc])*
            #[unsupported(log_callback, output_encoding, pillar, pillarenv)]
            $(#[nature $nature])?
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
                /// Whether a shell reads the command, so that pipes and variables work. By default it does in
                /// `cmd.shell` and on the command line, but not in a template.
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
                /// Whether output of more than 64 MiB is cut with a note. Otherwise that is an error. By default it is
                /// cut on the command line, but not in a template, which would take the part for the whole.
                cut_output: bool = false,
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

        impl From<&$name> for CommandInvocation {
            fn from(given: &$name) -> CommandInvocation {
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
                    cut_output: given.cut_output || $function.ends_with("retcode"),
                    bg: given.bg,
                    success_retcodes: given.success_retcodes.0.clone(),
                    success_stdout: given.success_stdout.0.clone(),
                    success_stderr: given.success_stderr.0.clone(),
                };
                CommandInvocation {
                    options,
                    template: given.template.clone(),
                    saltenv: given.saltenv.clone(),
                    ignore_retcode: given.ignore_retcode,
                }
            }
        }
    )*};
}

pub(super) use command_arguments;

/// The shared arguments of one call.
pub(super) struct CommandInvocation {
    pub options: Options,
    pub template: Option<String>,
    pub saltenv: Option<String>,
    pub ignore_retcode: bool,
}

impl CommandInvocation {
    pub fn merging_stderr(mut self, merge: bool) -> CommandInvocation {
        self.options.redirect_stderr = merge;
        self
    }

    /// Runs the command and returns the part of the result that `pick` chooses.
    pub fn answer<T: Into<Value>>(mut self, context: &Context, line: CommandLine, pick: fn(Ran) -> T) -> CallResult {
        let line = self.render(context, line)?;
        let ran = self.options.run(&context.host, &line)?;
        Ok(self.returned(ran, pick))
    }

    pub fn returned<T: Into<Value>>(&self, ran: Ran, pick: fn(Ran) -> T) -> Returned {
        let retcode = ran.retcode.filter(|_| !self.ignore_retcode).unwrap_or(0);
        Returned { value: pick(ran).into(), retcode }
    }

    fn render(&mut self, context: &Context, line: CommandLine) -> CallResult<CommandLine> {
        let Some(engine) = &self.template else { return Ok(line) };
        let environment = self.environment(context);
        let fetcher = Fetcher::new(&context.host, context.minion_view(), &environment);
        let render = |text| fetcher.render_text(text, engine, Map::new());
        if let Some(cwd) = &mut self.options.cwd {
            *cwd = render(cwd.to_string_lossy().into_owned())?.trim_end_matches('\n').into();
        }
        Ok(match line {
            CommandLine::Line(line) => CommandLine::Line(render(line)?),
            CommandLine::Words(words) => CommandLine::Words(words.into_iter().map(render).collect::<Result<_, _>>()?),
        })
    }

    pub fn script(
        &self,
        context: &Context,
        url: &str,
        args: Option<CommandLine>,
        variables: Option<Map>,
    ) -> CallResult<Ran> {
        let environment = self.environment(context);
        let fetcher = Fetcher::new(&context.host, context.minion_view(), &environment);
        let source = match fetcher.find(url) {
            Err(SourceError::NotFound(_)) => return Ok(Ran::missing_script()),
            source => source?,
        };
        let script = match &self.template {
            Some(engine) => fetcher.render(&source, engine, variables.unwrap_or_default())?,
            None => fetcher.fetch(&source)?,
        };
        run_script(&self.options, &context.host, &script, source.file_name(), args.as_ref())
    }

    fn environment(&self, context: &Context) -> String {
        self.saltenv.as_deref().or(context.minion.opts().get_str("saltenv")).unwrap_or("base").to_owned()
    }
}
