//! `natron-minion`.

use clap::Parser;
use natron_config::MinionConfig;

use crate::arguments::ConfigArguments;
use crate::exit::Exit;

/// The minion: runs the master's jobs on this machine. Runs in the foreground until SIGTERM.
#[derive(Parser)]
#[command(name = "natron-minion", version)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let config = MinionConfig::load(&arguments.config.config_dir)?;
    arguments.config.start_logging(&config.common)?;
    natron_minion::run(config).map(|()| Exit::Succeeded)
}
