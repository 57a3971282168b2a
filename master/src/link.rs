//! One minion's connection, from its handshake to its end.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use natron_bus::minion::{Admission, FromMaster, FromMinion, MinionReport};
use natron_bus::{Acceptor, BusError, HANDSHAKE_TIME, PublicKey};
use natron_domains::grains::LARGEST_REPORT;
use natron_model::{Jid, MinionId};
use natron_value::Map;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::autosign::{self, KeyVerdict};
use crate::ledger::{Batch, Enrolment, HeldReport, JobNews, Ledger, Link};
use crate::listener::Place;
use crate::requests::Requests;
use crate::{Master, approval, render};

pub type MinionConnection = natron_bus::Connection<FromMinion, FromMaster>;

pub const LONGEST_ACTIVITY: usize = 200;

pub async fn serve(stream: TcpStream, address: SocketAddr, place: Place, acceptor: Acceptor, master: Arc<Master>) {
    // Boxed, so that an established connection does not keep the handshake's memory.
    let (mut connection, minion) = match Box::pin(admit(stream, place, &acceptor, &master)).await {
        Ok(admitted) => admitted,
        Err(error) if matches!(error.downcast_ref(), Some(BusError::Version { .. })) => {
            return tracing::warn!("{address}: {error}");
        }
        Err(error) => return tracing::debug!("{address}: {error}"),
    };
    let link = Link { minion, key: connection.peer_key(), sender: connection.sender() };
    tracing::info!("{} connected from {address}", link.minion);
    let Err(error) = converse(&mut connection, &link, &master).await;
    match error.downcast_ref() {
        Some(BusError::Closed | BusError::Dropped | BusError::Io(_)) => tracing::info!("{} left: {error}", link.minion),
        _ => tracing::warn!("{} was disconnected: {error}", link.minion),
    }
    master.ledger.tell(move |ledger, batch| ledger.detach(batch, &link)).await;
}

/// Returns once the peer's key is accepted. Until then the peer can do nothing but say its id.
async fn admit(
    stream: TcpStream,
    mut place: Place,
    acceptor: &Acceptor,
    master: &Master,
) -> anyhow::Result<(MinionConnection, MinionId)> {
    let enrol = async {
        let mut connection = MinionConnection::accept(stream, acceptor).await?;
        let FromMinion::Enrol { id, autosign_grains } = connection.receive().await? else {
            bail!("the peer did not enrol")
        };
        let minion = id.clone();
        let key = connection.peer_key();
        let verdict = judge_key(master, &id, key, autosign_grains).await?;
        let enrolment = master.ledger.ask(move |ledger, batch| ledger.enrol(batch, minion, key, verdict)).await;
        let deferred = |_| Enrolment::Decided(Admission::Deferred("the master cannot write its records".to_owned()));
        Ok((connection, id, enrolment.unwrap_or_else(deferred)))
    };
    let (mut connection, id, enrolment) = tokio::select! {
        enrolled = timeout(HANDSHAKE_TIME, enrol) => enrolled.map_err(|_| BusError::SlowHandshake)??,
        () = place.evicted() => bail!("the handshake made way for newer ones"),
    };
    let admission = match enrolment {
        Enrolment::Decided(admission) => admission,
        Enrolment::Pending(decision) => {
            // The limit on pending keys bounds these connections.
            drop(place);
            connection.sender().send(&FromMaster::Admission(Admission::Pending))?;
            tokio::select! {
                decision = decision => decision?,
                received = connection.receive() => {
                    received?;
                    bail!("{id} spoke before it was accepted")
                }
            }
        }
    };
    connection.sender().send(&FromMaster::Admission(admission.clone()))?;
    if admission != Admission::Accepted {
        // Gives the refusal time to go out.
        let _ = timeout(Duration::from_secs(1), connection.receive()).await;
        bail!("{id} was not admitted: {admission:?}");
    }
    connection.trust();
    Ok((connection, id))
}

/// A minion that is accepted already does not make the master read any list.
async fn judge_key(master: &Master, id: &MinionId, key: PublicKey, grains: Map) -> anyhow::Result<KeyVerdict> {
    let config = master.config.enrolment.clone();
    if [&config.autoreject_file, &config.autosign_file, &config.autosign_grains_dir].iter().all(|it| it.is_none()) {
        return Ok(autosign::verdict(&config, id, &grains));
    }
    let minion = id.clone();
    if master.ledger.read(move |ledger| ledger.keys.is_accepted(&minion, key)).await? {
        return Ok(KeyVerdict::Undecided);
    }
    let id = id.clone();
    Ok(tokio::task::spawn_blocking(move || autosign::verdict(&config, &id, &grains)).await?)
}

