//! One `ssh` process, and what it says on standard error.

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use natron_bus::agent::MARK;
use natron_jobs::{ClearResult, FullResult};
use natron_secrets::Secrets;
use natron_value::map;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::Host;
use super::askpass::Askpass;
use crate::stop::OwnedTask;

/// What follows the [`MARK`] when sudo asks for a password.
pub const SUDO_PROMPT: &str = "password";

const LONGEST_LINE: u64 = 4096;
const LINES_KEPT: usize = 12;
const MOST_LINES_LOGGED: usize = 1000;
const LARGEST_RAW_OUTPUT: u64 = 32 << 20;
/// How long ssh gets to say why it has ended.
const DYING_TIME: Duration = Duration::from_secs(2);

pub struct Session {
    process: Child,
    /// The remote command's input and output, until they are taken.
    pipes: Option<(pipe::Sender, pipe::Receiver)>,
    pub errors: Arc<ErrorStream>,
    listening: Option<OwnedTask<()>>,
    _askpass: Option<OwnedTask<()>>,
}

/// What has come on standard error, from ssh, the login shell, sudo and the agent.
pub struct ErrorStream {
    pub sudo_asks: Notify,
    /// How many more lines go to the log. None do until the agent has introduced itself.
    room_in_log: AtomicUsize,
    latest: Mutex<VecDeque<String>>,
    /// The host's passwords.
    secrets: Secrets,
    host: String,
}

impl Session {
    /// `command` is for the login shell.
    pub fn open(host: &Host, command: &str) -> anyhow::Result<Session> {
        let mut ssh = Command::new("ssh");
        let askpass = Askpass::attach(&mut ssh, host)?;
        add_options(&mut ssh, host, askpass.is_some())?;
        ssh.args(["--", &host.address, command]);

        let (input, ssh_input) = pipe::pipe()?;
        let (ssh_output, output) = pipe::pipe()?;
        ssh.stdin(ssh_input.into_blocking_fd()?).stdout(ssh_output.into_blocking_fd()?).stderr(Stdio::piped());
        let process = ssh.spawn().context("cannot start ssh")?;

        let mut secrets = Secrets::default();
        host.password.iter().chain(&host.passphrase).for_each(|secret| secrets.add(secret.expose()));
        let errors = ErrorStream {
            sudo_asks: Notify::new(),
            room_in_log: 0.into(),
            latest: Mutex::default(),
            secrets,
            host: host.id.to_string(),
        };
        let askpass = askpass.zip(process.id()).map(|(askpass, ssh)| askpass.serve(ssh));
        Ok(Session { process, pipes: Some((input, output)), errors: errors.into(), listening: None, _askpass: askpass })
    }

    /// Gives the remote command's input and output, and starts to follow standard error.
    pub fn take_pipes(&mut self) -> anyhow::Result<(pipe::Sender, pipe::Receiver)> {
        let (pipes, stderr) = self.take_streams()?;
        self.listening = Some(OwnedTask(tokio::spawn(self.errors.clone().follow(stderr))));
        Ok(pipes)
    }

    fn take_streams(&mut self) -> anyhow::Result<((pipe::Sender, pipe::Receiver), ChildStderr)> {
        self.pipes.take().zip(self.process.stderr.take()).context("the session is in use")
    }

    /// Waits for the command, which gets no input. The result has salt-ssh's shape.
    pub async fn run_raw(&mut self) -> anyhow::Result<FullResult> {
        let ((input, output), stderr) = self.take_streams()?;
        drop(input);
        let (stdout, stderr) = tokio::try_join!(read_all(output), read_all(stderr))?;
        let retcode = self.process.wait().await?.code().context("ssh was killed")?;
        let value = map! { "retcode" => retcode, "stdout" => stdout, "stderr" => stderr };
        Ok(ClearResult::returned(value, retcode).redact(&self.errors.secrets.redactor()).into())
    }

    /// Waits a moment for the session's end, and says whether all went well. Its pipes must have been dropped.
    pub async fn wait_for_end(&mut self) -> bool {
        let ended = async {
            if let Some(mut listening) = self.listening.take() {
                let _ = (&mut listening.0).await;
            }
            self.process.wait().await
        };
        matches!(timeout(DYING_TIME, ended).await, Ok(Ok(status)) if status.success())
    }

