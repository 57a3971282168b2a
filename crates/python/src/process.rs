//! One Python process.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use natron_model::{CallError, CallResult, Facts};
use tracing::Level;

use crate::interpreter::Interpreter;
use crate::protocol::{FromHelper, ToHelper};
use crate::{Library, embedded};

const LARGEST_MESSAGE_MIB: u32 = 64;
/// How much of what it printed is shown when it dies.
const LAST_WORDS: u64 = 4096;
/// The exit status of a helper that cannot import Salt, as in `boot.py`.
const LACKS_SALT: i32 = 78;

pub struct Process {
    interpreter: Interpreter,
    child: Child,
    socket: UnixStream,
    /// Its standard output and error. As a file they can never fill up and block it.
    output: File,
    /// How much of `output` has been logged.
    logged: u64,
    /// What it was last told.
    facts: Facts,
    /// How many reloads it has heard of.
    reloads: usize,
    /// Why it is of no more use.
    pub failure: Option<String>,
}

impl Process {
    /// `patience` limits each wait for the helper.
    pub fn start(interpreter: &Interpreter, library: &Library, patience: Option<Duration>) -> CallResult<Process> {
        let spawn = || -> io::Result<Process> {
            let (socket, other_end) = UnixStream::pair()?;
            let output = tempfile::tempfile()?;
            socket.set_read_timeout(patience)?;
            let mut command = Command::new(&interpreter.program);
            command.args(["-B", "-u", "-c", embedded::BOOT]).stdin(OwnedFd::from(other_end));
            let child = command.stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
            Ok(Process {
                interpreter: interpreter.clone(),
                child,
                socket,
                output,
                logged: 0,
                facts: Facts::default(),
                reloads: 0,
                failure: None,
            })
        };
        let mut process = spawn().map_err(|error| {
            CallError::Failed(match interpreter.has_salt() {
                true => format!("{interpreter} could not be started: {error}"),
                false => format!("the tree's Python needs {interpreter}, which could not be started: {error}"),
            })
        })?;
        let greeted = process.socket.write_all(embedded::first_line(interpreter.has_salt()).as_bytes());
        greeted.map_err(|error| process.fail(&error))?;
        let log_level = if tracing::enabled!(Level::DEBUG) {
            10
        } else if tracing::enabled!(Level::INFO) {
            20
        } else {
            30
        };
        let salt = interpreter.salt_setup();
        process.send(&ToHelper::Start { files: &library.files, candidates: library.candidates(), log_level, salt })?;
        Ok(process)
    }

    /// Sends those that have changed.
    pub fn tell(&mut self, facts: Facts) -> CallResult<()> {
        let old = std::mem::replace(&mut self.facts, facts.clone());
        let pairs = [
            ("__grains__", old.grains, facts.grains),
            ("__pillar__", old.pillar, facts.pillar),
            ("__opts__", old.opts, facts.opts),
        ];
        pairs
            .iter()
            .filter(|(_, old, new)| old != new)
            .try_for_each(|(name, _, new)| self.send(&ToHelper::Fact(name, new)))
    }

    /// Has it reload, if that has been asked for since the last time.
    pub fn catch_up(&mut self, reloads: usize) -> CallResult<()> {
        if std::mem::replace(&mut self.reloads, reloads) == reloads { Ok(()) } else { self.send(&ToHelper::Reload {}) }
    }

    pub fn send(&mut self, message: &ToHelper) -> CallResult<()> {
        self.attempt(|socket| {
            let bytes = rmp_serde::to_vec_named(message).map_err(io::Error::other)?;
            socket.write_all(&u32::try_from(bytes.len()).map_err(io::Error::other)?.to_be_bytes())?;
            socket.write_all(&bytes)
        })
    }

    pub fn receive(&mut self) -> CallResult<FromHelper> {
        self.attempt(|socket| {
            let mut length = [0; 4];
            socket.read_exact(&mut length)?;
            let length = u32::from_be_bytes(length);
            if length > LARGEST_MESSAGE_MIB << 20 {
                return Err(io::Error::other(format!("it sent more than the limit of {LARGEST_MESSAGE_MIB} MiB")));
            }
            let mut bytes = vec![0; length as usize];
            socket.read_exact(&mut bytes)?;
            rmp_serde::from_slice(&bytes).map_err(io::Error::other)
        })
    }

    fn attempt<T>(&mut self, exchange: impl FnOnce(&mut UnixStream) -> io::Result<T>) -> CallResult<T> {
        match &self.failure {
            Some(failure) => Err(CallError::failed(failure)),
            None => exchange(&mut self.socket).map_err(|error| self.fail(&error)),
        }
    }

    /// Ends the process, and explains.
    pub fn fail(&mut self, error: &io::Error) -> CallError {
        let has_left =
            matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset);
        // It closes the socket a moment before it is gone, and killing it then would hide its own status.
        let deadline = Instant::now() + Duration::from_secs(1);
        while has_left && Instant::now() < deadline && matches!(self.child.try_wait(), Ok(None)) {
            std::thread::sleep(Duration::from_millis(2));
        }
        let _ = self.child.kill();
        let python = &self.interpreter;
        let reason = match self.child.wait() {
            Ok(status) if python.has_salt() && status.code() == Some(LACKS_SALT) => {
                format!("{python} cannot import Salt:")
            }
            Ok(status) if python.has_salt() && status.success() => {
                format!("{python} ended without an answer. Is it a Python?")
            }
            Ok(status) if has_left => format!("{python} crashed ({status})"),
            _ if error.kind() == ErrorKind::WouldBlock => format!("{python} was stopped, since it took too long"),
            _ => format!("{python} was stopped: {error}"),
        };
        let output = self.new_output();
        let telling = output.lines().filter(|line| !line.contains("File \"<") && !line.is_empty());
        let failure = [reason.as_str()].into_iter().chain(telling).collect::<Vec<_>>().join("\n");
        self.failure = Some(failure.clone());
        CallError::Failed(failure)
    }

    /// The end of what it has printed since the last look.
    pub fn new_output(&mut self) -> String {
        let end = self.output.metadata().map_or(0, |metadata| metadata.len());
        let start = std::mem::replace(&mut self.logged, end).clamp(end.saturating_sub(LAST_WORDS), end);
        let mut bytes = vec![0; (end - start) as usize];
        let _ = self.output.read_exact_at(&mut bytes, start);
        String::from_utf8_lossy(&bytes).trim_end().to_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
