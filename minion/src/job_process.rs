//! The process that runs one job. It can be killed or crash alone, and it outlives a restart of the daemon.

use std::sync::Arc;

use natron_bus::{MAX_MESSAGE, local};
use natron_domains::power::DeferredReboot;
use natron_jobs::{FullResult, JobResult};
use natron_model::{Return, StateResult, Verdict};
use natron_secrets::Redacted;

use crate::daemon::DaemonClient;
use crate::job::{Assignment, JobContext, Task};
use crate::journal::{self, Journal, JournalEntry, Reboot};
use crate::master::RemoteMaster;
use crate::session::Session;
use crate::{baseline, health_check, returners, shorten};

/// The first argument that makes any of Natron's programs a job process. The log level follows.
pub const JOB_FLAG: &str = "--job";

/// Reads its assignment from standard input.
pub fn run_job() -> anyhow::Result<()> {
    // A kill finds the job's commands by their session, also those that start a process group of their own.
    nix::unistd::setsid()?;
    let assignment: Assignment = local::read(&mut std::io::stdin())?;
    let Assignment { jid, call, profile, local_job, task, .. } = &assignment;
    let journal = Journal::new(&profile.data_dir);
    let daemon = DaemonClient::for_job(&profile.data_dir, jid);
    let master = Arc::new(RemoteMaster::new(daemon.clone(), &profile.data_dir));
    let session = Session::new(JobContext::new(&assignment, master, daemon.clone()), "salt-minion");

    let function = call.function.clone();
    let entry = JournalEntry { jid: jid.clone(), function, pid: std::process::id(), local_job: local_job.clone() };
    let entry = match task {
        Task::Call => journal.begin(&entry),
        Task::AfterReboot(_) => journal.resume(&entry),
        Task::Sweep(extent) => return Ok(baseline::sweep(&session, *extent).map(drop)?),
        Task::RetryReturners => {
            returners::retry(&session);
            return Ok(());
        }
    };
    let entry = match entry {
        Ok(entry) => entry,
        Err(error) => {
            let reason = format!("ERROR: the job was not started, since it could not be journalled: {error}");
            daemon.hand_in(JobResult::failed(reason).into());
            return Ok(());
        }
    };
    let mut result = match task {
        Task::AfterReboot(reboot) => after_reboot(reboot),
        _ => {
            DeferredReboot::allow(&session.host);
            session.run(call)
        }
    };
    if DeferredReboot::take(&session.host) {
        shorten::for_message(&mut result, &call.function);
        match reboot(&session, &assignment, &journal, &result.redacted) {
            Ok(()) => return Ok(()),
            Err(error) => note_failed_reboot(&mut result, &format!("{error:#}")),
        }
    }
    if let Some(sls) = &assignment.health_check {
        health_check::make(&session, call, sls, &mut result);
    }
    shorten::for_message(&mut result, &call.function);
    let result = sendable(result);
    let copies = returners::Copies::keep(&session, &assignment, &result.redacted);
    // The daemon can still pass the result on from memory.
    journal.finish(jid, &result.redacted).unwrap_or_else(|error| tracing::error!("job {jid}: {error}"));
    daemon.hand_in(result);
    // The job no longer counts as running, however long its returners take.
    drop(entry);
    copies.deliver();
    Ok(())
}

/// Leaves the result in the journal, where the daemon of the next boot finds it.
fn reboot(session: &Session, assignment: &Assignment, journal: &Journal, result: &JobResult) -> anyhow::Result<()> {
    let reboot = Reboot {
        boot_id: journal::boot_id(),
        asked: jiff::Timestamp::now(),
        function: assignment.call.function.clone(),
        result: result.clone(),
        health_check: assignment.health_check.clone(),
        returners: assignment.returners.clone(),
    };
    journal.expect_reboot(&assignment.jid, &reboot)?;
    session.job.daemon.announce_reboot();
    DeferredReboot::carry_out(&session.host).map_err(|error| {
        journal.forget_reboot(&assignment.jid);
        anyhow::anyhow!("{error}")
    })
}

fn after_reboot(reboot: &Reboot) -> FullResult {
    let mut result = FullResult::from(reboot.result.clone());
    result.edit((), |value, ()| {
        if value.as_data().is_some_and(|data| data.as_str() == Some("")) {
            *value = "The host has rebooted".into();
        }
    });
    result
}

pub fn note_failed_reboot(result: &mut FullResult, reason: &str) {
    let text = Redacted::by_shape(format!("The host did not reboot: {reason}"));
    result.edit(&text, |value, text| match value {
        Return::Run(record) => {
            let stand_in = StateResult::stand_in("system", "reboot", "after the run", "reboot", Verdict::Failed);
            record.append([StateResult { comment: text.to_string(), ..stand_in }]);
        }
        Return::Data(data) => *data = format!("ERROR: {text}").into(),
    });
    result.redacted.overrule();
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
