//! `natron-call`: one function, run in this process.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use natron_bus::BusError;
use natron_bus::minion::{FromMaster, FromMinion, JobRequest, Reply};
use natron_config::{MasterAddress, MinionConfig};
use natron_jobs::ClearResult;
use natron_model::{Call, Jid};
use natron_value::{Map, map};
use tokio::runtime::Runtime;

use crate::daemon::DaemonClient;
use crate::job::{Assignment, JobContext};
use crate::master::{Line, LocalMaster, Master, RemoteMaster};
use crate::profile::Profile;
use crate::session::Session;
use crate::uplink::{Credentials, MasterConnection, Uplink};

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
    let (master, settings): (Arc<dyn Master>, _) = if options.local {
        (Arc::new(LocalMaster::new(config, &call.function)), map! { "file_client" => "local" })
    } else {
        let (line, settings) = DirectLine::open(&config, &profile, jid.clone())?;
        (Arc::new(RemoteMaster::new(Arc::new(line), &profile.data_dir)), settings)
    };
    let daemon = DaemonClient::for_outsider(&profile.data_dir);
    let assignment = Assignment { returners, ..Assignment::new(jid, call.clone(), profile, settings) };
    let session = Session::new(JobContext::new(&assignment, master, daemon), "salt-call");
    let mut result = session.run(call);
    crate::returners::deliver(&session, &assignment, &result.redacted);
    crate::shorten::for_terminal(&mut result);
    Ok(result.into_clear())
}

/// A connection of this process's own, with the minion's key, so that it works while the daemon is stopped.
struct DirectLine {
    runtime: Runtime,
    uplink: Arc<Uplink>,
    jid: Jid,
    profile: Arc<Profile>,
    /// Why the connection ended, once it has.
    end: Arc<tokio::sync::SetOnce<BusError>>,
}

impl DirectLine {
    fn open(config: &MinionConfig, profile: &Arc<Profile>, jid: Jid) -> anyhow::Result<(DirectLine, Map)> {
        let credentials = Credentials::load(config, profile)?;
        // A thread of its own keeps the heartbeats going while the function runs.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_stack_size(8 << 20)
            .enable_all()
            .build()?;
        let mut opened = Err(anyhow!("no master is configured"));
        for master in &config.masters {
            let attempt = runtime.block_on(introduce(&credentials, master, profile));
            opened =
                attempt.with_context(|| format!("no connection to the master {master} (--local works without one)"));
            if opened.is_ok() {
                break;
            }
        }
        let (mut connection, settings) = opened?;
        let line = DirectLine { runtime, uplink: Arc::default(), jid, profile: profile.clone(), end: Arc::default() };
        line.uplink.set(Some(connection.sender()));
        let uplink = line.uplink.clone();
        let end = line.end.clone();
        line.runtime.spawn(async move {
            loop {
                match connection.receive().await {
                    Ok(FromMaster::Reply { serial, reply }) => uplink.deliver(serial, *reply),
                    Ok(_) => {}
                    Err(error) => return end.set(error),
                }
            }
        });
        Ok((line, settings))
    }

    fn report_grains(&self) -> anyhow::Result<()> {
        Ok(self.uplink.send(&FromMinion::Report(self.profile.reloaded(true)?.report()))?)
    }
}

async fn introduce(
    credentials: &Credentials,
    master: &MasterAddress,
    profile: &Profile,
) -> anyhow::Result<(MasterConnection, Map)> {
    let on_pending =
        || bail!("this minion's key is not accepted yet; run `natron-key -a {}` on the master", profile.id);
    let mut connection = credentials.enrol(master, natron_bus::HANDSHAKE_TIME, on_pending).await?;
    connection.sender().send(&FromMinion::Introduce { report: profile.report(), daemon: None })?;
    match connection.receive().await? {
        FromMaster::Welcome { settings, heartbeat, .. } => {
            connection.set_timing(natron_bus::Timing::with_heartbeat(heartbeat));
            Ok((connection, settings))
        }
        _ => bail!("the master sent no welcome"),
    }
}

impl Line for DirectLine {
    fn carry(&self, request: JobRequest) -> Reply {
        // The master knows this connection's grains from its start, and the run may have changed them since.
        if matches!(request, JobRequest::ForgetPillar)
            && let Err(error) = self.report_grains()
        {
            return Reply::failed(error);
        }
        self.runtime.block_on(async {
            tokio::select! {
                reply = self.uplink.ask(self.jid.clone(), Box::new(request)) => reply,
                error = self.end.wait() => Reply::failed(format!("the connection to the master was lost: {error}")),
            }
        })
    }
}
