//! The local sockets, for `natron`, `natron-key` and `natron-run`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use natron_bus::client::{ClientReply, ClientRequest, Update};
use natron_bus::local;
use natron_model::target::{Target, TargetError};
use natron_model::{Call, Ending, Jid, MinionId, Order, Outcome, Secrets};
use natron_store::{Standing, StoreError};
use tokio::io::AsyncReadExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use crate::access::{MasterFunction, Peer, Seats, User, log_in};
use crate::ledger::{Follower, Selection};
use crate::{Master, metrics, runners, targeting};

/// The bounds on a request from another user than the master's own.
const LARGEST_REQUEST: u32 = 1 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(30);

const STORE_PATIENCE: Duration = Duration::from_secs(300);

pub async fn serve(listener: UnixListener, master: Arc<Master>) {
    let seats = Seats::default();
    loop {
        match listener.accept().await.and_then(|(stream, _)| Ok((Peer::of(&stream)?, stream))) {
            Ok((peer, stream)) => {
                let (master, seat) = (master.clone(), seats.take(peer.source()));
                if seat.is_some() || peer.is_masters_own() {
                    tokio::spawn(async move {
                        serve_one(stream, peer, master).await;
                        drop(seat);
                    });
                }
            }
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        }
    }
}

async fn serve_one(mut stream: UnixStream, peer: Peer, master: Arc<Master>) {
    let last = match answer(&mut stream, peer, &master).await {
        Ok(None) => return,
        Ok(Some(reply)) => reply,
        Err(error) if error.is::<TargetError>() => ClientReply::Invalid(error.to_string()),
        Err(error) => ClientReply::Failed(format!("{error:#}")),
    };
    if let Err(error) = local::send(&mut stream, &last).await {
        let _ = local::send(&mut stream, &ClientReply::Failed(error.to_string())).await;
    }
}

async fn receive(stream: &mut UnixStream, peer: Peer) -> anyhow::Result<ClientRequest> {
    if peer.is_masters_own() {
        return Ok(local::receive(stream).await?);
    }
    let bounded = async {
        let size = stream.read_u32().await?;
        ensure!(size <= LARGEST_REQUEST, "the request is larger than the limit of {LARGEST_REQUEST} bytes");
        let mut body = Vec::new();
        stream.take(size.into()).read_to_end(&mut body).await?;
        Ok(natron_bus::decode(&body)?)
    };
    tokio::time::timeout(REQUEST_TIME, bounded).await.context("the request did not arrive in time")?
}

/// The request, and who makes it.
async fn identify(stream: &mut UnixStream, peer: Peer, master: &Arc<Master>) -> anyhow::Result<(ClientRequest, User)> {
    let request = receive(stream, peer).await?;
    let claimed = match &request {
        ClientRequest::Login(credentials) => {
            let request = receive(stream, peer).await?;
            return Ok((request, log_in(master, peer.source(), credentials.clone()).await?));
        }
        ClientRequest::Submit { order, .. } => Some(order.user.as_str()),
        ClientRequest::Runner { user, .. } => Some(user.as_str()),
        _ => None,
    };
    let user = block_in_place(|| peer.user(&master.config.access, claimed))?;
    Ok((request, user))
}

