//! Running Natron's programs, and checking what they said.

use std::fs;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::{Json, read, wait_for, wait_until};

/// Inherited by everything that a fleet starts, so that its detached job processes can be found.
const MARKER: &str = "NATRON_TEST_FLEET";

pub struct Program {
    pub command: Command,
    line: String,
}

impl Program {
    pub fn new(name: &str, fleet_dir: &Path, args: &[&str]) -> Program {
        let mut command = Command::new(Path::new(env!("CARGO_BIN_EXE_natron")).with_file_name(name));
        command.args(args).env(MARKER, fleet_dir.components().as_path()).env_remove("SUDO_USER").stdin(Stdio::null());
        Program { command, line: format!("{name} {}", args.join(" ")) }
    }

    pub fn input(mut self, text: &str) -> Program {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).and_then(|()| file.rewind()).unwrap();
        self.command.stdin(file);
        self
    }

    pub fn spawn(mut self) -> Background {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = self.command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Background { child, line: self.line, stdout, stderr }
    }

    pub fn output(self) -> Output {
        self.spawn().finish()
    }
}

/// A running program. It is killed on drop.
pub struct Background {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Background {
    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read(self.stdout.path())
    }

    pub fn stderr(&self) -> String {
        read(self.stderr.path())
    }

    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        wait_until(&format!("`{}` prints {text:?}", self.line), || (self.stdout() + &self.stderr()).contains(text));
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    #[track_caller]
    pub fn finish(mut self) -> Output {
        let status = wait_for(&format!("`{}` ends", self.line), || self.child.try_wait().unwrap());
        Output { line: self.line.clone(), code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("---- unfinished: {} ----\n{}{}", self.line, self.stdout(), self.stderr());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A finished program. The checks chain, and show everything when they fail.
pub struct Output {
    line: String,
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> Output {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Output {
        assert!(self.code == Some(code), "expected exit code {code} from {self}");
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn has(self, text: &str) -> Output {
        assert!(self.contains(text), "expected {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Output {
        assert!(!self.contains(text), "did not expect {text:?} from {self}");
        self
    }

    pub fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("expected JSON ({error}) from {self}"))
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}`, which ended with {:?}:\n{}{}", self.line, self.code, self.stdout, self.stderr)
    }
}

/// Kills what this fleet's programs have left behind, and nothing else.
pub(super) fn kill_descendants(fleet_dir: &Path) {
    let marker = [MARKER.as_bytes(), b"=", fleet_dir.as_os_str().as_bytes()].concat();
    let marked = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let environment = fs::read(entry.path().join("environ")).ok()?;
        environment.split(|byte| *byte == 0).any(|variable| variable == marker).then_some(pid)
    };
    // One may have forked since it was listed.
    for _ in 0..5 {
        let pids: Vec<_> = fs::read_dir("/proc").unwrap().filter_map(marked).collect();
        if pids.is_empty() {
            return;
        }
        pids.into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
    }
}
