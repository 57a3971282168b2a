//! The connection of a `natron-call` to its master, and of an agent to `natron-ssh`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use natron_bus::BusError;
use natron_bus::minion::{FromMaster, FromMinion, JobRequest, LocalJob, Reply};
use natron_config::{MasterAddress, MinionConfig};
use natron_jobs::JobResult;
use natron_model::Jid;
use natron_value::Map;
use tokio::runtime::Runtime;
use tokio::sync::{Notify, SetOnce};

use crate::master::Line;
use crate::profile::Profile;
use crate::uplink::{Credentials, MasterConnection, Uplink};

/// How long the master may take to store a result.
const STORING_TIME: Duration = Duration::from_secs(10);

/// A connection of this process's own, with the minion's key, so that it works while the daemon is stopped.
pub struct DirectLine {
    runtime: Runtime,
    uplink: Arc<Uplink>,
    jid: Jid,
    profile: Arc<Profile>,
    /// Why the connection ended, once it has.
    end: Arc<SetOnce<BusError>>,
    /// Notified when the master has taken a result.
    stored: Arc<Notify>,
    /// What a further connection takes. An agent can make none.
    way_back: Option<(Credentials, Vec<MasterAddress>)>,
    takes_run_records: bool,
}

pub struct Welcomed {
    pub connection: MasterConnection,
    settings: Map,
    takes_run_records: bool,
}

/// A thread of its own keeps the heartbeats going while the function runs.
pub fn runtime() -> std::io::Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_stack_size(8 << 20).enable_all().build()
}

impl DirectLine {
    pub fn open(config: &MinionConfig, profile: &Arc<Profile>, jid: Jid) -> anyhow::Result<(DirectLine, Map)> {
        let credentials = Credentials::load(config, profile)?;
        let runtime = runtime()?;
        let mut opened = Err(anyhow!("no master is configured"));
        for master in &config.masters {
            let attempt = runtime.block_on(connect(&credentials, master, profile));
            opened =
                attempt.with_context(|| format!("no connection to the master {master} (--local works without one)"));
            if opened.is_ok() {
                break;
            }
        }
        let (line, settings) = DirectLine::over(runtime, opened?, profile, jid);
        Ok((DirectLine { way_back: Some((credentials, config.masters.clone())), ..line }, settings))
    }

    /// Takes over a connection that `runtime` has made. Also gives the master's settings.
    pub fn over(runtime: Runtime, welcomed: Welcomed, profile: &Arc<Profile>, jid: Jid) -> (DirectLine, Map) {
        let Welcomed { mut connection, settings, takes_run_records } = welcomed;
        let line = DirectLine {
            runtime,
            uplink: Arc::default(),
            jid,
            profile: profile.clone(),
            end: Arc::default(),
            stored: Arc::default(),
            way_back: None,
            takes_run_records,
        };
        line.uplink.set(Some(connection.sender()));
        let uplink = line.uplink.clone();
        let end = line.end.clone();
        let stored = line.stored.clone();
        line.runtime.spawn(async move {
            loop {
                match connection.receive().await {
                    Ok(FromMaster::Reply { serial, reply }) => uplink.deliver(serial, *reply),
                    Ok(FromMaster::Stored(_)) => stored.notify_one(),
                    Ok(_) => {}
                    Err(error) => return end.set(error),
                }
            }
        });
        (line, settings)
    }

    /// Enters the call into the master's history. Says whether that has worked.
    pub fn record(&self, local_job: LocalJob, result: JobResult) -> bool {
        let message = FromMinion::RanLocalJob { jid: self.jid.clone(), local_job, result };
        self.takes_run_records && self.hand_in(&message, STORING_TIME)
    }

    /// Sends a result, and says whether the master has taken it in time.
    pub fn hand_in(&self, message: &FromMinion, patience: Duration) -> bool {
        if self.uplink.send(message).is_err() {
            return false;
        }
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.stored.notified() => true,
                _ = self.end.wait() => false,
                () = tokio::time::sleep(patience) => false,
            }
        })
    }

    /// For a message that has no answer.
    pub fn tell(&self, message: &FromMinion) {
        if let Err(error) = self.uplink.send(message) {
            tracing::error!("cannot send to the master: {error}");
        }
    }

    fn report_grains(&self) -> anyhow::Result<()> {
        Ok(self.uplink.send(&FromMinion::Report(self.profile.reloaded(true)?.report()))?)
    }
}

async fn connect(credentials: &Credentials, master: &MasterAddress, profile: &Profile) -> anyhow::Result<Welcomed> {
    let on_pending =
        || bail!("this minion's key is not accepted yet; run `natron-key -a {}` on the master", profile.id);
    introduce(credentials.enrol(master, natron_bus::HANDSHAKE_TIME, on_pending).await?, profile).await
}

pub async fn introduce(mut connection: MasterConnection, profile: &Profile) -> anyhow::Result<Welcomed> {
    connection.sender().send(&FromMinion::Introduce { report: profile.report(), daemon: None })?;
    match connection.receive().await? {
        FromMaster::Welcome { settings, heartbeat, takes_run_records } => {
            connection.set_timing(natron_bus::Timing::with_heartbeat(heartbeat));
            Ok(Welcomed { connection, settings, takes_run_records })
        }
        _ => bail!("the master sent no welcome"),
    }
}

impl Line for DirectLine {
    fn connects_anew(&self, within: Duration) -> bool {
        let Some((credentials, masters)) = &self.way_back else { return false };
        self.runtime.block_on(credentials.connect_anew(masters, within))
    }

    fn is_ssh_session(&self) -> bool {
        self.way_back.is_none()
    }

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
