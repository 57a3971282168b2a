//! Playing a case's steps. This runs inside the throwaway host, and changes it freely.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::case::{Case, MINION, Step};

pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub case: Case,
    /// `natron` or `salt`. The other programs lie beside it.
    pub client: PathBuf,
    pub route: Route,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Route {
    Local,
    /// Through a master and a minion.
    Fleet,
}

#[derive(Serialize, Deserialize)]
pub struct Output {
    /// `None` if a signal ended the program.
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

impl Session {
    pub fn play(&self) -> Result<Vec<Output>> {
        self.write_files()?;
        let setup = Process::start(Command::new("sh").args(["-ec", &self.case.setup]))?.finish()?;
        ensure!(setup.exit == Some(0), "the setup failed: {}", setup.stderr);
        if self.route == Route::Fleet {
            self.start_fleet()?;
        }
        self.case.steps.iter().map(|step| self.take(step).with_context(|| step.to_string())).collect()
    }

    fn write_files(&self) -> Result<()> {
        ["/srv/salt", "/srv/pillar", "/etc/salt"].into_iter().try_for_each(fs::create_dir_all)?;
        for (name, text) in &self.case.files {
            let path = Path::new("/srv").join(name);
            let write = || path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
            write().with_context(|| format!("cannot write {}", path.display()))?;
        }
        let (minion, master) = self.case.configs()?;
        fs::write("/etc/salt/minion", serde_json::to_string_pretty(&minion)?)?;
        Ok(fs::write("/etc/salt/master", serde_json::to_string_pretty(&master)?)?)
    }

    fn start_fleet(&self) -> Result<()> {
        let mut daemons =
            [Process::start(&mut self.program("-master"))?, Process::start(&mut self.program("-minion"))?];
        let deadline = Instant::now() + TIME_LIMIT;
        while !self.call("test.ping")?.stdout.contains("true") {
            if Instant::now() > deadline || daemons.iter_mut().any(Process::has_ended) {
                let [master, minion] = daemons.map(|mut daemon| read_from_start(&mut daemon.stderr));
                anyhow::bail!("the minion never answered\nmaster: {}\nminion: {}", master?, minion?);
            }
            sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn take(&self, step: &Step) -> Result<Output> {
        match &step.shell {
            Some(script) => Process::start(Command::new("sh").args(["-c", script]))?.finish(),
            None => self.call(step.command()),
        }
    }

    fn call(&self, line: &str) -> Result<Output> {
        let (suffix, options): (_, &[&str]) = match self.route {
            Route::Local => ("-call", &["--local", "--out=json"]),
            Route::Fleet => ("", &["--out=json", "--static", MINION]),
        };
        // The extra word shows whether `shlex` dropped the end of the line as a comment.
        let mut words = shlex::split(&format!("{} END", line.trim())).context("a quote is not closed")?;
        ensure!(words.pop().as_deref() == Some("END"), "quote a word that starts with '#'");
        Process::start(self.program(suffix).args(options).args(words))?.finish()
    }

    fn program(&self, suffix: &str) -> Command {
        let mut command = Command::new(format!("{}{suffix}", self.client.display()));
        command.args(["-c", "/etc/salt"]);
        command
    }
}

/// It writes to files, since a daemon that it left behind would keep a pipe open.
struct Process {
    child: Child,
    stdout: File,
    stderr: File,
}

impl Process {
    fn start(command: &mut Command) -> Result<Process> {
        let stdout = tempfile::tempfile_in("/run")?;
        let stderr = tempfile::tempfile_in("/run")?;
        command.env_clear().envs([("PATH", PATH), ("HOME", "/root"), ("LANG", "C.UTF-8"), ("TZ", "UTC")]);
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Process { child, stdout, stderr })
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    fn finish(mut self) -> Result<Output> {
        let deadline = Instant::now() + TIME_LIMIT;
        while !self.has_ended() {
            ensure!(Instant::now() < deadline, "it did not end within {TIME_LIMIT:?}");
            sleep(Duration::from_millis(2));
        }
        let exit = self.child.wait()?.code();
        Ok(Output { exit, stdout: read_from_start(&mut self.stdout)?, stderr: read_from_start(&mut self.stderr)? })
    }
}

fn read_from_start(file: &mut File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
