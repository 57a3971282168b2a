//! On whose behalf a runner works, and its entry in the job history.

use std::sync::Arc;

use natron_bus::client::ClientReply;
use natron_bus::minion::MinionReport;
use natron_jobs::{ClearResult, FullResult, JobResult};
use natron_model::{Call, CallResult, Jid, JobStatus, MinionId, Return, StateResult, Verdict};
use natron_secrets::{REDACTED, RESOLVED_KEY, Redacted, Secrets};
use natron_value::{Map, Value, map};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::RunnerContext;
use crate::Master;
use crate::access::User;
use crate::large_results::{Budget, Parts};
use crate::stop::{Stop, StopOnDrop};

/// Shared by a runner and all that it calls.
#[derive(Clone)]
pub struct Caller {
    pub(super) user: User,
    /// Every secret that has been met so far.
    pub(super) secrets: Arc<Mutex<Secrets>>,
    /// How many runners have called each other to reach this one.
    pub(super) depth: usize,
    /// Whether a dry run has called it, directly or not.
    pub(super) is_dry: bool,
    /// The jobs of the history that it runs within, outermost first.
    pub(super) parents: Vec<Jid>,
    /// Stops the innermost of `parents`. If there are none, it is triggered when the client goes away.
    pub(super) stop: Arc<Stop>,
    /// Limits how much of its steps' results an orchestration keeps in its own result.
    pub(super) budget: Arc<Budget>,
    /// Where large results go. The runner takes it when it starts, so that those which it calls have none.
    pub(super) parts: Option<Arc<Parts>>,
    progress: Option<mpsc::Sender<ClientReply>>,
}

impl Caller {
    /// `progress` gets remarks, and the jobs that are started. They are dropped when nobody reads them.
    pub fn new(master: &Master, user: User, progress: Option<mpsc::Sender<ClientReply>>) -> Caller {
        let common = &master.config.common;
        let mut secrets = Secrets::new(&common.secret_keys);
        secrets.learn(&map! { RESOLVED_KEY => common.opts.get(RESOLVED_KEY) });
        // Not all of `vault`, where plain words such as a role's name stand under `token`.
        let logins =
            ["vault:auth:token", "vault:auth:secret_id", "vault:keys"].map(|path| common.opts.lookup(path, ":"));
        logins.into_iter().flatten().for_each(|login| secrets.learn_private(login));
        Caller {
            user,
            secrets: Arc::new(Mutex::new(secrets)),
            depth: 0,
            is_dry: false,
            parents: Vec::new(),
            stop: Arc::default(),
            budget: Arc::default(),
            parts: None,
            progress,
        }
    }

    /// For one who has met secrets already.
    pub fn knowing(self, secrets: Secrets) -> Caller {
        Caller { secrets: Arc::new(Mutex::new(secrets)), ..self }
    }

    /// For a client that takes the return in `parts`, and waits for it until the guard is dropped.
    pub fn awaited(self, parts: &Arc<Parts>) -> (Caller, StopOnDrop) {
        let waiting = StopOnDrop(self.stop.clone(), "nobody waits for the result any more");
        (Caller { parts: Some(parts.clone()), ..self }, waiting)
    }

    pub(super) fn remark(&self, text: &str) {
        if let Some(progress) = &self.progress {
            let line = "    ".repeat(self.depth) + &self.secrets.lock().redactor().text(text);
            let _ = progress.try_send(ClientReply::Remark(line));
        }
    }

    /// Tells the client which job would go on without it, unless that is only a step of one.
    pub(super) fn announce(&self, jid: &Jid) {
        if let Some(progress) = self.progress.as_ref().filter(|_| self.parents.is_empty()) {
            let _ = progress.try_send(ClientReply::Started { jid: jid.clone(), minions: Vec::new() });
        }
    }

    /// Learns what is secret in a minion's data by that minion's own `secret_keys`, if the history is to have the result.
    pub(super) fn learn_of_minion(&self, master: &Master, report: &MinionReport, data: &Map) {
        if !self.parents.is_empty() {
            let mut own = Secrets::new(&report.secret_keys(&master.config.common.secret_keys));
            own.learn(data);
            let mut secrets = self.secrets.lock();
            own.texts().for_each(|text| secrets.add(text));
        }
    }

    pub fn redact(&self, value: &Value) -> Redacted<Value> {
        self.secrets.lock().redactor().redact(value.clone())
    }

