//! `saltutil.*`: looking after the minion itself.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use natron_model::{CallError, CallResult, Minion, Registry, arguments};
use natron_python::{Folder, Library};
use natron_value::Map;

use crate::master::RemoteMaster;
use crate::session::Session;

/// The folders of `cachedir` that hold copies of sources. The rest may be backups, or belong to Salt.
const SOURCE_CACHES: [&str; 4] = ["downloads", "files", "localfiles", "rendered"];

arguments! {
    /// Collects the grains again, from the host, `_grains` and the `grains` file, and sends them to the master.
    #[nature(skips_job_limit, changes_grains)]
    struct RefreshGrains for "saltutil.refresh_grains" {
        /// Has no effect: every job gets fresh pillar.
        _refresh_pillar: bool = true,
        /// Has no effect.
        _clean_pillar_cache: bool = false,
    }

    /// Makes the daemon take up the `schedule`, `beacons` and `mine_functions` in pillar. Jobs always get fresh pillar.
    #[nature(skips_job_limit, allowed_in_blackout, changes_grains)]
    struct RefreshPillar for "saltutil.refresh_pillar" | "saltutil.pillar_refresh" {
        /// Has no effect.
        _wait: bool = false,
        /// Has no effect.
        _timeout: u32 = 30,
        /// Has no effect.
        _clean_cache: bool = true,
    }

    /// Loads the tree's Python anew for the rest of this job. Every job starts by doing so.
    #[nature(skips_job_limit, changes_grains)]
    struct RefreshModules for "saltutil.refresh_modules" {}

    /// Removes the cached files of the tree, and cached downloads. Backups, undo logs and the synced Python stay.
    #[nature(skips_job_limit)]
    struct ClearCache for "saltutil.clear_cache" {}

    /// Lists the synced modules of the tree's Python, by kind.
    #[nature(read_only, skips_job_limit)]
    struct ListExtmods for "saltutil.list_extmods" {}
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(refresh_grains).add(refresh_pillar).add(|session, _: RefreshModules| crate::python::reload(session));
    registry.add(clear_cache).add(list_extmods);
}

fn clear_cache(session: &Arc<Session>, _: ClearCache) -> CallResult<bool> {
    let opts = session.opts();
    let cachedir = opts.get_str("cachedir").map(Path::new).filter(|folder| folder.is_absolute());
    let of_sources = cachedir.into_iter().flat_map(|folder| SOURCE_CACHES.map(|name| folder.join(name)));
    for folder in of_sources.chain([RemoteMaster::cache_dir(&session.job.data_dir)]) {
        if let Err(error) = natron_fs::remove_tree(&folder)
            && error.kind() != ErrorKind::NotFound
        {
            return Err(CallError::failed(format!("cannot remove {}: {error}", folder.display())));
        }
    }
    Ok(true)
}

fn list_extmods(session: &Arc<Session>, _: ListExtmods) -> CallResult<Map> {
    let python = session.job.python();
    let names = |folder: Folder| -> Vec<String> {
        let files = python.library().changes_since(&Library::default(), folder);
        files.iter().filter_map(|file| Some(file.split_once('.')?.1.to_owned())).collect()
    };
    let kinds = Folder::ALL.into_iter().filter(|folder| python.library().has_any(*folder));
    Ok(kinds.map(|folder| (folder.name(), names(folder))).collect())
}

fn refresh_grains(session: &Arc<Session>, _: RefreshGrains) -> CallResult<bool> {
    session.reload_grains(true)?;
    session.job.profile.lock().check_grains()?;
    Ok(true)
}

fn refresh_pillar(session: &Arc<Session>, _: RefreshPillar) -> CallResult<bool> {
    session.pillar()?;
    if session.job.master.line().is_some() {
        session.job.daemon.pillar_changed()?;
    }
    Ok(true)
}
