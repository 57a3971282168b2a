//! Waiting for a command and collecting what it prints.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::{Command, Output, launch, reap_later, tree};
use crate::{HostError, HostResult};

/// How much of each stream is kept.
pub(super) const MOST_BYTES: usize = 64 << 20;

/// How long output is awaited after the command has exited. A daemon that it started may never close the pipes.
const GRACE: Duration = Duration::from_millis(500);

/// How often a command with open pipes is checked for having exited.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Stream {
    /// `None` once it has ended.
    pipe: Option<PipeReader>,
    bytes: Vec<u8>,
    truncated: bool,
}

pub(super) fn run(mut process: process::Command, command: &Command) -> HostResult<Output> {
    let failed = |source| HostError::Spawn { program: command.program_name(), source };
    let mut streams = connect(&mut process, command.merge_stderr).map_err(failed)?;
    let mut child = launch::spawn(process, command)?;
    let deadline = command.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let (status, timed_out) = wait(&mut child, &mut streams, deadline).map_err(failed)?;

    let end_of_grace = Instant::now() + GRACE;
    while any_open(&streams) && Instant::now() < end_of_grace {
        read_ready(&mut streams).map_err(failed)?;
    }
    let truncated = streams.iter().any(|stream| stream.truncated);
    let binary = str::from_utf8(&streams[0].bytes).is_err().then(|| streams[0].bytes.clone());
    let [stdout, stderr] = streams.map(Stream::finish);
    let code = status.code().or(status.signal().map(|signal| -signal)).unwrap_or(1);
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
fn wait(child: &mut Child, streams: &mut [Stream; 2], deadline: Option<Instant>) -> io::Result<(ExitStatus, bool)> {
    let mut pause = Duration::from_micros(100);
    loop {
        if any_open(streams) {
            read_ready(streams)?;
        } else if deadline.is_none() {
            return Ok((child.wait()?, false));
        } else {
            std::thread::sleep(pause);
            pause = (pause * 2).min(CHECK_INTERVAL);
        }
        if let Some(status) = child.try_wait()? {
            return Ok((status, false));
        }
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            tree::kill(child.id());
            return Ok((child.wait()?, true));
        }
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
            Ok(count) => {
                let kept = count.min(MOST_BYTES - self.bytes.len());
                self.bytes.extend_from_slice(&buffer[..kept]);
                self.truncated |= kept < count;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn finish(self) -> String {
        if let Some(pipe) = self.pipe {
            // Closing the pipe would kill the daemon that holds it at its next write, so a reader outlives the job.
            let mut cat = process::Command::new("cat");
            cat.stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/").process_group(0);
            let _ = cat.spawn().map(reap_later);
        }
        String::from_utf8(self.bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}