/// Returns the last reply, unless it has been sent.
async fn answer(stream: &mut UnixStream, peer: Peer, master: &Arc<Master>) -> anyhow::Result<Option<ClientReply>> {
    let (request, user) = identify(stream, peer, master).await?;
    // Real values can echo secret arguments, which only the job's own caller knows.
    let shows_secrets = user.is_unlimited() || matches!(request, ClientRequest::Submit { .. });
    let follower = match request {
        ClientRequest::Submit { order, follow } => {
            let Some((jid, minions, follower)) = submit(master, &user, *order, None).await? else {
                return Ok(Some(ClientReply::NoMatch));
            };
            local::send(stream, &ClientReply::Started { jid, minions }).await?;
            if !follow {
                return Ok(None);
            }
            warn_of_remotes(stream, master).await?;
            follower
        }
        ClientRequest::Follow(jid) => {
            if !user.is_unlimited() {
                let rights = user.rights(master).await?;
                block_in_place(|| rights.find_job(master, &jid))?.with_context(|| format!("there is no job {jid}"))?;
            }
            // Following starts before the history is read, so an ending may come twice but is never missed.
            let own = jid.clone();
            let follower = master.ledger.ask(move |ledger, _| ledger.jobs.follow(&own)).await;
            let Ok(follower) = follower else { return Ok(None) };
            match send_history(stream, master, jid).await {
                Err(error) if error.is::<StoreError>() && master.store.cluster().is_some() => return Ok(None),
                sent => sent?,
            }
            let Some(follower) = follower else { return Ok(Some(ClientReply::Done)) };
            follower
        }
        ClientRequest::Preview(target) => {
            return Ok(Some(ClientReply::Matched(user.select(master, &target, None).await?.matched)));
        }
        ClientRequest::Runner { call, .. } => return watch_runner(stream, master, call, user).await,
        _ if !user.is_masters_own() => return Err(user.refusal("use natron-key; try sudo").into()),
        request => return answer_about_keys(master, request).await.map(Some),
    };
    forward(stream, follower, shows_secrets).await.map(|()| None)
}

async fn warn_of_remotes(stream: &mut UnixStream, master: &Master) -> anyhow::Result<()> {
    for warning in master.trees.warnings() {
        local::send(stream, &ClientReply::Remark(warning)).await?;
    }
    Ok(())
}

/// Passes on what a runner says, until it returns or the client goes away.
async fn watch_runner(
    stream: &mut UnixStream,
    master: &Arc<Master>,
    call: Call,
    user: User,
) -> anyhow::Result<Option<ClientReply>> {
    // An update tells of its own outcome.
    if !call.function.ends_with(".update") {
        warn_of_remotes(stream, master).await?;
    }
    let ((terminal, mut printed), (remarks, mut remarked)) = (mpsc::channel(16), mpsc::channel(1024));
    let caller = runners::Caller::new(master, user, Some(remarks));
    let mut running = runners::start(master, MasterFunction::Runner, call, caller, Some(terminal))?;
    loop {
        let reply = tokio::select! {
            biased;
            Some(line) = printed.recv() => ClientReply::Printed(line),
            Some(line) = remarked.recv() => ClientReply::Remark(line),
            outcome = &mut running => return Ok(Some(ClientReply::Returned(outcome?))),
            _ = stream.read_u8() => return Ok(None),
        };
        local::send(stream, &reply).await?;
    }
}

pub async fn answer_about_keys(master: &Master, request: ClientRequest) -> anyhow::Result<ClientReply> {
    Ok(ClientReply::Keys(match request {
        ClientRequest::ListKeys => master.ledger.read(|ledger| ledger.keys.entries()).await?,
        ClientRequest::ChangeKeys { action, keys } => {
            let change = master.ledger.ask(move |ledger, batch| ledger.change_keys(batch, action, keys));
            change.await.context("no key was changed")?
        }
        _ => bail!("the master is not running"),
    }))
}

/// For anybody but the master itself, use [`User::select`].
pub async fn select(master: &Arc<Master>, target: &Target) -> anyhow::Result<Selection> {
    targeting::resolve(master, &target.parse(&master.config.common.nodegroups)?).await
}

