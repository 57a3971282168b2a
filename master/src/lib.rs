//! The master: it knows the fleet, hands out jobs, and compiles for the minions that run them.
//!
//! - `ledger` owns keys, connections and jobs on one thread, and commits each change before anyone hears of it.
//! - `listener` and `link` serve minions' connections; `requests` answers what their jobs ask for.
//! - `events` tells subscribers what has happened.
//! - `render` runs the compiler in worker processes.
//! - `clients` serves the local socket; `targeting` resolves targets; `runners` are `natron-run`'s functions.

mod clients;
mod daemon;
mod events;
mod ledger;
mod link;
mod listener;
mod render;
mod requests;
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
    ledger: ledger::Handle,
    store: Arc<Store>,
    trees: trees::Trees,
    workers: render::Pool,
}
