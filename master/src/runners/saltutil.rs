//! `saltutil.sync_*`, which deployment scripts call.
//!
//! The master runs the tree's Python as it is now. Its copy only tells what has changed since the last sync, and which
//! built-in runners a tree in git replaces.

use std::path::PathBuf;

use natron_model::{CallResult, OneOrMany, Registry, arguments};
use natron_python::{Folder, Library};
use natron_value::{Map, Value};

use super::RunnerContext;
use crate::Master;
use crate::pinned::Pinned;

const FOLDERS: [Folder; 8] = {
    use Folder::*;
    [Grains, Modules, Pillar, Renderers, Returners, Runners, States, Utils]
};

/// Declares and registers a runner for each folder.
macro_rules! syncs {
    ($($name:ident for $function:literal => $folder:ident;)*) => {
        arguments! {$(
            /// Lists the files of this kind that are new or changed in `base`. The master uses them without this.
            #[unsupported(extmod_whitelist, extmod_blacklist)]
            struct $name for $function {
                /// Has no effect.
                _saltenv: OneOrMany<String>,
            }
        )*}

        pub fn register(registry: &mut Registry<RunnerContext>) {
            registry.add(|context, _: SyncAll| sync(context, &FOLDERS));
            $(registry.add(|context, _: $name| sync_one(context, Folder::$folder));)*
        }
    };
}

arguments! {
    /// Lists the Python files that are new or changed in `base`, by kind. The master uses them without this.
    #[unsupported(extmod_whitelist, extmod_blacklist)]
    struct SyncAll for "saltutil.sync_all" {
        /// Has no effect.
        _saltenv: OneOrMany<String>,
    }
}

syncs! {
    SyncGrains for "saltutil.sync_grains" => Grains;
    SyncModules for "saltutil.sync_modules" => Modules;
    SyncPillar for "saltutil.sync_pillar" => Pillar;
    SyncRenderers for "saltutil.sync_renderers" => Renderers;
    SyncReturners for "saltutil.sync_returners" => Returners;
    SyncRunners for "saltutil.sync_runners" => Runners;
    SyncStates for "saltutil.sync_states" => States;
    SyncUtils for "saltutil.sync_utils" => Utils;
}

fn copy_path(master: &Master) -> PathBuf {
    master.config.common.data_dir.join("python")
}

pub(super) fn last_synced(master: &Master) -> Library {
    Library::load(&copy_path(master))
}

fn sync_one(context: &RunnerContext, folder: Folder) -> CallResult<Value> {
    Ok(sync(context, &[folder])?.remove(folder.name()).unwrap_or_default())
}

fn sync(context: &RunnerContext, folders: &[Folder]) -> CallResult<Map> {
    let master = &context.master;
    let snapshot = context.runtime.block_on(Pinned::default().states(master))?;
    let old = last_synced(master);
    let new = old.updated(folders, Library::of_tree(snapshot.as_ref(), &["base".to_owned()], folders)?);
    if folders.iter().any(|folder| new.differs_in(&old, *folder)) {
        new.save(&copy_path(master))?;
    }
    Ok(folders.iter().map(|folder| (folder.name(), new.changes_since(&old, *folder))).collect())
}
