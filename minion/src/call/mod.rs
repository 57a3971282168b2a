//! `natron-call`: one function, run in this process.

pub mod line;
mod recording;

use std::sync::Arc;

use natron_bus::minion::Starter;
use natron_config::MinionConfig;
use natron_domains::power::DeferredReboot;
use natron_jobs::ClearResult;
use natron_model::{Call, Jid, MinionId};
use natron_value::{Value, cut, map};
use nix::unistd::Uid;

use self::line::DirectLine;
use self::recording::Recording;
use crate::daemon::DaemonClient;
use crate::job::{Assignment, JobContext};
use crate::job_process::note_failed_reboot;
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

pub struct Called {
    pub id: MinionId,
    pub jid: Jid,
    pub result: ClearResult,
}

/// Fails only if the function could not be started.
pub fn call(config: MinionConfig, call: &Call, options: &CallOptions) -> anyhow::Result<Called> {
    if options.local && !config.common.local_problems.is_empty() {
        return Err(natron_model::Diagnostics(config.common.local_problems).into());
    }
    let profile = if options.local { Profile::collect_local(&config)? } else { Profile::collect(&config)? };
    let id = profile.id.clone();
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
    let assignment = Assignment { returners, starter, ..Assignment::new(jid.clone(), call.clone(), profile, settings) };
    let session = Session::new(JobContext::new(&assignment, master, daemon), "salt-call");
    DeferredReboot::allow(&session.host);
    let recording = Recording::begin(&session, call, line.as_deref());
    let result = session.run_unredacted(call);
    let reboots = DeferredReboot::take(&session.host);
    // The caller gets data as it is, so a redacted copy that nobody keeps need not be made.
    let is_only_shown = result.is_plain_data() && recording.is_none() && assignment.returners.is_empty() && !reboots;
    if is_only_shown && let Some(data) = result.value.expose().as_data().filter(|data| !cut::is_within(data)) {
        if !matches!(data, Value::Null | Value::Bool(_)) {
            session.job.remember_secrets();
        }
        return Ok(Called { id, jid, result });
    }
    let mut result = session.redact(call, result);
    recording.into_iter().for_each(|recording| recording.end(&result));
    // Without a daemon, nobody else would try again.
    if options.local && !assignment.returners.is_empty() {
        crate::returners::retry(&session);
    }
    crate::returners::Copies::keep(&session, &assignment, &result.redacted).deliver();
    if reboots && let Err(error) = DeferredReboot::carry_out(&session.host) {
        note_failed_reboot(&mut result, &error.to_string());
    }
    crate::shorten::for_terminal(&mut result);
    Ok(Called { id, jid, result: result.into_clear() })
}

fn user_name() -> String {
    let own = || natron_nss::name_or_number(Uid::current());
    std::env::var("SUDO_USER").map_or_else(|_| own(), |user| format!("sudo_{user}"))
}
