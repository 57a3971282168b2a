//! The state and pillar trees, and the snapshots that a job is pinned to.

use std::sync::Arc;

use natron_config::Common;
use natron_fileserver::{Ignore, Snapshot, Tree};
use natron_model::FileError;
use tokio::sync::OnceCell;

pub struct Trees {
    states: Arc<Tree>,
    pillar: Arc<Tree>,
}

/// One job's snapshots. Each is taken when the first of the job's minions needs it, so a ping takes none.
#[derive(Default)]
pub struct Pinned {
    states: OnceCell<Arc<Snapshot>>,
    pillar: OnceCell<Arc<Snapshot>>,
    pub mine_targets: crate::mine::PillarTargets,
}

impl Trees {
    pub fn new(config: &Common) -> Result<Trees, FileError> {
        let tree = |roots: &natron_config::Roots, hash_file| {
            let ignore = Ignore::new(&config.file_ignore_globs, &config.file_ignore_regexes)?;
            Ok(Arc::new(Tree::new(roots.clone(), ignore, Some(config.data_dir.join(hash_file)))))
        };
        Ok(Trees {
            states: tree(&config.file_roots, "file-hashes")?,
            pillar: tree(&config.pillar_roots, "pillar-hashes")?,
        })
    }

    pub async fn states(&self, pinned: &Pinned) -> Result<Arc<Snapshot>, FileError> {
        snapshot(&self.states, &pinned.states).await
    }

    /// For render workers only. No minion may read from it.
    pub async fn pillar(&self, pinned: &Pinned) -> Result<Arc<Snapshot>, FileError> {
        snapshot(&self.pillar, &pinned.pillar).await
    }
}

async fn snapshot(tree: &Arc<Tree>, cell: &OnceCell<Arc<Snapshot>>) -> Result<Arc<Snapshot>, FileError> {
    let tree = tree.clone();
    cell.get_or_try_init(|| off_thread(move || tree.snapshot())).await.cloned()
}

/// Runs work that reads the disk where it holds up no connection.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, FileError> + Send + 'static,
) -> Result<T, FileError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| FileError(error.to_string()))?
}
