//! `saltutil.*`: looking after the minion itself.

use std::sync::Arc;

use natron_model::{CallError, CallResult, Minion, OneOrMany, Registry, arguments};
use natron_value::{Map, Value};

use crate::session::Session;

arguments! {
    /// Collects the grains again, from the host and the `grains` file, and sends them to the master.
    struct RefreshGrains for "saltutil.refresh_grains" {
        /// Has no effect: every job gets fresh pillar.
        _refresh_pillar: bool = true,
        /// Has no effect.
        _clean_pillar_cache: bool = false,
    }

    /// Collects the grains again. Fails if the tree has Python in `_grains`, which Natron does not run.
    #[unsupported(extmod_whitelist, extmod_blacklist)]
    struct SyncGrains for "saltutil.sync_grains" {
        /// The environments to look in. Without any, `base`.
        saltenv: OneOrMany<String>,
        /// Whether to collect the grains again.
        refresh: bool = true,
        /// Has no effect.
        _clean_pillar_cache: bool = false,
    }

    /// Collects the grains again. Fails if the tree has Python modules, which Natron does not run.
    #[unsupported(extmod_whitelist, extmod_blacklist)]
    struct SyncAll for "saltutil.sync_all" {
        /// The environments to look in. Without any, `base`.
        saltenv: OneOrMany<String>,
        /// Whether to collect the grains again.
        refresh: bool = true,
        /// Has no effect.
        _clean_pillar_cache: bool = false,
    }

    /// Makes the daemon take up the `schedule` and `mine_functions` in pillar. Jobs always get fresh pillar anyway.
    struct RefreshPillar for "saltutil.refresh_pillar" | "saltutil.pillar_refresh" {
        /// Has no effect.
        _wait: bool = false,
        /// Has no effect.
        _timeout: u32 = 30,
        /// Has no effect.
        _clean_cache: bool = true,
    }

    /// Does nothing, since Natron's functions are built in.
    struct RefreshModules for "saltutil.refresh_modules" {}
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(|session, _: RefreshGrains| session.reload_grains(true).map(|()| true))
        .add(|session, args: SyncGrains| {
            sync(session, &["grains"], args.saltenv, args.refresh).map(|_| Value::List(Vec::new()))
        })
        .add(|session, args: SyncAll| sync(session, &["grains", "modules", "states"], args.saltenv, args.refresh))
        .add(refresh_pillar)
        .add(|_, _: RefreshModules| Ok(true));
}

fn refresh_pillar(session: &Arc<Session>, _: RefreshPillar) -> CallResult<bool> {
    session.pillar()?;
    if session.job.master.line().is_some() {
        session.job.daemon.pillar_changed()?;
    }
    Ok(true)
}

/// What was synced, by kind: always nothing.
fn sync(session: &Session, kinds: &[&str], environments: OneOrMany<String>, refresh: bool) -> CallResult<Map> {
    if refresh {
        session.reload_grains(true)?;
    }
    let environments = if environments.0.is_empty() { vec!["base".to_owned()] } else { environments.0 };
    for environment in environments.iter().flat_map(|names| names.split(',')) {
        let manifest = session.files()?.manifest(environment)?;
        for folder in kinds.iter().map(|kind| format!("_{kind}/")) {
            if let Some((path, _)) = manifest.files_under(&folder).find(|(path, _)| path.ends_with(".py")) {
                let path = manifest.full_path(path);
                return Err(CallError::Failed(format!("Natron does not run Python from the tree, such as {path}")));
            }
        }
    }
    Ok(kinds.iter().map(|kind| (*kind, Value::List(Vec::new()))).collect())
}
