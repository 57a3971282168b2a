//! `fileserver.*` and `pillar.*`: the trees, as minions get them.

use std::sync::Arc;

use natron_fileserver::Snapshot;
use natron_model::{CallError, CallResult, Files, Keywords, Manifest, MinionId, Registry, arguments};
use natron_value::{Map, Value};

use super::RunnerContext;
use crate::approval::{self, PillarError};
use crate::ledger::HeldReport;
use crate::pinned::Pinned;
use crate::withheld::without_source;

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

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry
        .add(|context, _: Envs| {
            let mut names = snapshot(context)?.environments()?;
            names.sort();
            Ok(names)
        })
        .add(|context, args: FileList| Ok(manifest(context, &args.saltenv)?.files.keys().collect::<Value>()))
        .add(show_pillar);
}

fn snapshot(context: &RunnerContext) -> CallResult<Arc<Snapshot>> {
    Ok(context.runtime.block_on(Pinned::default().states(&context.master))?)
}

fn manifest(context: &RunnerContext, environment: &str) -> CallResult<Arc<Manifest>> {
    Ok(snapshot(context)?.manifest(environment)?)
}

fn show_pillar(
    context: &RunnerContext,
    ShowPillar { minion, grains: Keywords(mut grains) }: ShowPillar,
) -> CallResult<Map> {
    let id: MinionId = minion.parse().map_err(CallError::Arguments)?;
    let user = &context.caller.user;
    // An id or grains that are made up could be any minion's.
    if !user.may_read_all_pillar()
        && (!grains.is_empty() || context.select(&minion, "list", Some("pillar.items"))?.matched != [id.clone()])
    {
        return Err(context.error(user.refusal("compile pillar for an id or grains that no minion of theirs has")));
    }
    let wanted = id.clone();
    let reported = context.read(move |ledger| ledger.fleet.report(&wanted).map(HeldReport::unpack))?;
    let has_reported = reported.is_some();
    let mut report = reported.unwrap_or_default();
    report
        .opts
        .update(&["pillarenv", "saltenv"].into_iter().filter_map(|key| Some((key, grains.remove(key)?))).collect());
    report.grains.update(&grains);
    for data in [&mut report.opts, &mut report.grains] {
        data.insert("id", &minion);
    }
    let pinned = Pinned::default();
    if !has_reported || !grains.is_empty() {
        return Ok(context.compile_pillar(&pinned, &report, Map::new())?);
    }
    let compile = approval::pillar(&context.master, &pinned, &id, &report, report.usual_pillar());
    match context.wait_unless_stopped(compile).map_err(CallError::Failed)? {
        Ok(pillar) => {
            context.caller.secrets.lock().learn(&pillar);
            context.caller.learn_of_minion(&context.master, &report, &pillar);
            Ok(pillar)
        }
        Err(PillarError::Unapproved(refusal)) => Err(refusal.into()),
        Err(PillarError::Failed(errors)) => {
            Err(CallError::Failed(errors.0.iter().map(without_source).collect::<Vec<_>>().join("\n\n")))
        }
    }
}
