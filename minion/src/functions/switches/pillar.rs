//! The switches in pillar, and the copy of them that the minion keeps.
//!
//! The copy is for functions that must not wait for pillar, and for times when there is none to be had. It is a file,
//! so that the daemon and its jobs share it, and so that a blackout outlasts a restart.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use natron_config::{ignored_in_data, load_file};
use natron_model::{CallResult, Minion};
use natron_value::Map;
use natron_value::yaml::{self, Style};

use crate::session::Session;

const KEYS: [&str; 4] = ["minion_blackout", "minion_blackout_whitelist", "cmd_blacklist_glob", "cmd_whitelist_glob"];

fn copy_path(data_dir: &Path) -> PathBuf {
    data_dir.join("pillar_switches")
}

fn switches_in(pillar: &Map) -> Map {
    KEYS.into_iter().filter_map(|key| Some((key, pillar.get(key)?))).collect()
}

/// `None` if the master is away or the pillar is broken. Neither may stop a job that needs no pillar.
pub fn fresh(session: &Session) -> Option<Map> {
    if session.job.settings.contains_key("__master_away") {
        return None;
    }
    session.pillar().ok().map(|pillar| switches_in(&pillar))
}

pub fn last_seen(data_dir: &Path) -> CallResult<Map> {
    Ok(load_file(&copy_path(data_dir))?.unwrap_or_default())
}

/// For the pillar that the daemon reads by itself.
pub fn take_up_pillar(data_dir: &Path, pillar: &Map) {
    remember(data_dir, &switches_in(pillar));
    let ignored = ignored_in_data(pillar);
    if !ignored.is_empty() {
        tracing::warn!("Natron ignores these keys of Salt's in pillar: {}", ignored.join(", "));
    }
}

/// A failure is only logged, since a job must be possible on a full disk.
pub fn remember(data_dir: &Path, switches: &Map) {
    if last_seen(data_dir).is_ok_and(|known| known == *switches) {
        return;
    }
    let path = copy_path(data_dir);
    let save = || -> io::Result<()> {
        if switches.is_empty() {
            return std::fs::remove_file(&path);
        }
        let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
        file.write_all(yaml::dump(&switches.clone().into(), &Style::default()).as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|error| error.error)
    };
    if let Err(error) = save() {
        tracing::error!("cannot update {}: {error}", path.display());
    }
}
