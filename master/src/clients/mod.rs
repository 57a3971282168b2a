//! The local sockets, for `natron`, `natron-key` and `natron-run`.

mod connection;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use natron_bus::client::{ClientReply, ClientRequest, IssuedToken, Update};
use natron_jobs::{ClearResult, Order};
use natron_model::target::TargetError;
use natron_model::{Call, Jid, Return};
use natron_secrets::Sensitive;
use natron_store::{Standing, StoreError};
use tokio::net::UnixListener;
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use self::connection::Client;
use crate::access::{MasterFunction, Peer, Seats, Token, User, log_in};
use crate::large_results::Parts;
use crate::ledger::{Follower, cluster};
use crate::submission::submit;
use crate::{Master, runners};

pub async fn serve(listener: UnixListener, master: Arc<Master>) {
    let seats = Seats::default();
    loop {
        match listener.accept().await.and_then(|(stream, _)| Ok((Peer::of(&stream)?, stream))) {
            Ok((peer, stream)) => {
                let master = master.clone();
                let seat = seats.take(peer.source());
                if seat.is_some() || peer.is_masters_own() {
                    tokio::spawn(async move {
                        serve_one(Client::new(stream, peer, master.ledger.clone()), master).await;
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

async fn serve_one(client: Client, master: Arc<Master>) {
    let last = match answer(&client, &master).await {
        Ok(None) => return,
        Ok(Some(reply)) => reply,
        Err(error) if error.is::<TargetError>() => ClientReply::Invalid(error.to_string()),
        Err(error) => ClientReply::Failed(format!("{error:#}")),
    };
    if let Err(error) = client.send(&last).await {
        let _ = client.send(&ClientReply::Failed(error.to_string())).await;
    }
}

/// The request, and who makes it.
async fn identify(client: &Client, master: &Arc<Master>) -> anyhow::Result<(ClientRequest, User)> {
    let request = client.receive().await?;
    let claimed = match &request {
        ClientRequest::Login(credentials) => {
            let request = client.receive().await?;
            return Ok((request, log_in(master, client.peer.source(), credentials.clone()).await?));
        }
        ClientRequest::LoginWithToken(token) => {
            let request = client.receive().await?;
            // Or a token could be kept alive for ever.
            ensure!(!matches!(request, ClientRequest::MakeToken), "a new token takes a password");
            let user = Token(token.expose().clone()).user(master).await;
            return Ok((request, user.context("cannot use the token that -T saved in ~/.natron_token")?));
        }
        ClientRequest::Submit { order, .. } => Some(order.user.as_str()),
        ClientRequest::Runner { user, .. } => Some(user.as_str()),
        _ => None,
    };
    let user = block_in_place(|| client.peer.user(&master.config.access, claimed))?;
    Ok((request, user))
}

/// Returns the last reply, unless it has been sent.
async fn answer(client: &Client, master: &Arc<Master>) -> anyhow::Result<Option<ClientReply>> {
    let (request, user) = identify(client, master).await?;
    // What a client has given up on, and reported as failed, must not happen after all.
    if client.has_gone().await {
        return Ok(None);
    }
    // Real values can echo secret arguments, which only the job's own caller knows.
    let shows_secrets = user.is_unlimited() || matches!(request, ClientRequest::Submit { .. });
    let follower = match request {
        ClientRequest::Submit { order, follow } => {
            let submitted = tokio::select! {
                submitted = submit(master, &user, Order { parents: Vec::new(), ..*order }, None) => submitted?,
                () = client.gone() => return Ok(None),
            };
            let Some((jid, minions, follower)) = submitted else { return Ok(Some(ClientReply::NoMatch)) };
            client.send(&ClientReply::Started { jid, minions }).await?;
            if !follow {
                return Ok(None);
            }
            warn_of_remotes(client, master).await?;
            follower
        }
        ClientRequest::Follow(jid) => {
            if !user.is_unlimited() {
                let rights = user.rights(master).await?;
                block_in_place(|| rights.find_job(master, &jid))?.with_context(|| format!("there is no job {jid}"))?;
            }
            // Following starts before the history is read, so a result may come twice but is never missed.
            let own = jid.clone();
            let follower = master.ledger.ask(move |ledger, _| ledger.jobs.follow(&own)).await;
            let Ok(follower) = follower else { return Ok(None) };
            match send_history(client, master, jid).await {
                Err(error) if error.is::<StoreError>() && cluster::is_shared(&master.store) => return Ok(None),
                sent => sent?,
            }
            let Some(follower) = follower else { return Ok(Some(ClientReply::Done)) };
            follower
        }
        ClientRequest::Preview(target) => {
            return Ok(Some(ClientReply::Matched(user.select(master, &target, None).await?.matched)));
        }
        ClientRequest::Runner { call, .. } => return watch_runner(client, master, call, user).await.map(|()| None),
        ClientRequest::MakeToken => {
            let (token, record) = Token::issue(master, &user).await?;
            let issued = IssuedToken { token: Sensitive::new(token.0), expires: record.expires.try_into()? };
            return Ok(Some(ClientReply::Token(issued)));
        }
        _ if !user.is_masters_own() => return Err(user.refusal("use natron-key; try sudo").into()),
        request => return answer_about_keys(master, request).await.map(Some),
    };
    forward(client, follower, shows_secrets).await.map(|()| None)
}

async fn warn_of_remotes(client: &Client, master: &Master) -> anyhow::Result<()> {
    for warning in master.trees.warnings() {
        client.send(&ClientReply::Remark(warning)).await?;
    }
    Ok(())
}

/// Passes on what a runner says, until it returns or the client goes away.
async fn watch_runner(client: &Client, master: &Arc<Master>, call: Call, user: User) -> anyhow::Result<()> {
    // A runner that updates the remotes reports on them itself.
    if !call.function.ends_with(".update") {
        warn_of_remotes(client, master).await?;
    }
    let (terminal, mut printed) = mpsc::channel(16);
    let (progress, mut progressed) = mpsc::channel(1024);
    let parts = Parts::for_terminal(&master.store);
    let (caller, _waiting) = runners::Caller::new(master, user, Some(progress)).awaited(&parts);
    let mut running = runners::start(master, MasterFunction::Runner, call, caller, Some(terminal))?;
    loop {
        let reply = tokio::select! {
            biased;
            Some(line) = printed.recv() => ClientReply::Printed(line),
            Some(reply) = progressed.recv() => reply,
            result = &mut running => return send_return(client, result?, &parts).await,
            () = client.gone() => return Ok(()),
        };
        client.send(&reply).await?;
    }
}

async fn send_return(client: &Client, mut result: ClearResult, parts: &Parts) -> anyhow::Result<()> {
    if let Return::Data(data) = result.value.expose_mut() {
        block_in_place(|| parts.split(data));
    }
    if parts.count() == 0 {
        return Ok(client.send(&ClientReply::Returned(result)).await?);
    }
    client.send(&ClientReply::ReturnedInParts { result, marker: parts.prefix().to_owned() }).await?;
    for number in 0..parts.count() {
        let value = Sensitive::new(block_in_place(|| parts.load(number))?);
        client.send(&ClientReply::Part { marker: format!("{}{number}", parts.prefix()), value }).await?;
    }
    Ok(())
}

pub async fn answer_about_keys(master: &Master, request: ClientRequest) -> anyhow::Result<ClientReply> {
    Ok(ClientReply::Keys(match request {
        ClientRequest::ListKeys => master.ledger.read(|ledger| ledger.keys.entries()).await?,
        ClientRequest::ChangeKeys { action, keys } => {
            let change = master.ledger.ask(move |ledger, batch| ledger.change_keys(batch, action, keys));
            change.await.context("no key was changed")?
        }
        ClientRequest::PinKey { id, key } => {
            vec![master.ledger.ask(move |ledger, batch| ledger.pin_key(batch, id, key)).await??]
        }
        _ => bail!("the master is not running"),
    }))
}

async fn send_history(client: &Client, master: &Master, jid: Jid) -> anyhow::Result<()> {
    let standings = block_in_place(|| master.store.standings(&jid))?;
    if standings.is_empty() {
        bail!("there is no job {jid}");
    }
    let minions = standings.iter().map(|(minion, _)| minion.clone()).collect();
    client.send(&ClientReply::Started { jid: jid.clone(), minions }).await?;
    for (minion, standing) in standings {
        let update = match block_in_place(|| master.store.result(&jid, &minion))? {
            Some(result) => Update::Ended { minion, result: Box::new(result.into()) },
            None if standing == Standing::Running => Update::Running { minion, activity: None },
            None => continue,
        };
        client.send(&ClientReply::Update(update)).await?;
    }
    Ok(())
}

async fn forward(client: &Client, mut follower: Follower, shows_secrets: bool) -> anyhow::Result<()> {
    while let Some(mut reply) = follower.next().await {
        if !shows_secrets && let ClientReply::Update(Update::Ended { minion, result }) = &*reply {
            let result = Box::new(result.redacted.clone().into());
            reply = Arc::new(ClientReply::Update(Update::Ended { minion: minion.clone(), result }));
        }
        client.send_with_more(&reply, follower.has_more()).await?;
    }
    Ok(())
}
