//! `fileserver.*` and `pillar.*`: the trees, as minions get them.

use std::sync::Arc;

use natron_fileserver::Snapshot;
use natron_model::{CallError, CallResult, Files, Keywords, Manifest, MinionId, Registry, arguments};
use natron_value::{Map, Value};

use super::Context;
use crate::ledger::HeldReport;
use crate::trees::Pinned;

arguments! {
    /// Lists the environments of `file_roots` and `gitfs_remotes`.
    #[unsupported(backend, sources)]
    struct Envs for "fileserver.envs" {}

    /// Lists the files of an environment.
    #[unsupported(backend)]
    struct FileList for "fileserver.file_list" {
        /// The environment.
        saltenv: String = "base",
    }

    /// Compiles a minion's pillar from the grains that it last reported. The minion need not be connected.
    struct ShowPillar for "pillar.show_pillar" {
        /// The minion's id.
        minion: String = "*",
        /// `pillarenv`, `saltenv`, and grains that win over the minion's.
        grains: Keywords,
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|context, _: Envs| {
            let mut names = snapshot(context)?.environments()?;
            names.sort();
            Ok(names)
        })
        .add(|context, args: FileList| Ok(manifest(context, &args.saltenv)?.files.keys().collect::<Value>()))
        .add(show_pillar);
}

fn snapshot(context: &Context) -> CallResult<Arc<Snapshot>> {
    Ok(context.runtime.block_on(context.master.trees.states(&Pinned::default()))?)
}

fn manifest(context: &Context, environment: &str) -> CallResult<Arc<Manifest>> {
    Ok(snapshot(context)?.manifest(environment)?)
}

fn show_pillar(context: &Context, ShowPillar { minion, grains: Keywords(mut grains) }: ShowPillar) -> CallResult<Map> {
    let id: MinionId = minion.parse().map_err(CallError::Arguments)?;
    let user = &context.caller.user;
    // An id or grains that are made up could be any minion's.
    if !user.may_read_all_pillar()
        && (!grains.is_empty() || context.select(&minion, "list", Some("pillar.items"))?.matched != [id.clone()])
    {
        return Err(context.error(user.refusal("compile pillar for an id or grains that no minion of theirs has")));
    }
    let mut report = context.read(move |ledger| ledger.fleet.report(&id).map(HeldReport::unpack))?.unwrap_or_default();
    report
        .opts
        .update(&["pillarenv", "saltenv"].into_iter().filter_map(|key| Some((key, grains.remove(key)?))).collect());
    report.grains.update(&grains);
    for data in [&mut report.opts, &mut report.grains] {
        data.insert("id", &minion);
    }
    Ok(context.compile_pillar(&Pinned::default(), &report, Map::new())?)
}
