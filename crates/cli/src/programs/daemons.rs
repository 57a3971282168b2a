//! `natron-master`.

use clap::Parser;
use natron_config::MasterConfig;

use crate::arguments::ConfigArguments;
use crate::exit::Exit;

/// The master: compiles states and hands out jobs. Runs in the foreground until SIGTERM.
#[derive(Parser)]
#[command(name = "natron-master", version)]
pub struct MasterArguments {
    #[command(flatten)]
    config: ConfigArguments,
}

pub fn master(arguments: MasterArguments) -> anyhow::Result<Exit> {
    let config = MasterConfig::load(&arguments.config.config_dir)?;
    arguments.config.start_logging(&config.common)?;
    natron_master::run(config).map(|()| Exit::Succeeded)
}
