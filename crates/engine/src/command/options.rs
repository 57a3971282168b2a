//! The options that a command takes, and what it gives.

use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_host::{Command, Host, Output, View};
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};

use super::{CommandLine, Environment, Umask};

/// Set to `C` unless the user sets them. `LANG` and `LC_ALL` are left alone, as in Salt.
const LOCALE_VARIABLES: &str = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME \
                                LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE";

/// How to run a command. The fields are Salt's arguments, and the default is that of the `cmd.run` state.
#[derive(Clone)]
pub struct Options {
    /// By default the user's home.
    pub cwd: Option<PathBuf>,
    pub stdin: Option<String>,
    /// Whether `\n` in `stdin` stays two characters.
    pub stdin_raw_newlines: bool,
    pub runas: Option<String>,
    pub group: Option<String>,
    /// By default `$SHELL`, or else `/bin/sh`.
    pub shell: Option<PathBuf>,
    pub python_shell: bool,
    pub env: Environment,
    pub clean_env: bool,
    pub prepend_path: Option<String>,
    pub umask: Option<Umask>,
    pub timeout: Option<Duration>,
    pub reset_system_locale: bool,
    pub rstrip: bool,
    pub redirect_stderr: bool,
    pub hide_output: bool,
    /// Whether output past the limit is cut with a note, rather than an error.
    pub cut_output: bool,
    pub bg: bool,
    pub success_retcodes: Vec<i32>,
    pub success_stdout: Vec<String>,
    pub success_stderr: Vec<String>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            cwd: None,
            stdin: None,
            stdin_raw_newlines: false,
            runas: None,
            group: None,
            shell: None,
            python_shell: true,
            env: Environment::default(),
            clean_env: false,
            prepend_path: None,
            umask: None,
            timeout: None,
            reset_system_locale: true,
            rstrip: true,
            redirect_stderr: false,
            hide_output: false,
            cut_output: true,
            bg: false,
            success_retcodes: Vec::new(),
            success_stdout: Vec::new(),
            success_stderr: Vec::new(),
        }
    }
}

/// What `cmd.run_all` returns.
#[derive(Clone, Debug, Default)]
pub struct Ran {
    pub pid: u32,
    /// `None` for a command left running in the background.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Whether the script to run was not found.
    pub cache_error: bool,
}

impl Ran {
    pub fn missing_script() -> Ran {
        Ran { retcode: Some(1), cache_error: true, ..Ran::default() }
    }
}

impl From<Ran> for Map {
    fn from(ran: Ran) -> Map {
        let Ran { pid, retcode, stdout, stderr, cache_error } = ran;
        let mut data = map! { "pid" => pid, "retcode" => retcode, "stdout" => stdout, "stderr" => stderr };
        if cache_error {
            data.insert("cache_error", true);
        }
        data
    }
}

impl Options {
    /// A command that fails is not an error; one that cannot start is.
    pub fn run(&self, host: &Host, line: &CommandLine) -> CallResult<Ran> {
        let command = self.command(host, line)?;
        if self.bg {
            return Ok(Ran { pid: host.run_in_background(&command)?, ..Ran::default() });
        }
        Ok(self.judge(host.run(&command)?, line))
    }

    /// Runs a command that its author says changes nothing, such as a guard. It is always waited for.
    pub fn query(&self, view: &View, line: &CommandLine) -> CallResult<Ran> {
        Ok(self.judge(view.query(&self.command(view, line)?)?, line))
    }

    fn command(&self, view: &View, line: &CommandLine) -> CallResult<Command> {
        let shell = self.shell(view)?;
        let mut command = match line {
            CommandLine::Line(line) if self.python_shell => Command::shell(&shell, line),
            _ => {
                let words = line.words().map_err(|reason| CallError::failed(format!("The command {reason}")))?;
                let (program, args) = words.split_first().ok_or_else(|| CallError::failed("The command is empty"))?;
                Command::new(program).args(args)
            }
        };
        if self.reset_system_locale {
            command = command.envs(LOCALE_VARIABLES.split_whitespace().map(|name| (name, "C")));
        }
        if let Some(input) = &self.stdin {
            command = command.stdin(if self.stdin_raw_newlines { input.clone() } else { input.replace("\\n", "\n") });
        }
        Ok(command
            .cwd(self.cwd(view)?)
            .envs(self.env.0.iter().cloned())
            .clean_env(self.clean_env)
            .prepend_path(self.prepend_path.as_deref())
            .runas(self.runas())
            .login_environment(shell)
            .group(self.group.as_deref().filter(|name| !name.is_empty()))
            .umask(self.umask.map(|umask| umask.0))
            .timeout(self.timeout.filter(|timeout| !timeout.is_zero()))
            .may_cut_output(self.cut_output || self.hide_output)
            .merge_stderr(self.redirect_stderr))
    }

    pub fn runas(&self) -> Option<&str> {
        self.runas.as_deref().filter(|name| !name.is_empty())
    }

    pub fn shell(&self, view: &View) -> CallResult<PathBuf> {
        let find = |shell: &Path| view.which(&shell.to_string_lossy());
        match self.shell.as_deref().filter(|shell| !shell.as_os_str().is_empty()) {
            Some(shell) => {
                find(shell).ok_or_else(|| CallError::failed(format!("The shell {} is not available", shell.display())))
            }
            None => Ok(find(view.default_shell().as_ref()).unwrap_or_else(|| "/bin/sh".into())),
        }
    }

    pub fn cwd(&self, view: &View) -> CallResult<PathBuf> {
        match self.cwd.as_deref().filter(|cwd| !cwd.as_os_str().is_empty()).or(view.cwd()) {
            Some(cwd) if cwd.is_absolute() && cwd.is_dir() => Ok(cwd.to_owned()),
            Some(cwd) => Err(CallError::failed(format!(
                "Specified cwd '{}' either not absolute or does not exist",
                cwd.display()
            ))),
            None => {
                let home = match self.runas().or(view.runas()) {
                    Some(name) => Some(view.require_user(name)?.home.clone()),
                    None => view.env("HOME").map(PathBuf::from).or_else(|| Some(view.current_user()?.home.clone())),
                };
                Ok(home.filter(|home| home.read_dir().is_ok()).unwrap_or_else(|| "/".into()))
            }
        }
    }

    fn judge(&self, output: Output, line: &CommandLine) -> Ran {
        let Output { pid, code, mut stdout, mut stderr, timed_out, .. } = output;
        if timed_out {
            return Ran { pid, retcode: Some(1), stdout: self.timeout_message(line), ..Ran::default() };
        }
        let mentions = |text: &str, marks: &[String]| marks.iter().any(|mark| text.contains(mark));
        let excused = self.success_retcodes.contains(&code)
            || mentions(&stdout, &self.success_stdout)
            || mentions(&stderr, &self.success_stderr);
        for text in [&mut stdout, &mut stderr] {
            if self.hide_output {
                text.clear();
            } else if self.rstrip {
                text.truncate(text.trim_end().len());
            }
        }
        Ran { pid, retcode: Some(if excused { 0 } else { code }), stdout, stderr, cache_error: false }
    }

    fn timeout_message(&self, line: &CommandLine) -> String {
        let shown = match line {
            _ if self.hide_output => return String::new(),
            CommandLine::Line(line) if self.python_shell => line.clone(),
            _ => Value::from(line.words().unwrap_or_default()).repr(),
        };
        format!("{shown} : Timed out after {} seconds", self.timeout.unwrap_or_default().as_secs_f64())
    }
}
