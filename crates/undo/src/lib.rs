//! Taking a state run back.
//!
//! - While a run goes on, an [`UndoLog`] takes a `snapshot` of what each action is about to change and of how it left it,
//!   and writes both as an `entry`. The [`Archive`] holds these logs with the old content of files, within its [`Limits`].
//! - To undo a run, `net` sums its entries up for each resource. `judge` compares that with the host and refuses what
//!   has changed since, and a [`Reversal`] puts the rest back. `paths` does so for files, and the domains for all else.
//!
//! The tests need real states, so they are in `crates/domains`: each seeded `Trial` there undoes its run.

mod archive;
mod entry;
mod judge;
mod log;
mod net;
mod paths;
mod report;
mod reversal;
mod snapshot;

pub use archive::{Archive, Limits};
pub use log::UndoLog;
pub use net::SavedRun;
pub use reversal::{Reversal, Undone};
pub use snapshot::Survey;
