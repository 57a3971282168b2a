//! Finding the store that the config names, and the key that goes with it.

use std::path::PathBuf;

use natron_bus::KeyPair;
use natron_config::{MasterConfig, create_data_dir};
use natron_store::{Address, Store};

pub fn open(config: &MasterConfig) -> anyhow::Result<Store> {
    match &config.database {
        Some(url) => connect(&url.0),
        None => Ok(Store::open(&sqlite_path(config))?),
    }
}

pub fn connect(url: &str) -> anyhow::Result<Store> {
    Ok(Store::connect(&Address::parse(url, natron_bus::crypto_provider())?)?)
}

pub fn sqlite_path(config: &MasterConfig) -> PathBuf {
    config.common.data_dir.join("store.sqlite")
}

/// The key in this master's folder. It is made if there is none yet.
pub fn own_key(config: &MasterConfig) -> anyhow::Result<KeyPair> {
    create_data_dir(&config.common.data_dir)?;
    Ok(KeyPair::load_or_create(&config.common.data_dir.join("master.pem"))?)
}

/// The key that minions know this master by. In a cluster it is the own key of the first master.
pub fn identity(config: &MasterConfig, store: &Store) -> anyhow::Result<KeyPair> {
    crate::ledger::cluster::shared_key(store, own_key(config)?)
}

pub fn warn_of_data_left_behind(config: &MasterConfig) {
    let path = sqlite_path(config);
    if config.database.is_some() && path.exists() && Store::open(&path).is_ok() {
        tracing::warn!("the keys and jobs in {} are not in use; `natron-run store.migrate` moves them", path.display());
    }
}