    /// A minion's return with its secrets, which from now on are redacted here as the minion redacted them.
    pub(super) fn reveal(&self, result: FullResult) -> Value {
        let shown = result.clear().map(|_| result.redacted.value.to_value());
        let real = result.into_clear().into_value();
        if let Some(shown) = shown.filter(|shown| *self.redact(&real) != *shown) {
            learn_hidden(&mut self.secrets.lock(), &shown, &real);
        }
        real
    }
}

fn learn_hidden(secrets: &mut Secrets, shown: &Value, real: &Value) {
    match (shown, real) {
        (Value::Str(shown), Value::Str(real)) if shown != real => {
            let before = shown.split(REDACTED).next();
            let after = shown.rsplit(REDACTED).next();
            let hidden = before.zip(after).and_then(|(before, after)| real.strip_prefix(before)?.strip_suffix(after));
            secrets.add(hidden.unwrap_or(real));
        }
        (Value::List(shown), Value::List(real)) => {
            shown.iter().zip(real).for_each(|(shown, real)| learn_hidden(secrets, shown, real));
        }
        (Value::Map(shown), Value::Map(real)) => {
            let pairs = shown.keys().zip(real.keys()).chain(shown.values().zip(real.values()));
            pairs.for_each(|(shown, real)| learn_hidden(secrets, shown, real));
        }
        _ => {}
    }
}

impl RunnerContext {
    pub(super) fn redact_call(&self, call: &Call) -> Redacted<Call> {
        let mut secrets = self.caller.secrets.lock();
        secrets.learn_declared(call, super::signature(&call.function));
        super::store::learn_url(&mut secrets, call);
        secrets.redactor().redact(call.clone())
    }

    /// Does `work` as a job of the history, with Salt's `salt/run` events. It gets a context that `jobs.cancel` can stop.
    pub(super) fn record(
        &self,
        id: MinionId,
        call: &Call,
        work: impl FnOnce(&RunnerContext, &Jid) -> ClearResult,
    ) -> CallResult<(Jid, JobResult)> {
        let call = self.redact_call(call);
        let user = Redacted::by_shape(self.caller.user.name().to_owned());
        let mut event = Redacted::derive((&call, &user), |(call, user)| {
            let mut arguments = call.args.clone();
            arguments.extend((!call.kwargs.is_empty()).then(|| call.kwargs.clone().into()));
            map! { "fun" => format!("runner.{}", call.function), "fun_args" => arguments, "user" => user.as_str() }
        });
        let own_id = id.clone();
        let parents = self.caller.parents.clone();
        let (jid, stop, mut event) = self.wait(self.master.ledger.ask(move |ledger, batch| {
            let (jid, stop) = ledger.begin_own(batch, own_id, call, user, parents);
            event.edit(&jid, |event, jid| drop(event.insert("jid", jid)));
            batch.publish(format!("salt/run/{jid}/new"), || event.clone());
            (jid, stop, event)
        }))?;

        self.caller.announce(&jid);
        let mut within = self.fork();
        within.caller.parents.push(jid.clone());
        within.caller.stop = stop;
        let mut result = work(&within, &jid);
        if let Some(reason) = within.caller.stop.reason() {
            result = cancelled(&jid, result, reason);
        }
        let result = result.redact(&self.caller.secrets.lock().redactor());
        let stored = result.clone();
        let ended_jid = jid.clone();
        let copy = self.owed_copy.lock().take();
        let ended = self.wait(self.master.ledger.ask(move |ledger, batch| {
            copy.into_iter().for_each(|copy| copy.send(batch, &ended_jid, &stored));
            batch.publish_insistently(format!("salt/run/{ended_jid}/ret"), || {
                event.edit(&stored, |event, result| {
                    event.update(&map! { "return" => result.value.to_value(), "success" => result.retcode == 0 });
                });
                event
            });
            ledger.end_own(batch, ended_jid, id, stored);
        }));
        if let Err(error) = ended {
            self.caller.remark(&format!("The result could not be recorded: {error}"));
        }
        Ok((jid, result))
    }
}

/// Whatever the steps so far gave, a job that was cancelled has not succeeded. Among states, one more says why.
fn cancelled(jid: &Jid, mut result: ClearResult, reason: &str) -> ClearResult {
    if let Return::Run(record) = result.value.expose_mut() {
        record.states.push(StateResult {
            comment: format!("No further step was taken: {reason}."),
            run_number: record.states.last().map_or(0, |last| last.run_number + 1),
            ..StateResult::stand_in("natron", "cancel", "cancelled", jid.as_str(), Verdict::Failed)
        });
    }
    ClearResult { status: JobStatus::Killed, retcode: 1, ..result }
}
