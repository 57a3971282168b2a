//! `simulated-fleet CONFIG_DIR MINIONS`: the master that `bench/ledger.py` measures.

use std::path::Path;

use natron_config::MasterConfig;

fn main() -> anyhow::Result<()> {
    let [_, config_dir, minions] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("give the config's folder, and the number of minions");
    };
    natron_master::simulated::run(MasterConfig::load(Path::new(config_dir))?, minions.parse()?)
}
