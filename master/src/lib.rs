//! The master: it knows the fleet, hands out jobs, and compiles for the minions that run them.
//!
//! - `ledger` owns keys, connections and jobs on one thread, and commits each change before anyone hears of it.
//! - `listener` and `link` serve minions' connections; `requests` answers what their jobs ask for.
//! - `events` tells subscribers what has happened; `mine` reads what minions share.
//! - `reactor` starts jobs and runners for events.
//! - `render` runs the compiler in worker processes.
//! - `review` checks and compares trees for minions without asking them.
//! - `clients` serves the local socket; `targeting` resolves targets; `runners` are `natron-run`'s functions.

mod clients;
mod daemon;
mod events;
mod ledger;
mod link;
mod listener;
mod mine;
mod reactor;
mod render;
mod requests;
mod review;
mod runners;
mod targeting;
mod trees;

use std::sync::Arc;

use natron_config::MasterConfig;
use natron_store::Store;

pub use daemon::{answer_offline, public_key, run};
pub use render::{WORKER_FLAG, run_worker};
pub use runners::runner_signatures;

/// What all of the master's tasks share.
struct Master {
    config: MasterConfig,
    events: events::Hub,
    identity: std::sync::OnceLock<Result<runners::Identity, natron_model::Diagnostic>>,
    ledger: ledger::Handle,
    mine: mine::Mine,
    store: Arc<Store>,
    trees: std::sync::Arc<trees::Trees>,
    workers: render::Pool,
}
