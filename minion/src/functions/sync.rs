//! `saltutil.sync_*`: fetching the tree's own Python.

use std::sync::Arc;

use natron_model::{CallResult, Minion, OneOrMany, Registry, arguments};
use natron_python::Folder;
use natron_value::{Map, Value};

use crate::python;
use crate::session::Session;

/// The kinds that Salt's `sync_all` reports and Natron does not run.
const OTHER_KINDS: &str = "
    clouds engines executors log_handlers matchers output proxymodules resources sdb serializers thorium
";

macro_rules! syncs {
    ($($(#[doc = $doc:literal])* $name:ident for $function:literal;)*) => {
        arguments! {$(
            $(#[doc = $doc])*
            #[unsupported(extmod_whitelist, extmod_blacklist)]
            #[nature(skips_job_limit, changes_grains, serves_states)]
            struct $name for $function {
                /// The environments to fetch from. Without any, `base` and the minion's others in the top file.
                saltenv: OneOrMany<String>,
                /// Whether to collect the grains again, if `_grains` is among the folders.
                refresh: bool = true,
                /// Has no effect.
                _clean_pillar_cache: bool = false,
            }
        )*}
    };
}

syncs! {
    /// Fetches the tree's Python of every kind that a minion runs, and lists the new and changed files by kind.
    SyncAll for "saltutil.sync_all";
    /// Fetches `_modules`, and lists the new and changed files.
    SyncModules for "saltutil.sync_modules";
    /// Fetches `_states`, and lists the new and changed files.
    SyncStates for "saltutil.sync_states";
    /// Fetches `_grains`, and lists the new and changed files.
    SyncGrains for "saltutil.sync_grains";
    /// Fetches `_utils`, and lists the new and changed files.
    SyncUtils for "saltutil.sync_utils";
    /// Fetches `_renderers`, and lists the new and changed files.
    SyncRenderers for "saltutil.sync_renderers";
    /// Fetches `_returners`, and lists the new and changed files.
    SyncReturners for "saltutil.sync_returners";
    /// Fetches `_beacons`, and lists the new and changed files.
    SyncBeacons for "saltutil.sync_beacons";
    /// Lists the new and changed files of `_pillar`. Pillar uses them without this.
    SyncPillar for "saltutil.sync_pillar";
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(sync_all)
        .add(|session, args: SyncModules| sync_one(session, Folder::Modules, args.saltenv, args.refresh))
        .add(|session, args: SyncStates| sync_one(session, Folder::States, args.saltenv, args.refresh))
        .add(|session, args: SyncGrains| sync_one(session, Folder::Grains, args.saltenv, args.refresh))
        .add(|session, args: SyncUtils| sync_one(session, Folder::Utils, args.saltenv, args.refresh))
        .add(|session, args: SyncRenderers| sync_one(session, Folder::Renderers, args.saltenv, args.refresh))
        .add(|session, args: SyncReturners| sync_one(session, Folder::Returners, args.saltenv, args.refresh))
        .add(|session, args: SyncBeacons| sync_one(session, Folder::Beacons, args.saltenv, args.refresh))
        .add(|session, args: SyncPillar| sync_one(session, Folder::Pillar, args.saltenv, args.refresh));
}

fn sync_all(session: &Arc<Session>, args: SyncAll) -> CallResult<Map> {
    let environments = environments(session, args.saltenv)?;
    let is_local = session.job.master.line().is_none();
    let mut folders = python::FOR_STATES.to_vec();
    folders.extend(is_local.then_some(Folder::Pillar));
    let mut changes = sync(session, &folders, &environments, args.refresh)?;
    for kind in OTHER_KINDS.split_whitespace().chain(["tops", "wrapper"].into_iter().filter(|_| is_local)) {
        changes.insert(kind, Value::List(Vec::new()));
        for environment in &environments {
            if session.files()?.manifest(environment)?.files_under(&format!("_{kind}/")).next().is_some() {
                tracing::warn!("Natron does not run the _{kind} of the environment '{environment}'");
            }
        }
    }
    Ok(changes)
}

fn sync_one(session: &Session, folder: Folder, saltenv: OneOrMany<String>, refresh: bool) -> CallResult<Value> {
    let mut changes = sync(session, &[folder], &environments(session, saltenv)?, refresh)?;
    Ok(changes.remove(folder.name()).unwrap_or_default())
}

fn environments(session: &Session, OneOrMany(given): OneOrMany<String>) -> CallResult<Vec<String>> {
    if given.is_empty() {
        let mut usual = python::usual_environments(session)?;
        usual.extend(session.opts().get_str("saltenv").map(str::to_owned));
        return Ok(usual);
    }
    Ok(given.iter().flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()).collect())
}

/// The changed files by kind.
fn sync(session: &Session, folders: &[Folder], environments: &[String], refresh: bool) -> CallResult<Map> {
    let [old, new] = python::sync(session, folders, environments)?;
    if refresh && folders.contains(&Folder::Grains) {
        session.reload_grains(true)?;
    }
    Ok(folders.iter().map(|folder| (folder.name(), new.library().changes_since(old.library(), *folder))).collect())
}
