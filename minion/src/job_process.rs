//! The process that runs one job. It can be killed or crash alone, and it outlives a restart of the daemon.

use std::sync::Arc;

use natron_bus::{MAX_MESSAGE, local};
use natron_jobs::{FullResult, JobResult};

use crate::daemon::DaemonClient;
use crate::job::{Assignment, JobContext};
use crate::journal::{Journal, JournalEntry};
use crate::master::RemoteMaster;
use crate::session::Session;
use crate::{returners, shorten};

/// The first argument that makes any of Natron's programs a job process. The log level follows.
pub const JOB_FLAG: &str = "--job";

/// Reads its assignment from standard input.
pub fn run_job() -> anyhow::Result<()> {
    // A kill finds the job's commands by their session, also those that start a process group of their own.
    nix::unistd::setsid()?;
    let assignment: Assignment = local::read(&mut std::io::stdin())?;
    let Assignment { jid, call, profile, local_job, .. } = &assignment;
    let journal = Journal::new(&profile.data_dir);
    let daemon = DaemonClient::for_job(&profile.data_dir, jid);

    let function = call.function.clone();
    let pid = std::process::id();
    let entry = journal.begin(&JournalEntry { jid: jid.clone(), function, pid, local_job: local_job.clone() });
    let entry = match entry {
        Ok(entry) => entry,
        Err(error) => {
            let reason = format!("ERROR: the job was not started, since it could not be journalled: {error}");
            daemon.hand_in(JobResult::failed(reason).into());
            return Ok(());
        }
    };
    let master = Arc::new(RemoteMaster::new(daemon.clone(), &profile.data_dir));
    let session = Session::new(JobContext::new(&assignment, master, daemon.clone()), "salt-minion");
    let mut result = session.run(call);
    shorten::for_message(&mut result, &call.function);
    let result = sendable(result);
    // The daemon can still pass the result on from memory.
    journal.finish(jid, &result.redacted).unwrap_or_else(|error| tracing::error!("job {jid}: {error}"));
    let for_returners = (!assignment.returners.is_empty()).then(|| result.redacted.clone());
    daemon.hand_in(result);
    // The job no longer counts as running, however long its returners take.
    drop(entry);
    if let Some(result) = for_returners {
        returners::deliver(&session, &assignment, &result);
    }
    Ok(())
}

/// The result, or a failure in its place if no message could carry it.
pub fn sendable(result: FullResult) -> FullResult {
    const ENVELOPE: usize = 64 << 10;
    let error = match natron_bus::encode(&result) {
        Ok(bytes) if bytes.len() + ENVELOPE <= MAX_MESSAGE => return result,
        Ok(_) => natron_bus::BusError::TooLarge(MAX_MESSAGE),
        Err(error) => error,
    };
    let status = result.redacted.status.name();
    JobResult::failed(format!("ERROR: the job {status}, but its result cannot be sent: {error}")).into()
}
