//! Where a job gets its files, its pillar and its compiled states.

mod local;
mod local_mine;
mod remote;

use std::sync::Arc;

use natron_inputs::Compiled;
use natron_model::provenance::{Provenance, Question};
use natron_model::{CompileRequest, Diagnostics, Facts, FileError, Files, Functions, PillarRequest};
use natron_value::Map;

pub use local::LocalMaster;
pub use local_mine::LocalMine;
pub use remote::{Line, RemoteMaster};

/// A master, for the length of one job. All its answers come from one snapshot of the trees.
pub trait Master: Send + Sync {
    fn files(&self) -> Result<Arc<dyn Files>, FileError>;

    /// The way to the rest of the fleet, for events and the mine. `None` without a real master.
    fn line(&self) -> Option<&dyn Line> {
        None
    }

    /// `facts` has no pillar yet.
    fn pillar(&self, facts: Facts, request: &PillarRequest) -> Result<Map, Diagnostics>;

    /// Drops the pillar that was kept for this job, so that the next request for it compiles anew.
    fn forget_pillar(&self) -> Result<(), Diagnostics> {
        Ok(())
    }

    /// As much of a pillar key's history as this minion may know.
    fn explain_pillar(
        &self,
        facts: Facts,
        request: &PillarRequest,
        question: &Question,
    ) -> Result<Provenance, Diagnostics>;

    /// `facts` has the pillar that `pillar_request` gave, and `host` answers the templates' host-bound calls.
    fn compile(
        &self,
        facts: Facts,
        pillar_request: &PillarRequest,
        request: &CompileRequest,
        host: Arc<dyn Functions>,
    ) -> Result<Compiled, Diagnostics>;
}
