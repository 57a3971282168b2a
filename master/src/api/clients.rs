//! Carrying out commands, and giving their returns the shapes that Salt's clients give them.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use jiff::Timestamp;
use natron_jobs::{ClearResult, FullResult, Order};
use natron_model::{Call, Jid, JobStatus, MinionId, Return};
use natron_secrets::Sensitive;
use natron_value::{Map, Value, map};

use super::Api;
use super::commands::{Command, Work};
use super::reply::{Answer, Reply};
use crate::access::{MasterFunction, User};
use crate::large_results::Parts;
use crate::runners::{self, Caller, REFUSED};
use crate::submission::{gather, submit};

/// What a request's commands have given.
pub struct Returns {
    pub values: Vec<Value>,
    /// The minions that failed or are missing, and the functions that failed on the master.
    pub failed: Vec<Value>,
    /// What the markers in the values stand for.
    pub parts: Arc<Parts>,
}

impl Returns {
    /// Nothing starts unless all commands are well formed. A refusal of a later one has the returns before it.
    pub async fn of(api: &Api, signed: impl IntoIterator<Item = (User, Map)>) -> Answer<Returns> {
        let read = signed.into_iter().map(|(user, fields)| Command::read(&api.config, user, fields));
        let mut returns = Returns { values: Vec::new(), failed: Vec::new(), parts: Parts::new(&api.master.store) };
        for command in tokio::task::block_in_place(|| read.collect::<Answer<Vec<_>>>())? {
            if let Err(refusal) = returns.add(api, command).await {
                let mut done = map! { "completed" => returns.values, "failed" => returns.failed };
                done.retain(|_, list| list.is_truthy());
                return Err(refusal.with(&done).with_parts(returns.parts));
            }
        }
        Ok(returns)
    }

    /// Salt's shapes cannot always tell a failure from a success, so `failed` stands beside them.
    pub fn into_reply(self) -> Reply {
        let mut data = map! { "return" => self.values, "failed" => self.failed };
        data.retain(|key, list| key.as_str() == Some("return") || list.is_truthy());
        Reply::data(data).with_parts(self.parts)
    }

    async fn add(&mut self, api: &Api, Command { user, work, full_return }: Command) -> Answer<()> {
        match work {
            Work::LocalAsync(order) => {
                let started = submit(&api.master, &user, order, None).await?;
                let job = started.map(|(jid, ids, _)| map! { "jid" => &jid, "minions" => Value::from_iter(&ids) });
                self.values.push(job.unwrap_or_default().into());
            }
            Work::Local(order) => {
                let results = self.run_job(api, &user, order, full_return).await?;
                self.values
                    .push(results.into_iter().map(|(id, value)| (Value::from(&id), value)).collect::<Map>().into());
            }
            Work::LocalBatch(order) => {
                let results = self.run_job(api, &user, order, false).await?;
                self.values.extend(results.into_iter().map(|(id, value)| map! { &id => value }.into()));
            }
            Work::Runner { call, timeout } => {
                let function = call.function.clone();
                let call = with_salts_defaults(call);
                let mut result = self.call(api, &user, MasterFunction::Runner, call, timeout).await?;
                match (function.as_str(), result.value.expose_mut()) {
                    ("jobs.list_job", Return::Data(job)) => drop_unfinished(job),
                    ("jobs.print_job", Return::Data(Value::Map(jobs))) => {
                        jobs.iter_mut().for_each(|(_, job)| drop_unfinished(job));
                    }
                    _ => {}
                }
                let full = |result| envelope("run", format!("runner.{function}"), &user, result);
                self.values.push(if full_return { full(result) } else { result.into_value() });
            }
            Work::Wheel(call) => {
                let function = format!("wheel.{}", call.function);
                let result = self.call(api, &user, MasterFunction::Wheel, call, api.config.runner_timeout).await?;
                self.values.push(envelope("wheel", function, &user, result));
            }
            Work::InBackground(kind, call) => {
                let jid = runners::start_recorded(&api.master, kind, call, user).await??;
                let tag = match kind {
                    MasterFunction::Runner => format!("salt/run/{jid}"),
                    MasterFunction::Wheel => format!("salt/wheel/{jid}"),
                };
                self.values.push(map! { "tag" => tag, "jid" => &jid }.into());
            }
        }
        Ok(())
    }