    /// Adds the end of standard error to the reason why the session has failed.
    pub async fn explain(&mut self, error: anyhow::Error) -> anyhow::Error {
        self.wait_for_end().await;
        let last_words: String = self.errors.latest.lock().iter().map(|line| format!("\n{line}")).collect();
        anyhow::anyhow!("{error:#}.{last_words}")
    }
}

/// Unlike SIGKILL, this lets ssh end its `ProxyCommand`.
impl Drop for Session {
    fn drop(&mut self) {
        if let Some(pid) = self.process.id() {
            let _ = kill(Pid::from_raw(pid as i32), Signal::SIGTERM);
        }
    }
}

fn add_options(ssh: &mut Command, host: &Host, has_askpass: bool) -> anyhow::Result<()> {
    ssh.args(["-T", "-l", &host.user]);
    if let Some(port) = host.port {
        ssh.args(["-p", &port.to_string()]);
    }
    if let Some(path) = &host.key_file {
        // ssh would only warn, and try other keys.
        std::fs::metadata(path).with_context(|| format!("cannot read the key {}", path.display()))?;
        ssh.arg("-i").arg(path);
    }
    for forward in &host.remote_forwards {
        ssh.args(["-R", forward]);
    }
    // This log level also leaves out the server's banner.
    let mut usual = vec!["LogLevel=ERROR", "RemoteCommand=none", "NumberOfPasswordPrompts=1"];
    usual.push(if has_askpass { "BatchMode=no" } else { "BatchMode=yes" });
    // With this method the server writes the prompts, and could ask for the passphrase of the operator's key.
    usual.push("KbdInteractiveAuthentication=no");
    if host.password.is_none() {
        usual.push("PasswordAuthentication=no");
    }
    for option in host.options.iter().map(String::as_str).chain(usual) {
        ssh.args(["-o", option]);
    }
    Ok(())
}

async fn read_all(stream: impl AsyncRead + Unpin) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let size = stream.take(LARGEST_RAW_OUTPUT + 1).read_to_end(&mut bytes).await?;
    let limit = LARGEST_RAW_OUTPUT >> 20;
    ensure!(size as u64 <= LARGEST_RAW_OUTPUT, "The command's output is larger than the limit of {limit} MiB.");
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Reads lines from a host. A long one comes in parts.
pub struct Lines<R> {
    reader: BufReader<R>,
    partial: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(stream: R) -> Lines<R> {
        Lines { reader: BufReader::new(stream), partial: Vec::new() }
    }

    /// `None` at the end. It can be cancelled without loss. Control characters are left out.
    pub async fn next(&mut self) -> Option<String> {
        (&mut self.reader).take(LONGEST_LINE).read_until(b'\n', &mut self.partial).await.ok()?;
        let line = Some(std::mem::take(&mut self.partial)).filter(|line| !line.is_empty())?;
        Some(String::from_utf8_lossy(&line).replace(char::is_control, ""))
    }

    pub fn into_inner(self) -> R {
        self.reader.into_inner()
    }
}

impl ErrorStream {
    /// Drops the noise of the login.
    pub fn forget(&self) {
        self.latest.lock().clear();
    }

    /// Passes the agent's log on, with what it has said so far.
    pub fn start_logging(&self) {
        let latest = self.latest.lock();
        self.room_in_log.store(MOST_LINES_LOGGED, Ordering::Relaxed);
        latest.iter().for_each(|line| self.log(line));
    }

    fn log(&self, line: &str) {
        if self.room_in_log.load(Ordering::Relaxed) > 0 {
            self.room_in_log.fetch_sub(1, Ordering::Relaxed);
            tracing::warn!("{}: {line}", self.host);
        }
    }

    async fn follow(self: Arc<Self>, stderr: ChildStderr) {
        let mut lines = Lines::new(stderr);
        while let Some(line) = lines.next().await {
            if line.strip_prefix(MARK) == Some(SUDO_PROMPT) {
                self.sudo_asks.notify_one();
            } else if !line.trim().is_empty() {
                let line = self.secrets.redactor().text(&line);
                let mut latest = self.latest.lock();
                self.log(&line);
                if latest.len() == LINES_KEPT {
                    latest.pop_front();
                }
                latest.push_back(line);
            }
        }
    }
}
