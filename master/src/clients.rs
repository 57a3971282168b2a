//! The local socket, for `natron`, `natron-key` and `natron-run`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use natron_bus::client::{ClientReply, ClientRequest, Update};
use natron_bus::local;
use natron_model::target::{Target, TargetError};
use natron_model::{Call, Ending, Jid, MinionId, Order, Secrets};
use natron_store::Standing;
use tokio::io::AsyncReadExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;

use crate::ledger::{Follower, Selection};
use crate::{Master, runners, targeting};

pub async fn serve(listener: UnixListener, master: Arc<Master>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve_one(stream, master.clone()))),
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        }
    }
}

async fn serve_one(mut stream: UnixStream, master: Arc<Master>) {
    let last = match answer(&mut stream, &master).await {
        Ok(None) => return,
        Ok(Some(reply)) => reply,
        Err(error) if error.is::<TargetError>() => ClientReply::Invalid(error.to_string()),
        Err(error) => ClientReply::Failed(format!("{error:#}")),
    };
    if let Err(error) = local::send(&mut stream, &last).await {
        let _ = local::send(&mut stream, &ClientReply::Failed(error.to_string())).await;
    }
}

/// Returns the last reply, unless it has been sent.
async fn answer(stream: &mut UnixStream, master: &Arc<Master>) -> anyhow::Result<Option<ClientReply>> {
    let follower = match local::receive(stream).await? {
        ClientRequest::Submit { order, follow } => {
            let Some((jid, minions, follower)) = submit(master, *order, None).await? else {
                return Ok(Some(ClientReply::NoMatch));
            };
            local::send(stream, &ClientReply::Started { jid, minions }).await?;
            if !follow {
                return Ok(None);
            }
            follower
        }
        ClientRequest::Follow(jid) => {
            // Following starts before the history is read, so an ending may come twice but is never missed.
            let own = jid.clone();
            let follower = master.ledger.ask(move |ledger, _| ledger.jobs.follow(&own)).await;
            let Ok(follower) = follower else { return Ok(None) };
            send_history(stream, master, jid).await?;
            let Some(follower) = follower else { return Ok(Some(ClientReply::Done)) };
            follower
        }
        ClientRequest::Preview(target) => {
            return Ok(Some(ClientReply::Matched(select(master, &target).await?.matched)));
        }
        ClientRequest::Runner { call, user } => return watch_runner(stream, master, call, user).await,
        request => return answer_about_keys(master, request).await.map(Some),
    };
    forward(stream, follower).await.map(|()| None)
}

/// Passes on what a runner says, until it returns or the client goes away.
async fn watch_runner(
    stream: &mut UnixStream,
    master: &Arc<Master>,
    call: Call,
    user: String,
) -> anyhow::Result<Option<ClientReply>> {
    let ((terminal, mut printed), (remarks, mut remarked)) = (mpsc::channel(16), mpsc::channel(1024));
    let mut running = runners::start(master, call, runners::Caller::new(master, user, Some(remarks)), terminal);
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

pub async fn select(master: &Arc<Master>, target: &Target) -> anyhow::Result<Selection> {
    targeting::resolve(master, &target.parse(&master.config.common.nodegroups)?).await
}

/// Starts a job, unless its target matches nothing. Its record hides `secrets`, which its minions may not know as such.
pub async fn submit(
    master: &Arc<Master>,
    order: Order,
    secrets: Option<Secrets>,
) -> anyhow::Result<Option<(Jid, Vec<MinionId>, Follower)>> {
    let mut selection = select(master, &order.target).await?;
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
    submitted.await.context("the job was not started, since it could not be recorded")
}

async fn send_history(stream: &mut UnixStream, master: &Master, jid: Jid) -> anyhow::Result<()> {
    let standings = tokio::task::block_in_place(|| master.store.standings(&jid))?;
    if standings.is_empty() {
        bail!("there is no job {jid}");
    }
    let minions = standings.iter().map(|(minion, _)| minion.clone()).collect();
    local::send(stream, &ClientReply::Started { jid: jid.clone(), minions }).await?;
    for (minion, standing) in standings {
        let update = match tokio::task::block_in_place(|| master.store.outcome(&jid, &minion))? {
            Some(outcome) => Update::Ended { minion, outcome: Box::new(outcome) },
            None if standing == Standing::Running => Update::Running { minion, activity: None },
            None => continue,
        };
        local::send(stream, &ClientReply::Update(update)).await?;
    }
    Ok(())
}

async fn forward(stream: &mut UnixStream, mut follower: Follower) -> anyhow::Result<()> {
    let mut buffered = tokio::io::BufWriter::new(stream);
    while let Some(reply) = follower.recv().await {
        local::send(&mut buffered, &reply).await?;
        if follower.is_empty() {
            tokio::io::AsyncWriteExt::flush(&mut buffered).await?;
        }
    }
    Ok(())
}
