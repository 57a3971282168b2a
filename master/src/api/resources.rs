//! The routes that run commands. As in Salt, most are short forms of one command, and need the same rights.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use natron_config::API_CLIENTS;
use natron_value::{Map, Value, map};

use super::body::Body;
use super::clients::Returns;
use super::identity::{Session, Signed};
use super::reply::{Answer, Reply};
use super::{Api, ApiState};
use crate::access::User;
use crate::large_results::Parts;

pub async fn welcome() -> Reply {
    Reply::data(map! { "return" => "Welcome", "clients" => API_CLIENTS.to_vec() })
}

pub async fn commands(State(api): ApiState, Session { user, .. }: Session, body: Body) -> Answer {
    run(&api, body.parse()?.into_iter().map(|fields| (user.clone(), fields)).collect()).await
}

pub async fn signed_commands(State(api): ApiState, Signed(commands): Signed) -> Answer {
    run(&api, commands).await
}

async fn run(api: &Api, signed: Vec<(User, Map)>) -> Answer {
    Ok(Returns::of(api, signed).await?.into_reply())
}

pub async fn minions(State(api): ApiState, Session { user, .. }: Session, id: Option<Path<String>>) -> Answer {
    let target = id.as_ref().map_or("*", |id| id.as_str());
    run(&api, vec![(user, map! { "client" => "local", "tgt" => target, "fun" => "grains.items" })]).await
}

pub async fn start_jobs(State(api): ApiState, Session { user, .. }: Session, body: Body) -> Answer {
    let mut commands = body.parse()?;
    commands.iter_mut().for_each(|command| drop(command.insert("client", "local_async")));
    let returns = Returns::of(&api, commands.into_iter().map(|command| (user.clone(), command))).await?;
    let jids = returns.values.iter().filter_map(|job| job.get("jid"));
    let links: Value = jids.map(|jid| map! { "href" => format!("{}/jobs/{jid}", api.config.root_prefix) }).collect();
    Ok(returns.into_reply().with(&map! { "_links" => map! { "jobs" => links } }).status(StatusCode::ACCEPTED))
}

pub async fn jobs(State(api): ApiState, Session { user, .. }: Session) -> Answer {
    run(&api, vec![(user, map! { "client" => "runner", "fun" => "jobs.list_jobs" })]).await
}

pub async fn job(State(api): ApiState, Session { user, .. }: Session, Path(jid): Path<String>) -> Answer {
    let command = map! { "client" => "runner", "fun" => "jobs.list_job", "jid" => jid };
    let (job, parts) = only_return(&api, &user, command, StatusCode::NOT_FOUND).await?;
    let results = job.get("Result").and_then(Value::as_map).cloned().unwrap_or_default();
    let returned: Map = results.iter().map(|(minion, result)| (minion.clone(), result.get("return"))).collect();
    let failed = results.iter().filter(|(_, result)| !result.get("success").is_some_and(Value::is_truthy));
    let failed = failed.map(|(minion, _)| minion.clone()).collect();
    let returns = Returns { values: vec![returned.into()], failed, parts };
    Ok(returns.into_reply().with(&map! { "info" => vec![job] }))
}

pub async fn keys(State(api): ApiState, Session { user, .. }: Session, id: Option<Path<String>>) -> Answer {
    let command = match id {
        Some(Path(id)) => map! { "client" => "wheel", "fun" => "key.finger", "match" => id },
        None => map! { "client" => "wheel", "fun" => "key.list_all" },
    };
    Ok(Reply::data(map! { "return" => only_return(&api, &user, command, StatusCode::BAD_REQUEST).await?.0 }))
}

pub async fn new_key(State(api): ApiState, signed: Signed) -> Answer {
    let (user, mut command) = signed.only()?;
    command.update(&map! { "client" => "wheel", "fun" => "key.gen_accept" });
    if let Some(id) = command.remove("mid") {
        command.insert("id_", id);
    }
    let id = command.get("id_").map(Value::to_string).unwrap_or_default();
    let (pair, _) = only_return(&api, &user, command, StatusCode::BAD_REQUEST).await?;
    let name = id.replace(|letter: char| !letter.is_ascii_graphic() || letter == '"', "_");
    let archive = Reply::bytes("application/x-tar", archive(&pair).map_err(anyhow::Error::from)?);
    Ok(archive.header("content-disposition", format!("attachment; filename=\"saltkeys-{name}.tar\"")))
}

fn archive(pair: &Value) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, key, mode) in [("minion.pub", "pub", 0o644), ("minion.pem", "priv", 0o600)] {
        let text = pair.get(key).and_then(Value::as_str).unwrap_or_default();
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, text.as_bytes())?;
    }
    archive.into_inner()
}

/// The bare return of one function on the master. If that fails, the answer has the status `on_failure`.
async fn only_return(api: &Api, user: &User, mut command: Map, on_failure: StatusCode) -> Answer<(Value, Arc<Parts>)> {
    command.insert("full_return", true);
    let Returns { values, failed, parts } = Returns::of(api, [(user.clone(), command)]).await?;
    let value = values.first().and_then(|full| full.get("data")?.get("return")).cloned().unwrap_or(Value::Null);
    if failed.is_empty() { Ok((value, parts)) } else { Err(Reply::error(on_failure, value.to_string())) }
}
