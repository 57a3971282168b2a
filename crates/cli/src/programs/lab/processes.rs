//! The lab's daemons.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// This executable acting as the `client`, `master` or `minion`, with a config folder.
pub fn own_program(role: &str, config_dir: &Path) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(format!("natron-{role}")).arg(format!("--as-{role}")).arg("-c").arg(config_dir);
    command
}

/// Each with its log file. They are stopped on drop.
#[derive(Default)]
pub struct Processes(Vec<(Child, PathBuf)>);

impl Processes {
    pub fn start(&mut self, role: &str, config_dir: &Path) -> anyhow::Result<()> {
        let path = config_dir.join(format!("{role}.log"));
        let log = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let daemon = own_program(role, config_dir).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn();
        self.0.push((daemon.with_context(|| format!("cannot start a {role}"))?, path));
        Ok(())
    }

    /// Fails with the log of a daemon that has stopped.
    pub fn check(&mut self) -> anyhow::Result<()> {
        for (daemon, log) in &mut self.0 {
            if let Some(status) = daemon.try_wait()? {
                bail!("a daemon ended with {status}:\n{}", std::fs::read_to_string(log).unwrap_or_default());
            }
        }
        Ok(())
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        for (daemon, _) in self.0.iter_mut().rev() {
            if matches!(daemon.try_wait(), Ok(None)) {
                let _ = kill(Pid::from_raw(daemon.id() as i32), Signal::SIGTERM);
            }
        }
        for (daemon, _) in &mut self.0 {
            let _ = daemon.wait();
        }
    }
}
