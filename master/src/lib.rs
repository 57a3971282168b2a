//! The master: it knows the fleet, hands out jobs, and compiles for the minions that run them.
//!
//! - `ledger` owns keys, connections and jobs on one thread, and commits each change before anyone hears of it.
//!   With a shared database it also deals with the other masters. `records` opens the store.
//! - `listener` and `link` serve minions' connections, and `autosign` judges new keys; `requests` answers what their
//!   jobs ask for, and `withheld` keeps from them what only the operator may know of pillar.
//! - `events` tells subscribers what has happened; `mine` reads what minions share.
//! - `reactor` starts jobs and runners for events, and `duties` does what is due by the clock.
//! - `outbox` feeds the returners from the store.
//! - `trees` takes snapshots, and `pinned` holds a job to its own; `remotes` keeps those from git up to date.
//! - `render` runs the compiler in worker processes; `approval` keeps secrets from forged grains.
//! - `status` says whether each minion is as it should be, and `history` what has changed on it.
//! - `review` checks and compares trees for minions without asking them.
//! - `clients` serves the local socket; `targeting` resolves targets; `submission` starts jobs and waits for them.
//! - `runners` are `natron-run`'s functions; `stop` ends them early; `large_results` sends what they return in parts.
//! - `api` serves HTTP, with `metrics` and the `console`; `access` decides what its users and those of
//!   `users_socket` may do.
//! - `simulated` gives a benchmark more minions than a machine has sockets for.
//! - `ssh` is `natron-ssh`: a master without a daemon, for the hosts of a roster.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod access;
mod api;
mod approval;
mod autosign;
mod clients;
mod console;
mod daemon;
mod duties;
mod events;
mod history;
mod large_results;
mod ledger;
mod link;
mod listener;
mod metrics;
mod mine;
mod outbox;
mod pinned;
mod pushed;
mod reactor;
mod records;
mod remotes;
mod render;
mod requests;
mod review;
mod runners;
mod scans;
pub mod simulated;
mod spelling;
pub mod ssh;
mod status;
mod stop;
mod submission;
mod targeting;
mod trees;
mod users_socket;
mod vault;
mod withheld;

use std::sync::Arc;

use natron_config::MasterConfig;
use natron_store::Store;

pub use access::{LOGIN_CHECK_FLAG, run_login_check};
pub use api::api_routes;
pub use console::console_routes;
pub use daemon::{answer_offline, public_key, run};
pub use render::{WORKER_FLAG, run_worker};
pub use runners::runner_signatures;

/// What all of the master's tasks share.
struct Master {
    access: access::Access,
    config: MasterConfig,
    events: events::Hub,
    identity: std::sync::OnceLock<Result<runners::Identity, natron_model::Diagnostic>>,
    ledger: ledger::Handle,
    mine: mine::Mine,
    store: Arc<Store>,
    trees: std::sync::Arc<trees::Trees>,
    webhooks: reactor::Webhooks,
    workers: render::Pool,
}
