//! Running programs.
//!
//! Commands stay in the session of the job that started them, which is how a kill finds them all.
//! Only background commands get a session of their own.

mod capture;
mod command;
mod launch;
mod stop;
#[cfg(test)]
mod tests;
mod tree;

use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use nix::unistd::{AccessFlags, access};

pub use command::Command;

use crate::{Host, HostError, HostResult, View};

/// Searched after `PATH`, which under cron or sudo often lacks the administrator's tools.
const SYSTEM_FOLDERS: [&str; 6] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// How a command ended. Bytes that are not UTF-8 are replaced.
#[derive(Clone, Debug)]
pub struct Output {
    pub program: String,
    pub pid: u32,
    /// The exit code, or minus the number of the signal that ended it.
    pub code: i32,
    pub stdout: String,
    /// Standard output as it was, if that is not UTF-8.
    pub binary: Option<Vec<u8>>,
    pub stderr: String,
    pub timed_out: bool,
    /// Whether a stream was cut. That happens only to a command that [allows it](Command::may_cut_output).
    pub truncated: bool,
}

impl Output {
    pub fn success(&self) -> bool {
        self.code == 0 && !self.timed_out
    }

    /// The whole standard output of a success, or else an error with what the program said.
    pub fn checked(self) -> HostResult<String> {
        let program = self.program;
        if self.timed_out {
            Err(HostError::other(format!("'{program}' timed out")))
        } else if self.code != 0 {
            let said = if self.stderr.trim().is_empty() { self.stdout } else { self.stderr };
            Err(HostError::Exit { program, code: self.code, message: said.trim().to_owned() })
        } else if self.truncated {
            Err(capture::too_much_output(&program, self.code))
        } else {
            Ok(self.stdout)
        }
    }
}

impl View {
    /// Runs a command that changes nothing. A failing exit code is not an error.
    pub fn query(&self, command: &Command) -> HostResult<Output> {
        capture::run(launch::prepare(self, command)?, command, &self.slot())
    }

    /// Runs a tool that changes nothing, with `LC_ALL=C`. Gives its output if it exits 0.
    pub fn query_tool(&self, program: &str, args: &[&str]) -> HostResult<String> {
        self.query(&Command::tool(program).args(args))?.checked()
    }

    /// Finds a program in the run's `PATH`, and then in the system's usual folders.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        find_program(program, &self.env("PATH").unwrap_or_default())
    }
}

impl Host {
    /// Runs a command that may change the machine. A failing exit code is not an error.
    pub fn run(&self, command: &Command) -> HostResult<Output> {
        let output = self.query(command);
        self.note_change();
        output
    }

    /// Runs a tool that may change the machine, with `LC_ALL=C`. Gives its output if it exits 0.
    pub fn run_tool(&self, program: &str, args: &[&str]) -> HostResult<String> {
        self.run(&Command::tool(program).args(args))?.checked()
    }

    /// Starts a command that outlives the job, discards its output and gives its process id.
    pub fn run_in_background(&self, command: &Command) -> HostResult<u32> {
        let mut process = launch::prepare(self, command)?;
        process.stdout(Stdio::null()).stderr(Stdio::null());
        launch::in_own_session(&mut process);
        let child = launch::spawn(process, command)?;
        self.note_change();
        Ok(reap_later(child))
    }
}

fn reap_later(mut child: Child) -> u32 {
    let pid = child.id();
    // Without the thread the child stays a zombie until this process ends, which harms nothing.
    let _ = std::thread::Builder::new().spawn(move || child.wait());
    pid
}

fn find_program(program: &str, search_path: &str) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| access(path, AccessFlags::X_OK).is_ok() && path.is_file();
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(is_executable);
    }
    let folders = search_path.split(':').filter(|folder| !folder.is_empty()).chain(SYSTEM_FOLDERS);
    folders.map(|folder| Path::new(folder).join(program)).find(is_executable)
}
