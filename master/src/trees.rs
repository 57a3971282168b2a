//! The state and pillar trees as they are now.

use std::sync::Arc;

use natron_config::Common;
use natron_model::FileError;
use natron_sources::{Edition, Source, TreeKind};

use crate::scans::Scans;

/// The states and pillar of one moment.
type Both = [Result<Edition, FileError>; 2];

pub struct Trees {
    pub states: Arc<Source>,
    pub pillar: Arc<Source>,
    state_scans: Scans<Edition>,
    pillar_scans: Scans<Edition>,
    joint_scans: Scans<Both>,
}

impl Trees {
    pub fn new(config: &Common) -> Result<Trees, FileError> {
        Ok(Trees {
            states: Arc::new(Source::states(config)?),
            pillar: Arc::new(Source::pillar(config)?),
            state_scans: Scans::default(),
            pillar_scans: Scans::default(),
            joint_scans: Scans::default(),
        })
    }

    /// Lines for an operator about the git remotes, such as one that cannot be reached.
    pub fn warnings(&self) -> Vec<String> {
        let warnings = [&self.states, &self.pillar].into_iter().flat_map(|source| source.warnings());
        warnings.map(|warning| format!("Warning: {warning}")).collect()
    }

    pub async fn scan(&self, kind: TreeKind) -> Result<Edition, FileError> {
        let (tree, scans) = match kind {
            TreeKind::States => (self.states.clone(), &self.state_scans),
            TreeKind::Pillar => (self.pillar.clone(), &self.pillar_scans),
        };
        scans.fresh(off_thread(move || tree.edition())).await
    }

    pub async fn scan_both(&self) -> Result<Both, FileError> {
        let trees = [self.states.clone(), self.pillar.clone()];
        self.joint_scans.fresh(off_thread(move || Ok(Source::editions(trees.each_ref().map(Arc::as_ref))))).await
    }

    pub async fn update_remotes(&self) -> Result<(), FileError> {
        let trees = [self.states.clone(), self.pillar.clone()];
        let update = move || {
            trees.iter().for_each(|tree| tree.update_all());
            Ok(())
        };
        off_thread(update).await
    }
}

/// Runs work that reads the disk where it holds up no connection.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, FileError> + Send + 'static,
) -> Result<T, FileError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| FileError(error.to_string()))?
}
