//! Having the master accept the key of a host that is enrolled.
//!
//! It is done in a process of its own: while no daemon runs, that opens the master's store as the master's user.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context, ensure};
use natron_bus::query::Keys;
use natron_bus::{PublicKey, local};
use natron_config::MasterConfig;
use natron_master::ssh::PinKey;
use natron_model::MinionId;

use crate::exit::Exit;
use crate::master_socket;

/// The first argument of that process. The config folder follows, and the id and key come on standard input.
pub const FLAG: &str = "--pin-key";

pub fn pin_key(config_dir: &Path) -> PinKey {
    let config_dir = config_dir.to_owned();
    // Only one process at a time can open the store.
    let turn = Mutex::new(());
    Arc::new(move |id: &MinionId, key: PublicKey| {
        let _turn = turn.lock();
        let mut command = Command::new("/proc/self/exe");
        command.arg(FLAG).arg(&config_dir).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn()?;
        local::write(&mut process.stdin.take().context("the process has no input")?, &(id, key))?;
        let output = process.wait_with_output()?;
        ensure!(output.status.success(), "the process for it ended with {}", output.status);
        natron_bus::decode::<Result<bool, String>>(&output.stdout)?.map_err(anyhow::Error::msg)
    })
}

/// The side of that process.
pub fn run(arguments: &[OsString]) -> anyhow::Result<Exit> {
    let (id, key): (MinionId, PublicKey) = local::read(&mut std::io::stdin())?;
    let pin = || {
        let config = MasterConfig::load(arguments.get(2).context("a folder must follow")?.as_ref())?;
        crate::programs::key::ask(&config, Keys::Pin(id, key))?;
        anyhow::Ok(master_socket::send(&config, Keys::List).and_then(|mut replies| replies.expect()).is_ok())
    };
    let answer = pin().map_err(|error| format!("{error:#}"));
    std::io::stdout().write_all(&natron_bus::encode(&answer)?)?;
    Ok(Exit::Succeeded)
}
