//! `saltutil.*`: looking after the minion itself.

use std::sync::Arc;

use natron_model::{CallResult, Minion, Registry, arguments};

use crate::session::Session;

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
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(refresh_grains).add(refresh_pillar).add(|session, _: RefreshModules| crate::python::reload(session));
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
