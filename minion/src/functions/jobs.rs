//! The `saltutil.*` functions that look at and stop other jobs.

use std::sync::Arc;

use natron_model::{CallError, CallResult, Registry, arguments, glob};
use natron_value::{Map, Value, map};
use nix::errno::Errno;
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

    /// Lists the running jobs whose function matches.
    #[nature(read_only, controls_jobs, skips_job_limit)]
    struct IsRunning for "saltutil.is_running" {
        /// A function, or a glob such as `state.*`.
        fun: String,
    }

    /// Sends a signal to a job and to every command that it started.
    #[nature(controls_jobs, skips_job_limit)]
    struct SignalJob for "saltutil.signal_job" {
        /// The job's id.
        jid: String,
        /// The signal's number.
        sig: i32,
    }

    /// Ends all other running jobs and their commands, with SIGKILL. Jobs that wait on the master stay.
    #[nature(controls_jobs, skips_job_limit)]
    struct KillAllJobs for "saltutil.kill_all_jobs" {}

    /// Ends all other running jobs and their commands, with SIGTERM. Jobs that wait on the master stay.
    #[nature(controls_jobs, skips_job_limit)]
    struct TermAllJobs for "saltutil.term_all_jobs" {}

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
        .add(is_running)
        .add(signal_job)
        .add(|session, _: KillAllJobs| signal_all(session, Signal::SIGKILL))
        .add(|session, _: TermAllJobs| signal_all(session, Signal::SIGTERM))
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

fn is_running(session: &Arc<Session>, IsRunning { fun }: IsRunning) -> CallResult<Value> {
    Ok(others(session).iter().filter(|entry| glob::matches(&fun, &entry.function)).map(describe).collect())
}

fn signal_job(session: &Arc<Session>, SignalJob { jid, sig }: SignalJob) -> CallResult<String> {
    let unknown = |_| CallError::arguments(format!("saltutil.signal_job: {sig} is not the number of a signal"));
    signal(session, &jid, Signal::try_from(sig).map_err(unknown)?)
}

/// As in Salt, a minion that is not running the job returns empty text.
fn signal(session: &Session, jid: &str, signal: Signal) -> CallResult<String> {
    find(session, jid).map_or(Ok(String::new()), |entry| send(session, &entry, signal))
}

/// A job that cannot be signalled does not spare the others.
fn signal_all(session: &Session, signal: Signal) -> CallResult<Vec<String>> {
    let outcomes: Vec<_> = others(session).iter().map(|entry| send(session, entry, signal)).collect();
    outcomes.into_iter().collect()
}

fn send(session: &Session, entry: &JournalEntry, signal: Signal) -> CallResult<String> {
    let journal = Journal::new(&session.job.data_dir);
    let jid = &entry.jid;
    match journal.signal(entry, signal) {
        Ok(()) => Ok(format!("Signal {} sent to job {jid} at pid {}", signal as i32, entry.pid)),
        Err(error) if error.raw_os_error() == Some(Errno::ESRCH as i32) && !journal.is_running(jid) => {
            Ok(format!("Job {jid} was not running"))
        }
        Err(error) => Err(CallError::Failed(format!("cannot signal job {jid}: {error}"))),
    }
}
