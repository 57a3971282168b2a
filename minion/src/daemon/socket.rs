//! The daemon's local socket, for its job processes and for `natron-call`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use natron_bus::ask::Ask;
use natron_bus::minion::{FromMinion, JobRequest, Reply};
use natron_bus::{BusError, local};
use natron_jobs::FullResult;
use natron_model::{Diagnostics, Jid};
use serde::{Deserialize, Serialize};
use tokio::net::{UnixListener, UnixStream};

use super::Daemon;
use super::beacons::BeaconRequest;
use super::schedule::ScheduleRequest;

/// After an upgrade a job of the old release talks to the new daemon, so these only ever grow.
#[derive(Serialize, Deserialize)]
pub enum ToDaemon {
    Ask {
        jid: Jid,
        request: Box<JobRequest>,
    },
    Progress {
        jid: Jid,
        activity: String,
    },
    GrainsChanged {
        detect_again: bool,
    },
    Finished {
        jid: Jid,
        #[serde(rename = "outcome")]
        result: FullResult,
    },
    PillarChanged,
    /// Only jobs of earlier releases send this.
    ListSchedule,
    AskOnce {
        jid: Jid,
        request: Box<JobRequest>,
    },
    /// The baseline or the hold has changed. It is answered when the master knows, or cannot be told.
    ConditionChanged,
    /// A run with `confirm_within` is about to begin.
    AwaitsConfirmation,
    ConnectAnew(Duration),
    Rebooting(Jid),
    /// The journal has the result of a `natron-call`.
    PassOn(Jid),
    Schedule(ScheduleRequest),
    Beacons(BeaconRequest),
}

/// Every message is answered. Only `Ask`, `AskOnce`, `ConnectAnew`, those about the schedule or beacons, and failures carry anything.
pub type FromDaemon = Option<Reply>;

pub fn path(data_dir: &Path) -> PathBuf {
    data_dir.join("minion.sock")
}

/// Asks the master for a job that can do without the answer, and so waits neither for it nor for the daemon to return.
pub fn ask_once<A: Ask>(data_dir: &Path, jid: Jid, question: A) -> Option<A::Answer> {
    let mut stream = local::connect(&path(data_dir)).ok()?;
    local::write(&mut stream, &ToDaemon::AskOnce { jid, request: Box::new(question.into_request()) }).ok()?;
    let reply = local::read::<FromDaemon>(&mut stream).ok()??;
    reply.read().ok()
}

pub async fn serve(listener: UnixListener, daemon: &Arc<Daemon>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve_one(stream, daemon.clone()))),
            Err(error) => {
                tracing::warn!("cannot accept a local connection: {error}");
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        }
    }
}

async fn serve_one(mut stream: UnixStream, daemon: Arc<Daemon>) -> Result<(), BusError> {
    loop {
        let mut answer: FromDaemon = None;
        match local::receive(&mut stream).await? {
            ToDaemon::Ask { jid, request } => answer = Some(daemon.uplink.ask(jid, request).await),
            ToDaemon::AskOnce { jid, request } => answer = daemon.uplink.ask_once(jid, request).await,
            ToDaemon::Progress { jid, activity } => daemon.send(&FromMinion::Progress { jid, activity }),
            ToDaemon::GrainsChanged { detect_again } => {
                answer = daemon.reload_grains(detect_again).err().map(Reply::failed)
            }
            ToDaemon::PillarChanged => {
                let problems = daemon.refresh_schedule().await.map_or_else(|errors| errors, Diagnostics);
                answer = (!problems.0.is_empty()).then_some(Reply::Failed(problems));
            }
            ToDaemon::ListSchedule => answer = Some(Reply::Data(daemon.survey_schedule().all().into())),
            ToDaemon::Schedule(request) => {
                answer = Some(daemon.serve_schedule(request).map_or_else(Reply::Failed, Reply::Data))
            }
            ToDaemon::Beacons(request) => {
                answer = Some(Box::pin(daemon.serve_beacons(request)).await.map_or_else(Reply::Failed, Reply::Data))
            }
            ToDaemon::Finished { jid, result } => daemon.finish(&jid, result),
            ToDaemon::ConditionChanged => {
                daemon.drift.note_new_baseline();
                daemon.report_condition().await;
            }
            ToDaemon::AwaitsConfirmation => daemon.unconfirmed.notify_one(),
            ToDaemon::ConnectAnew(within) => answer = Some(Reply::Data(daemon.connects_anew(within).await.into())),
            ToDaemon::Rebooting(jid) => daemon.announce_reboot(jid),
            ToDaemon::PassOn(jid) => daemon.jobs.adopt(jid),
        }
        local::send(&mut stream, &answer).await?;
    }
}
