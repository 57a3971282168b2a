//! Where a job gets its files, its pillar and its compiled states.

mod local;
mod remote;

use std::sync::Arc;

use natron_model::{
    CompileRequest, Compiled, Diagnostics, Facts, FileEntry, FileError, Files, Functions, PillarRequest,
};
use natron_value::Map;

pub use local::LocalMaster;
pub use remote::{Line, RemoteMaster};

/// A master, for the length of one job. All its answers come from one snapshot of the trees.
pub trait Master: Send + Sync {
    fn files(&self) -> Result<Arc<dyn Files>, FileError>;

    /// Says that these files will probably be read.
    fn prefetch(&self, _entries: &[FileEntry]) -> Result<(), FileError> {
        Ok(())
    }

    /// `facts` has no pillar yet.
    fn pillar(&self, facts: Facts, request: &PillarRequest) -> Result<Map, Diagnostics>;

    /// `facts` has the pillar that `pillar_request` gave, and `host` answers the templates' host-bound calls.
    fn compile(
        &self,
        facts: Facts,
        pillar_request: &PillarRequest,
        request: &CompileRequest,
        host: Arc<dyn Functions>,
    ) -> Result<Compiled, Diagnostics>;
}
