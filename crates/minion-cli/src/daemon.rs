//! `natron-minion`.

use clap::Parser;
use natron_config::MinionConfig;

use crate::arguments::DaemonArguments;
use crate::exit::Exit;

/// The minion: runs the master's jobs on this machine. Runs in the foreground until SIGTERM.
#[derive(Parser)]
#[command(name = "natron-minion", version)]
pub struct Arguments {
    #[command(flatten)]
    daemon: DaemonArguments,
}

pub fn run(Arguments { daemon }: Arguments) -> anyhow::Result<Exit> {
    let mut config = MinionConfig::load_with(&daemon.config.config_dir, &daemon.overrides())?;
    config.resolve_addresses(false)?;
    daemon.config.start_logging(&config.common)?;
    natron_minion::run(config).map(|()| Exit::Succeeded)
}
