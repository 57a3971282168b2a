//! The minion: it collects grains, takes jobs from a master and runs them.
//!
//! - `session` is one job's view of the minion, and `functions` is all that a job can call.
//! - `master` is where a job gets files, pillar and compiled states: over the channel, or in-process for `--local`.
//! - `daemon` holds the channel and starts a `job_process` for each job, which writes the `journal`.
//! - `baseline`, `hold`, `owed` and `unconfirmed` are what runs leave for later ones, and for the daemon.
//! - `call` runs one function for `natron-call`, and `agent` one for `natron-ssh`.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod agent;
mod baseline;
mod call;
mod compound;
mod daemon;
mod fingerprint_key;
mod functions;
mod health_check;
mod hold;
mod host_answers;
mod job;
mod job_process;
mod journal;
mod master;
mod overrides;
mod owed;
mod process_session;
mod profile;
mod python;
mod returners;
mod run_lock;
mod run_marker;
mod session;
mod shorten;
mod tree_grains;
mod unconfirmed;
mod uplink;

pub use agent::run_agent;
pub use call::{CallOptions, Called, call};
pub use daemon::{DESCRIPTORS_PER_MINION, run, run_pack};
pub use functions::{add_to_catalogue, documented_signatures};
pub use job_process::{JOB_FLAG, run_job};
pub use natron_bus::agent::FLAG as AGENT_FLAG;

/// Builds the tables that nearly every job needs.
pub fn warm_up() {
    natron_domains::library();
    natron_render::pure_functions();
    natron_secrets::warm_up();
}
