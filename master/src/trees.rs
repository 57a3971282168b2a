//! The state and pillar trees, and the snapshots that a job is pinned to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use natron_config::Common;
use natron_fileserver::Snapshot;
use natron_model::FileError;
use natron_python::PillarPython;
use natron_sources::{Edition, Source};
use natron_store::Revision;
use tokio::sync::OnceCell;

use crate::scans::Scans;

pub struct Trees {
    pub states: Arc<Source>,
    pub pillar: Arc<Source>,
    state_scans: Scans<Edition>,
    pillar_scans: Scans<Edition>,
}

/// One job's snapshots. Each is taken when the first of the job's minions needs it, so a ping takes none.
#[derive(Default)]
pub struct Pinned {
    states: OnceCell<Edition>,
    pillar: OnceCell<Edition>,
    /// For each of the two.
    is_recorded: [AtomicBool; 2],
    overridden: OnceCell<Arc<[&'static str]>>,
    pub mine_targets: crate::mine::PillarTargets,
}

impl Pinned {
    /// The commits of the snapshots that were taken since the last call, for the job's record.
    pub fn new_revisions(&self) -> Vec<Revision> {
        let taken = [&self.states, &self.pillar].into_iter().zip(&self.is_recorded);
        let new = taken.filter_map(|(cell, flag)| cell.get().filter(|_| !flag.swap(true, Ordering::Relaxed)));
        let stored = |natron_sources::Revision { remote, reference, commit }| Revision { remote, reference, commit };
        new.flat_map(|edition| edition.revisions.iter().cloned()).map(stored).collect()
    }
}

impl Trees {
    pub fn new(config: &Common) -> Result<Trees, FileError> {
        Ok(Trees {
            states: Arc::new(Source::states(config)?),
            pillar: Arc::new(Source::pillar(config)?),
            state_scans: Scans::default(),
            pillar_scans: Scans::default(),
        })
    }

    /// Lines for an operator about the git remotes, such as one that cannot be reached.
    pub fn warnings(&self) -> Vec<String> {
        let warnings = [&self.states, &self.pillar].into_iter().flat_map(|source| source.warnings());
        warnings.map(|warning| format!("Warning: {warning}")).collect()
    }

    pub async fn states(&self, pinned: &Pinned) -> Result<Arc<Snapshot>, FileError> {
        snapshot(&self.states, &self.state_scans, &pinned.states).await
    }

    /// The built-in functions that the state tree's Python seems to replace for pillar. None if that tree cannot be
    /// read, which must not take pillar down with it.
    pub async fn overridden(&self, config: &Common, pinned: &Pinned) -> Arc<[&'static str]> {
        let find = || async {
            let states =
                if Source::states_may_hold(config, "_modules") { self.states(pinned).await.ok() } else { None };
            let (opts, on_host) = (config.opts.clone(), natron_modules::registry().signatures().map(|(name, _)| name));
            let on_host: Vec<_> = on_host.collect();
            let found =
                off_thread(move || PillarPython::overridden(states.as_deref().map(|it| it as _), &opts, on_host));
            found.await.unwrap_or_default().into()
        };
        pinned.overridden.get_or_init(find).await.clone()
    }

    /// For render workers only. No minion may read from it.
    pub async fn pillar(&self, pinned: &Pinned) -> Result<Arc<Snapshot>, FileError> {
        snapshot(&self.pillar, &self.pillar_scans, &pinned.pillar).await
    }
}

async fn snapshot(
    tree: &Arc<Source>,
    scans: &Scans<Edition>,
    cell: &OnceCell<Edition>,
) -> Result<Arc<Snapshot>, FileError> {
    let tree = tree.clone();
    Ok(cell.get_or_try_init(|| scans.fresh(off_thread(move || tree.edition()))).await?.snapshot.clone())
}

/// Runs work that reads the disk where it holds up no connection.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, FileError> + Send + 'static,
) -> Result<T, FileError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| FileError(error.to_string()))?
}
