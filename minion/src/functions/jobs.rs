//! The `saltutil.*` functions that look at and stop other jobs.

use std::sync::Arc;

use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value, map};
use nix::sys::signal::Signal;

use crate::journal::{Journal, JournalEntry};
use crate::session::Session;

arguments! {
    /// Lists the jobs that are running on the minion.
    #[nature(read_only, controls_jobs, skips_job_limit)]
    struct Running for "saltutil.running" {}

    /// Shows a job if it is running on the minion.
    #[nature(read_only, controls_jobs, skips_job_limit)]
    struct FindJob for "saltutil.find_job" {
        /// The job's id.
        jid: String,
    }

    /// Ends a job and every command that it started, with SIGKILL.
    #[nature(controls_jobs, skips_job_limit, kills_job)]
    struct KillJob for "saltutil.kill_job" {
        /// The job's id.
        jid: String,
    }

    /// Ends a job and every command that it started, with SIGTERM.
    #[nature(controls_jobs, skips_job_limit, kills_job)]
    struct TermJob for "saltutil.term_job" {
        /// The job's id.
        jid: String,
    }

    /// Shows the minion's key fingerprint, to compare with `natron-key -f`.
    #[nature(read_only)]
    struct Finger for "key.finger" {}
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(|session, _: Running| Ok(others(session).iter().map(describe).collect::<Value>()))
        .add(|session, args: FindJob| Ok(find(session, &args.jid).as_ref().map(describe).unwrap_or_default()))
        .add(|session, args: KillJob| signal(session, &args.jid, Signal::SIGKILL))
        .add(|session, args: TermJob| signal(session, &args.jid, Signal::SIGTERM))
        .add(|session, _: Finger| Ok(crate::uplink::key_pair(&session.job.data_dir)?.public().fingerprint()));
}

fn others(session: &Session) -> Vec<JournalEntry> {
    let mut running = Journal::new(&session.job.data_dir).running();
    running.retain(|entry| entry.jid != session.job.jid);
    running
}

fn find(session: &Session, jid: &str) -> Option<JournalEntry> {
    others(session).into_iter().find(|entry| entry.jid.as_str() == jid)
}

fn describe(entry: &JournalEntry) -> Map {
    map! { "jid" => &entry.jid, "fun" => &entry.function, "pid" => entry.pid }
}

/// As in Salt, a minion that is not running the job returns empty text.
fn signal(session: &Session, jid: &str, signal: Signal) -> CallResult<String> {
    let Some(entry) = find(session, jid) else { return Ok(String::new()) };
    let sent = Journal::new(&session.job.data_dir).signal(&entry, signal);
    sent.map_err(|error| CallError::Failed(format!("cannot signal job {jid}: {error}")))?;
    Ok(format!("Signal {} sent to job {jid} at pid {}", signal as i32, entry.pid))
}
