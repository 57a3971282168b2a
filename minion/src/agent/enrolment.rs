//! The agent's part of `minion.enrol`. The installation itself is an ordinary state run.

use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use natron_bus::KeyPair;
use natron_config::{DEFAULT_DIR, MinionConfig};

/// Fails if a minion could not run here, before any key is made or accepted.
pub fn check_host() -> anyhow::Result<()> {
    ensure!(nix::unistd::geteuid().is_root(), "minion.enrol needs root on the host; log in as root, or set `sudo`");
    ensure!(Path::new("/run/systemd/system").is_dir(), "minion.enrol needs systemd on the host");
    for question in ["is-enabled", "is-active"] {
        let answer = Command::new("systemctl").args([question, "salt-minion"]).output()?;
        // Both would run the config's schedule.
        ensure!(!answer.status.success(), "salt-minion uses the same config; stop and disable it first");
    }
    ensure!(
        !installed_config()?.is_masterless,
        "the config in {DEFAULT_DIR} is that of a host without a master, so a minion would not start"
    );
    Ok(())
}

/// The key of the host's own minion. It is made if there is none yet, and its private half never leaves the host.
pub fn minion_key() -> anyhow::Result<KeyPair> {
    Ok(crate::uplink::key_pair(&installed_config()?.common.data_dir)?)
}

fn installed_config() -> anyhow::Result<MinionConfig> {
    Ok(MinionConfig::load(Path::new(DEFAULT_DIR))?)
}
