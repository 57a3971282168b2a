//! `state.running`: the other jobs that are at work on states.

use std::sync::Arc;

use natron_model::{CallResult, Registry, arguments};

use crate::journal::Journal;
use crate::run_lock::{self, RunLock};
use crate::session::Session;

arguments! {
    /// Describes each other `state.*` job that is running on the minion.
    #[nature(read_only, controls_jobs, skips_job_limit)]
    struct Running for "state.running" {
        /// Gives an empty list, since a concurrent run has nothing to wait for.
        concurrent: bool = false,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(running);
}

fn running(session: &Arc<Session>, args: Running) -> CallResult<Vec<String>> {
    if args.concurrent {
        return Ok(Vec::new());
    }
    let job = &session.job;
    let mut entries = Journal::new(&job.data_dir).running();
    entries.retain(|entry| entry.function.starts_with("state.") && entry.jid != job.jid);
    let mut descriptions: Vec<_> =
        entries.iter().map(|entry| run_lock::describe(&entry.function, entry.pid, &entry.jid)).collect();
    // `natron-call --local` is in no journal, and a job of another name may be running states.
    let holder = RunLock::holder(&job.data_dir).filter(|holder| !holder.ends_with(job.jid.as_str()));
    descriptions.extend(holder.filter(|holder| !descriptions.contains(holder)));
    Ok(descriptions)
}
