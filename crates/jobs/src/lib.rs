//! Jobs as they are asked for, and their results. The ids and statuses that states need too are in `natron_model`.

mod copy;
mod order;
mod result;

pub use copy::{COPY_FUNCTION, CopyEntry, CopyStep, Piece};
pub use order::{BatchSize, Order, Rollout};
pub use result::{ClearResult, FullResult, JobResult};
