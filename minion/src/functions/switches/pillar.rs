//! The switches in pillar, and the copy of them that the minion keeps.
//!
//! The copy is for functions that must not wait for pillar, and for times when there is none to be had. It is a file,
//! so that the daemon and its jobs share it, and so that a blackout outlasts a restart.

use std::io;
use std::path::{Path, PathBuf};

use natron_config::{ignored_in_data, load_file};
use natron_model::{CallResult, Minion};
use natron_value::Map;
use natron_value::yaml::{self, Style};

use crate::daemon;
use crate::job::JobContext;
use crate::session::Session;

const KEYS: [&str; 4] = ["minion_blackout", "minion_blackout_whitelist", "cmd_blacklist_glob", "cmd_whitelist_glob"];

fn copy_path(data_dir: &Path) -> PathBuf {
    data_dir.join("pillar_switches")
}

fn switches_in(pillar: &Map) -> Map {
    KEYS.into_iter().filter_map(|key| Some((key, pillar.get(key)?))).collect()
}

/// For a job of the daemon's. A master that is away, or a broken pillar, must not stop a job that needs no pillar.
pub fn for_job(job: &JobContext) -> CallResult<Map> {
    let request = job.profile.lock().report().usual_pillar();
    let Some(pillar) = daemon::ask_once(&job.data_dir, job.jid.clone(), request) else {
        return last_seen(&job.data_dir);
    };
    job.secrets.lock().learn(&pillar);
    let switches = switches_in(&pillar);
    remember(&job.data_dir, &switches);
    Ok(switches)
}

/// For `natron-call`. Its pillar may come from other trees than the daemon's, so it is not remembered.
pub fn for_call(session: &Session) -> CallResult<Map> {
    session.pillar().map(|pillar| switches_in(&pillar)).or_else(|_| last_seen(&session.job.data_dir))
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
fn remember(data_dir: &Path, switches: &Map) {
    if last_seen(data_dir).is_ok_and(|known| known == *switches) {
        return;
    }
    let path = copy_path(data_dir);
    let save = || -> io::Result<()> {
        if switches.is_empty() {
            return natron_fs::remove_file(&path);
        }
        natron_fs::write_durably(&path, yaml::dump(&switches.clone().into(), &Style::default()).as_bytes())
    };
    if let Err(error) = save() {
        tracing::error!("cannot update {}: {error}", path.display());
    }
}
