//! `natron-master` and `natron-minion`.

use clap::Parser;
use natron_config::{MasterConfig, MinionConfig};

use crate::arguments::ConfigArguments;
use crate::exit::Exit;

/// The master: compiles states and hands out jobs. Runs in the foreground until SIGTERM.
#[derive(Parser)]
#[command(name = "natron-master", version)]
pub struct MasterArguments {
    #[command(flatten)]
    config: ConfigArguments,
}

/// The minion: runs the master's jobs on this machine. Runs in the foreground until SIGTERM.
#[derive(Parser)]
#[command(name = "natron-minion", version)]
pub struct MinionArguments {
    #[command(flatten)]
    config: ConfigArguments,
}

pub fn master(arguments: MasterArguments) -> anyhow::Result<Exit> {
    let config = MasterConfig::load(&arguments.config.config_dir)?;
    arguments.config.start_logging(&config.common)?;
    natron_master::run(config).map(|()| Exit::Succeeded)
}

pub fn minion(arguments: MinionArguments) -> anyhow::Result<Exit> {
    let config = MinionConfig::load(&arguments.config.config_dir)?;
    arguments.config.start_logging(&config.common)?;
    natron_minion::run(config).map(|()| Exit::Succeeded)
}