    async fn run_job(&mut self, api: &Api, user: &User, order: Order, is_full: bool) -> Answer<Vec<(MinionId, Value)>> {
        let Some((jid, minions, follower)) = submit(&api.master, user, order, None).await? else {
            return Ok(Vec::new());
        };
        let keep = |minion: &MinionId, result: FullResult| match self.parts.marker_for(&jid, minion, &result) {
            Some(marker) => result.redacted.with_value(Sensitive::new(marker.into())),
            None => result.into_clear(),
        };
        let results = gather(&api.master, &jid, minions, follower, keep).await;
        let results = results.map_err(|error| Reply::from(error).with(&map! { "jid" => &jid }))?;
        let failed = results.iter().filter(|(_, result)| result.status != JobStatus::Succeeded);
        self.failed.extend(failed.map(|(minion, _)| Value::from(minion)));
        let shape = |result: ClearResult| if is_full { in_full(&jid, result) } else { result.into_value() };
        Ok(results.into_iter().map(|(minion, result)| (minion, shape(result))).collect())
    }

    async fn call(
        &mut self,
        api: &Api,
        user: &User,
        kind: MasterFunction,
        call: Call,
        timeout: Duration,
    ) -> Answer<ClearResult> {
        let function = call.function.clone();
        let (caller, _waiting) = Caller::new(&api.master, user.clone(), None).awaited(&self.parts);
        let running = runners::start(&api.master, kind, call, caller, None)?;
        let Ok(result) = tokio::time::timeout(timeout, running).await else {
            let reason = format!("{function} has not returned within {timeout:?}. A job that it started goes on");
            return Err(Reply::error(StatusCode::GATEWAY_TIMEOUT, reason));
        };
        let result = result.map_err(anyhow::Error::from)?;
        match result.retcode {
            0 => {}
            REFUSED => return Err(Reply::denied(result.into_value().to_string())),
            runners::UNAVAILABLE => {
                return Err(Reply::error(StatusCode::SERVICE_UNAVAILABLE, result.into_value().to_string()));
            }
            _ => self.failed.push(function.into()),
        }
        Ok(result)
    }
}

fn in_full(jid: &Jid, result: ClearResult) -> Value {
    let mut full = map! { "retcode" => result.retcode, "jid" => jid };
    if !result.status.has_returned() {
        full.insert("out", "no_return");
    } else if result.is_state_run {
        full.insert("out", "highstate");
    }
    full.insert("ret", result.into_value());
    full.into()
}

/// The event by which Salt's client would have had the return. Its id only labels this answer.
fn envelope(kind: &str, function: String, user: &User, result: ClearResult) -> Value {
    let jid = Jid::at(Timestamp::now());
    let tag = format!("salt/{kind}/{jid}{}", if kind == "run" { "/ret" } else { "" });
    let data = map! {
        "fun" => function,
        "jid" => &jid,
        "tag" => &tag,
        "user" => user.name(),
        "success" => result.retcode == 0,
        "return" => result.into_value(),
    };
    map! { "tag" => tag, "data" => data }.into()
}

/// Clients poll a job until each minion is in the answer, so one that is still at work must not be.
fn with_salts_defaults(mut call: Call) -> Call {
    if call.function == "jobs.lookup_jid" && call.args.len() < 3 {
        call.kwargs.get_or_insert_with("missing", || false.into());
    }
    call
}

/// Leaves out the minions that are still at work, since a polling client would take them for finished.
fn drop_unfinished(job: &mut Value) {
    if let Some(Value::Map(results)) = job.as_map_mut().and_then(|job| job.get_mut("Result")) {
        results.retain(|_, result| result.get("return").is_some());
    }
}
