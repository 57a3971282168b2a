//! The token that `-T` keeps in a user's home folder.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Context;
use natron_bus::client::IssuedToken;
use natron_config::MasterConfig;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct SavedToken {
    /// The socket of the master that gave it. No other is sent the token.
    pub master: PathBuf,
    pub eauth: String,
    pub username: String,
    pub issued: IssuedToken,
}

fn path() -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(".natron_token"))
}

impl SavedToken {
    /// This user's token for this master, unless it has expired. Under sudo, `HOME` may be somebody else's.
    pub fn find(config: &MasterConfig) -> Option<SavedToken> {
        let path = path()?;
        path.metadata().ok().filter(|file| file.uid() == nix::unistd::geteuid().as_raw())?;
        let saved: SavedToken = natron_bus::decode(&std::fs::read(path).ok()?).ok()?;
        (saved.master == config.socket_path() && saved.issued.expires > SystemTime::now()).then_some(saved)
    }

    /// Only its owner can read the file.
    pub fn save(&self) -> anyhow::Result<()> {
        let path = path().context("cannot save the token without a home folder")?;
        let written = natron_fs::write_whole(&path, &natron_bus::encode(self)?);
        written.with_context(|| format!("cannot save the token in {}", path.display()))
    }
}
