//! `natron-master`.

use clap::Parser;
use natron_config::MasterConfig;

use crate::arguments::DaemonArguments;
use crate::exit::Exit;

/// The master: compiles states and hands out jobs. Runs in the foreground until SIGTERM.
#[derive(Parser)]
#[command(name = "natron-master", version)]
pub struct MasterArguments {
    #[command(flatten)]
    daemon: DaemonArguments,
}

pub fn master(MasterArguments { daemon }: MasterArguments) -> anyhow::Result<Exit> {
    let mut config = MasterConfig::load_with(&daemon.config.config_dir, &daemon.overrides())?;
    config.resolve_addresses()?;
    daemon.config.start_logging(&config.common)?;
    natron_master::run(config).map(|()| Exit::Succeeded)
}