async fn converse(
    connection: &mut MinionConnection,
    link: &Link,
    master: &Arc<Master>,
) -> anyhow::Result<std::convert::Infallible> {
    let minion = link.minion.clone();
    let _seat = master.ledger.ask(move |ledger, _| ledger.fleet.seat(minion)).await??;
    let introduction = timeout(HANDSHAKE_TIME, connection.receive()).await.map_err(|_| BusError::SlowHandshake)??;
    let FromMinion::Introduce { report, daemon } = introduction else { bail!("it did not introduce itself") };
    let report = vouch_for(report, &link.minion)?;
    let mut requests = Requests::new(master.clone(), link.clone(), report.clone());
    let own = link.clone();
    let heartbeat = master.config.heartbeat_interval;
    connection.set_timing(natron_bus::Timing::with_heartbeat(heartbeat));
    link.sender.send(&FromMaster::Welcome {
        settings: render::shared_settings(&master.config),
        heartbeat,
        takes_run_records: true,
    })?;
    // Waits, so that a key that was just withdrawn gets nothing.
    master.ledger.ask(move |ledger, batch| ledger.attach(batch, &own, report, daemon)).await?;

    loop {
        match connection.receive().await? {
            FromMinion::Ask { serial, jid, request } => requests.answer(serial, jid, *request),
            FromMinion::Report(report) => {
                let report = vouch_for(report, &link.minion)?;
                requests.report = report.clone();
                // Otherwise the next pillar does it, but the minion could go back to its old grains before that.
                if let Err(error) = approval::approved_grains(master, &link.minion, &report.grains()).await {
                    tracing::warn!("{}: cannot note which of its grains were ordered: {error:#}", link.minion);
                }
                as_daemon(master, link, |ledger, batch, link| ledger.fleet.update(batch, &link.minion, report)).await;
            }
            FromMinion::Claim(jid) => hear(master, link, jid, JobNews::Claim).await,
            FromMinion::Rebooting(jid) => hear(master, link, jid, JobNews::Rebooting).await,
            FromMinion::Unknown(jid) => hear(master, link, jid, JobNews::Unknown).await,
            FromMinion::Progress { jid, activity } => {
                hear(master, link, jid, JobNews::Progress(activity.chars().take(LONGEST_ACTIVITY).collect())).await;
            }
            FromMinion::Finished { jid, result } => {
                requests.withdraw_grain_orders(&jid).await;
                let result = requests.finish(&jid, result);
                hear(master, link, jid, JobNews::Finished(result.into())).await;
            }
            FromMinion::RanLocalJob { jid, local_job, result } => {
                requests.withdraw_grain_orders(&jid).await;
                let result = requests.finish(&jid, result.into()).redacted;
                let size = natron_bus::encode(&(&local_job, &result))?.len();
                // It may come from `natron-call` too. After a failed commit the minion repeats it.
                let link = link.clone();
                let take = move |ledger: &mut Ledger, batch: &mut Batch| {
                    ledger.take_local_job(batch, &link, jid, local_job, result, size);
                };
                let _ = master.ledger.ask(take).await;
            }
            FromMinion::Started => as_daemon(master, link, |ledger, batch, link| ledger.take_start(batch, link)).await,
            FromMinion::Enrol { .. } | FromMinion::Introduce { .. } => bail!("it introduced itself twice"),
        }
    }
}

pub async fn hear(master: &Master, link: &Link, jid: Jid, news: JobNews) {
    as_daemon(master, link, |ledger, batch, link| ledger.hear(batch, &link.minion, jid, news)).await;
}

/// Makes a change that only the minion's current daemon connection may ask for. Waiting for the commit keeps one
/// minion from filling the ledger's queue with its messages.
async fn as_daemon(master: &Master, link: &Link, change: impl FnOnce(&mut Ledger, &mut Batch, &Link) + Send + 'static) {
    let link = link.clone();
    let checked = move |ledger: &mut Ledger, batch: &mut Batch| {
        if ledger.fleet.is_daemon(&link) {
            change(ledger, batch, &link);
        }
    };
    // After a failed commit the minion hears nothing, and repeats itself.
    let _ = master.ledger.ask(checked).await;
}

/// Puts the authenticated id in place of whatever the minion claims, since pillar trees pick secrets by it.
pub fn vouch_for(mut report: MinionReport, minion: &MinionId) -> anyhow::Result<HeldReport> {
    if natron_bus::encode(&report)?.len() > LARGEST_REPORT {
        bail!("its grains and config are larger than the limit of {} MiB", LARGEST_REPORT >> 20);
    }
    report.grains.insert("id", minion);
    report.opts.insert("id", minion);
    Ok(HeldReport::new(&report))
}
