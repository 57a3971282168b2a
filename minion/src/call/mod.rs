//! `natron-call`: one function, run in this process.

mod line;

use std::sync::Arc;

use natron_bus::minion::{LocalJob, Occasion, Starter};
use natron_config::MinionConfig;
use natron_domains::power::DeferredReboot;
use natron_jobs::{ClearResult, FullResult};
use natron_model::{Call, Jid};
use natron_value::{Value, map};
use nix::unistd::{Uid, User};

use self::line::DirectLine;
use crate::daemon::DaemonClient;
use crate::job::{Assignment, JobContext};
use crate::job_process::{note_failed_reboot, sendable};
use crate::journal::{Journal, JournalEntry};
use crate::master::{LocalMaster, Master, RemoteMaster};
use crate::profile::Profile;
use crate::session::Session;

#[derive(Default)]
pub struct CallOptions {
    /// Use the minion's own trees, and no master.
    pub local: bool,
    /// Who gets the result, besides those of the config.
    pub returners: Vec<String>,
}

/// Fails only if the function could not be started.
pub fn call(config: MinionConfig, call: &Call, options: &CallOptions) -> anyhow::Result<ClearResult> {
    if options.local && !config.common.local_problems.is_empty() {
        return Err(natron_model::Diagnostics(config.common.local_problems).into());
    }
    let profile = if options.local { Profile::collect_local(&config)? } else { Profile::collect(&config)? };
    let jid = Jid::at(jiff::Timestamp::now());
    let returners = [options.returners.as_slice(), &config.returners].concat();
    let mut line = None;
    let (master, settings): (Arc<dyn Master>, _) = if options.local {
        (Arc::new(LocalMaster::new(config, &call.function)), map! { "file_client" => "local" })
    } else {
        let (opened, settings) = DirectLine::open(&config, &profile, jid.clone())?;
        let opened = line.insert(Arc::new(opened)).clone();
        (Arc::new(RemoteMaster::new(opened, &profile.data_dir)), settings)
    };
    let daemon = DaemonClient::for_outsider(&profile.data_dir);
    let starter = Starter { user: user_name(), is_automatic: false };
    let assignment = Assignment { returners, starter, ..Assignment::new(jid, call.clone(), profile, settings) };
    let session = Session::new(JobContext::new(&assignment, master, daemon), "salt-call");
    DeferredReboot::allow(&session.host);
    let mut result = session.run(call);
    record(&session, call, &result, line.as_deref());
    crate::returners::deliver(&session, &assignment, &result.redacted);
    if DeferredReboot::take(&session.host)
        && let Err(error) = DeferredReboot::carry_out(&session.host)
    {
        note_failed_reboot(&mut result, &error.to_string());
    }
    crate::shorten::for_terminal(&mut result);
    Ok(result.into_clear())
}

fn user_name() -> String {
    let uid = Uid::current();
    let own = || User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name);
    std::env::var("SUDO_USER").map_or_else(|_| own(), |user| format!("sudo_{user}"))
}

/// Enters a real state run into the master's history. One with `--local` goes there only if it has changed something,
/// and a daemon runs that can pass it on.
fn record(session: &Session, call: &Call, result: &FullResult, line: Option<&DirectLine>) {
    let job = &session.job;
    let nature = natron_catalogue::nature(&call.function);
    let record = result.redacted.value.as_run();
    let is_dry_run = nature.is_dry_run
        || call.kwargs.get("test").is_some_and(Value::is_truthy)
        || record.is_some_and(|record| record.is_dry_run);
    let has_changed = || record.is_some_and(|it| it.states.iter().any(|state| state.host_changes().next().is_some()));
    if !nature.runs_states || is_dry_run || (line.is_none() && !(has_changed() && job.daemon.is_running())) {
        return;
    }
    let mut result = FullResult::from(result.redacted.clone());
    crate::shorten::for_message(&mut result, &call.function);
    let result = sendable(result).redacted;
    let local_job = LocalJob {
        schedule: None,
        occasion: Some(Occasion::Call(job.starter.user.clone())),
        call: job.all_secrets().redactor().redact(call.clone()),
        is_recorded: true,
    };
    if line.is_some_and(|line| line.record(local_job.clone(), result.clone())) {
        return;
    }
    let journal = Journal::new(&job.data_dir);
    let function = call.function.clone();
    let entry = JournalEntry { jid: job.jid.clone(), function, pid: std::process::id(), local_job: Some(local_job) };
    match journal.begin(&entry).and_then(|_running| journal.finish(&job.jid, &result)) {
        Ok(()) => job.daemon.pass_on(&job.jid),
        Err(error) => tracing::warn!("the master's history will lack this run: {error}"),
    }
}
