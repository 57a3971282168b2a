//! The process that runs one job. It can be killed or crash alone, and it outlives a restart of the daemon.

use std::sync::Arc;

use natron_bus::{MAX_MESSAGE, local};
use natron_model::Outcome;

use crate::daemon::DaemonClient;
use crate::job::{Assignment, Job};
use crate::journal::{Entry, Journal};
use crate::master::RemoteMaster;
use crate::session::Session;
use crate::shorten;

/// The first argument that makes any of Natron's programs a job process. The log level follows.
pub const JOB_FLAG: &str = "--job";

/// Reads its assignment from standard input.
pub fn run_job() -> anyhow::Result<()> {
    // A kill finds the job's commands by their session, also those that start a process group of their own.
    nix::unistd::setsid()?;
    let assignment: Assignment = local::read(&mut std::io::stdin())?;
    let Assignment { jid, call, profile, errand, .. } = &assignment;
    let (journal, daemon) = (Journal::new(&profile.data_dir), DaemonClient::for_job(&profile.data_dir, jid));

    let (function, pid) = (call.function.clone(), std::process::id());
    let entry = journal.begin(&Entry { jid: jid.clone(), function, pid, errand: errand.clone() });
    let outcome = match &entry {
        Ok(_) => {
            let master = Arc::new(RemoteMaster::new(daemon.clone(), &profile.data_dir));
            let outcome = Session::new(Job::new(&assignment, master, daemon.clone()), "salt-minion").run(call);
            let outcome = sendable(shorten::for_message(outcome, &call.function));
            // The daemon can still pass the result on from memory.
            journal.finish(jid, &outcome).unwrap_or_else(|error| tracing::error!("job {jid}: {error}"));
            outcome
        }
        Err(error) => {
            Outcome::failed(format!("ERROR: the job was not started, since it could not be journalled: {error}"))
        }
    };
    daemon.hand_in(outcome);
    Ok(())
}

/// The outcome, or a failure in its place if no message could carry it.
pub fn sendable(outcome: Outcome) -> Outcome {
    const ENVELOPE: usize = 64 << 10;
    let checked = natron_bus::encode(&outcome).and_then(|bytes| match bytes.len() + ENVELOPE > MAX_MESSAGE {
        true => Err(natron_bus::BusError::TooLarge(MAX_MESSAGE)),
        false => Ok(()),
    });
    match checked {
        Ok(()) => outcome,
        Err(error) => {
            Outcome::failed(format!("ERROR: the job {}, but its result cannot be sent: {error}", outcome.ending.name()))
        }
    }
}