/// Starts a job in the name of `user` if they may, unless its target matches nothing.
/// Its record hides `secrets`, which its minions may not know as such.
pub async fn submit(
    master: &Arc<Master>,
    user: &User,
    mut order: Order,
    secrets: Option<Secrets>,
) -> anyhow::Result<Option<(Jid, Vec<MinionId>, Follower)>> {
    order.user = user.name().to_owned();
    let mut selection = user.authorise_job(master, &order).await?;
    let submitted = master.ledger.ask(move |ledger, batch| {
        if let Some(count) = order.rollout.subset {
            selection.matched.retain(|minion| ledger.fleet.is_connected(minion));
            fastrand::shuffle(&mut selection.matched);
            selection.matched.truncate(count);
        }
        let is_undecided = selection.excluded.iter().any(|(_, outcome)| outcome.ending == Ending::Skipped);
        let has_minions = !selection.matched.is_empty() || is_undecided;
        has_minions.then(|| ledger.jobs.submit(batch, &ledger.fleet, order, selection, secrets))
    });
    let started = submitted.await.map_err(|error| match error.downcast_ref() {
        Some(StoreError { is_uncertain: true, .. }) => {
            error.context("the job may or may not have been started; `natron-run jobs.list_jobs` will tell")
        }
        _ => error.context("the job was not started, since it could not be recorded"),
    })?;
    Ok(started.inspect(|_| metrics::JOBS.add()))
}

/// Waits for a job's end, and gives each minion's outcome, by id. `on_ending` is also told how many have ended.
pub async fn gather(
    master: &Master,
    jid: &Jid,
    minions: Vec<MinionId>,
    mut follower: Follower,
    on_ending: impl Fn(&MinionId, Ending, usize),
) -> anyhow::Result<Vec<(MinionId, Outcome)>> {
    let mut outcomes = BTreeMap::new();
    loop {
        match follower.recv().await.as_deref() {
            Some(ClientReply::Update(Update::Ended { minion, outcome })) => {
                outcomes.insert(minion.clone(), (**outcome).clone());
                on_ending(minion, outcome.ending, outcomes.len());
            }
            Some(ClientReply::Done) => break,
            Some(_) => {}
            // A failed commit has made the ledger start over.
            None => match follow_again(master, jid).await? {
                Some(again) => follower = again,
                None => break,
            },
        }
    }
    for minion in minions {
        if let std::collections::btree_map::Entry::Vacant(entry) = outcomes.entry(minion) {
            let stored = block_in_place(|| master.store.outcome(jid, entry.key()))?;
            entry.insert(stored.unwrap_or_else(|| Outcome::failed("The master lost this minion's result.")));
        }
    }
    Ok(outcomes.into_iter().collect())
}

/// Rides out a store that is away for a while.
async fn follow_again(master: &Master, jid: &Jid) -> anyhow::Result<Option<Follower>> {
    let since = std::time::Instant::now();
    loop {
        let own = jid.clone();
        match master.ledger.ask(move |ledger, _| ledger.jobs.follow(&own)).await {
            Err(_) if since.elapsed() < STORE_PATIENCE => tokio::time::sleep(Duration::from_millis(250)).await,
            followed => return followed,
        }
    }
}

async fn send_history(stream: &mut UnixStream, master: &Master, jid: Jid) -> anyhow::Result<()> {
    let standings = block_in_place(|| master.store.standings(&jid))?;
    if standings.is_empty() {
        bail!("there is no job {jid}");
    }
    let minions = standings.iter().map(|(minion, _)| minion.clone()).collect();
    local::send(stream, &ClientReply::Started { jid: jid.clone(), minions }).await?;
    for (minion, standing) in standings {
        let update = match block_in_place(|| master.store.outcome(&jid, &minion))? {
            Some(outcome) => Update::Ended { minion, outcome: Box::new(outcome) },
            None if standing == Standing::Running => Update::Running { minion, activity: None },
            None => continue,
        };
        local::send(stream, &ClientReply::Update(update)).await?;
    }
    Ok(())
}

async fn forward(stream: &mut UnixStream, mut follower: Follower, shows_secrets: bool) -> anyhow::Result<()> {
    let mut buffered = tokio::io::BufWriter::new(stream);
    while let Some(mut reply) = follower.recv().await {
        if !shows_secrets && let ClientReply::Update(Update::Ended { outcome, .. }) = Arc::make_mut(&mut reply) {
            outcome.revealed = None;
        }
        local::send(&mut buffered, &reply).await?;
        if follower.is_empty() {
            tokio::io::AsyncWriteExt::flush(&mut buffered).await?;
        }
    }
    Ok(())
}
