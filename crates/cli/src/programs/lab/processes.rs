//! The lab's daemons.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, bail};
use natron_config::MinionConfig;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::PACK_FLAG;

const LINES_SHOWN: usize = 20;

/// This executable acting as the `client`, `master` or `minion`, with a config folder.
pub fn own_program(role: &str, config_dir: &Path) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(format!("natron-{role}")).arg(format!("--as-{role}")).arg("-c").arg(config_dir);
    command
}

/// They are stopped on drop.
#[derive(Default)]
pub struct Processes {
    /// Each with its log file.
    daemons: Vec<(Child, PathBuf)>,
    /// For each pack, whether all its minions have connected.
    packs: Vec<Arc<AtomicBool>>,
}

impl Processes {
    pub fn start(&mut self, role: &str, config_dir: &Path) -> anyhow::Result<()> {
        let log = config_dir.join(format!("{role}.log"));
        self.spawn(own_program(role, config_dir).stdin(Stdio::null()).stdout(Stdio::null()), log).map(drop)
    }

    /// Starts one process for the minions of all `config_dirs`, with its log in `log_dir`.
    pub fn start_pack(&mut self, config_dirs: &[PathBuf], log_dir: &Path) -> anyhow::Result<()> {
        let level = MinionConfig::load(config_dirs.first().context("a pack has no minions")?)?.common.log_level;
        let log = log_dir.join(format!("minions-{}.log", self.packs.len() + 1));
        let mut command = Command::new("/proc/self/exe");
        command.arg0("natron-minions").args([PACK_FLAG, &level]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let pack = self.spawn(&mut command, log)?;
        let (mut input, mut output) = pack.stdin.take().zip(pack.stdout.take()).context("a pack has no pipes")?;
        // If the pack has ended, `check` tells why.
        let _ = natron_bus::local::write(&mut input, &config_dirs);
        let is_connected = self.packs.push_mut(Arc::default()).clone();
        std::thread::spawn(move || is_connected.store(output.read_exact(&mut [0]).is_ok(), Ordering::Relaxed));
        Ok(())
    }

    fn spawn(&mut self, command: &mut Command, log: PathBuf) -> anyhow::Result<&mut Child> {
        let file = natron_fs::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        let daemon = command.stderr(file).spawn().context("cannot start a daemon")?;
        Ok(&mut self.daemons.push_mut((daemon, log)).0)
    }

    pub fn are_packs_connected(&self) -> bool {
        self.packs.iter().all(|is_connected| is_connected.load(Ordering::Relaxed))
    }

    /// Fails with the end of the log of a daemon that has stopped.
    pub fn check(&mut self) -> anyhow::Result<()> {
        for (daemon, log) in &mut self.daemons {
            if let Some(status) = daemon.try_wait()? {
                let text = std::fs::read_to_string(log).unwrap_or_default();
                let last: Vec<_> = text.lines().skip(text.lines().count().saturating_sub(LINES_SHOWN)).collect();
                bail!("a daemon ended with {status}:\n{}", last.join("\n"));
            }
        }
        Ok(())
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        for (daemon, _) in self.daemons.iter_mut().rev() {
            if matches!(daemon.try_wait(), Ok(None)) {
                let _ = kill(Pid::from_raw(daemon.id() as i32), Signal::SIGTERM);
            }
        }
        for (daemon, _) in &mut self.daemons {
            let _ = daemon.wait();
        }
    }
}
