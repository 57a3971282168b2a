//! Waiting for a command and collecting what it prints.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use natron_value::cut;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use super::stop::Switch;
use super::{Command, Output, launch, reap_later, tree};
use crate::{HostError, HostResult};

/// The longest stream that is kept whole.
const MOST_BYTES: usize = 64 << 20;

/// How much of a longer one is kept.
const KEPT_WHEN_CUT: usize = 4 << 20;

/// How long output is awaited after the command has exited. A daemon that it started may never close the pipes.
const GRACE: Duration = Duration::from_millis(500);

/// How often a command with open pipes is checked for having exited.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Stream {
    /// `None` once it has ended.
    pipe: Option<PipeReader>,
    bytes: Vec<u8>,
    /// How many bytes were read, kept or not.
    length: usize,
}

pub(super) fn too_much_output(program: &str, code: i32) -> HostError {
    let limit = MOST_BYTES >> 20;
    HostError::other(format!("'{program}' printed more than the limit of {limit} MiB, and ended with status {code}"))
}

pub(super) fn run(mut process: process::Command, command: &Command, switch: &Switch) -> HostResult<Output> {
    let failed = |source| HostError::Spawn { program: command.program_name(), source };
    let mut streams = connect(&mut process, command.merge_stderr).map_err(failed)?;
    let mut child = switch.start(|| launch::spawn(process, command))?;
    let deadline = command.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let (status, timed_out) = wait(&mut child, &mut streams, deadline, switch).map_err(failed)?;

    let end_of_grace = Instant::now() + GRACE;
    while any_open(&streams) && Instant::now() < end_of_grace {
        read_ready(&mut streams).map_err(failed)?;
    }
    let truncated = streams.iter().any(Stream::is_cut);
    let binary = str::from_utf8(&streams[0].bytes).is_err().then(|| streams[0].bytes.clone());
    let [stdout, stderr] = streams.map(Stream::finish);
    let code = status.code().or(status.signal().map(|signal| -signal)).unwrap_or(1);
    if truncated && !command.may_cut_output && !timed_out {
        return Err(too_much_output(&command.program_name(), code));
    }
    Ok(Output { program: command.program_name(), pid: child.id(), code, stdout, binary, stderr, timed_out, truncated })
}

fn connect(process: &mut process::Command, merge_stderr: bool) -> io::Result<[Stream; 2]> {
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer) =
        if merge_stderr { (None, stdout_writer.try_clone()?) } else { io::pipe().map(|(r, w)| (Some(r), w))? };
    process.stdout(stdout_writer).stderr(stderr_writer);
    Ok([Some(stdout), stderr].map(|pipe| Stream { pipe, ..Stream::default() }))
}

/// Reads until the command exits. Tells whether it had to be killed.
fn wait(
    child: &mut Child,
    streams: &mut [Stream; 2],
    deadline: Option<Instant>,
    switch: &Switch,
) -> io::Result<(ExitStatus, bool)> {
    let mut pause = Duration::from_micros(100);
    let mut timed_out = false;
    loop {
        if !timed_out && any_open(streams) {
            read_ready(streams)?;
        } else if timed_out || deadline.is_none() {
            await_exit(child)?;
        } else {
            std::thread::sleep(pause);
            pause = (pause * 2).min(CHECK_INTERVAL);
        }
        if let Some(status) = switch.try_wait(child)? {
            return Ok((status, timed_out));
        }
        if !timed_out && deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            tree::kill(child.id());
            timed_out = true;
        }
    }
}

/// Sleeps until the command has exited or a signal comes, and leaves its status to be collected.
fn await_exit(child: &Child) -> io::Result<()> {
    let pid = Pid::from_raw(child.id().cast_signed());
    match waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) {
        // The library answers EINVAL for a command that a real-time signal ended.
        Ok(_) | Err(Errno::EINTR | Errno::EINVAL) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

fn any_open(streams: &[Stream]) -> bool {
    streams.iter().any(|stream| stream.pipe.is_some())
}

/// Waits briefly for output, and reads once from each pipe that has some.
fn read_ready(streams: &mut [Stream]) -> io::Result<()> {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut watched: Vec<_> = pipes.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
    match poll(&mut watched, PollTimeout::try_from(CHECK_INTERVAL).unwrap_or(PollTimeout::ZERO)) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(errno) => return Err(errno.into()),
    }
    let ready: Vec<bool> = watched.iter().map(|pipe| pipe.any().unwrap_or(true)).collect();
    let open = streams.iter_mut().filter(|stream| stream.pipe.is_some());
    open.zip(ready).filter(|(_, ready)| *ready).try_for_each(|(stream, _)| stream.read_once())
}

impl Stream {
    fn read_once(&mut self) -> io::Result<()> {
        let Some(pipe) = &mut self.pipe else { return Ok(()) };
        let mut buffer = [0; 1 << 16];
        match pipe.read(&mut buffer) {
            Ok(0) => self.pipe = None,
            Ok(count) if self.is_cut() => self.length += count,
            Ok(count) => {
                self.length += count;
                self.bytes.extend_from_slice(&buffer[..count]);
                if self.is_cut() {
                    self.keep_only_start();
                }
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn is_cut(&self) -> bool {
        self.length > MOST_BYTES
    }

    /// Ends with a whole line if it can, since only whole lines of a secret are known to redaction.
    fn keep_only_start(&mut self) {
        let start = &self.bytes[..KEPT_WHEN_CUT];
        let last_break = start.iter().rposition(|byte| *byte == b'\n').filter(|at| *at > KEPT_WHEN_CUT / 2);
        self.bytes = start[..last_break.unwrap_or(KEPT_WHEN_CUT)].to_vec();
    }

    fn finish(mut self) -> String {
        if self.is_cut() {
            self.bytes.extend(cut::note(self.length).bytes());
        }
        if let Some(pipe) = self.pipe {
            // Closing the pipe would kill the daemon that holds it at its next write, so a reader outlives the job.
            let mut cat = process::Command::new("cat");
            cat.stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/");
            super::launch::in_own_session(&mut cat);
            let _ = cat.spawn().map(reap_later);
        }
        String::from_utf8(self.bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}
