//! On whose behalf a runner works, and its entry in the job history.

use std::sync::Arc;

use natron_bus::client::ClientReply;
use natron_model::{Arguments, Call, CallError, CallResult, Ending, Jid, MinionId, Outcome};
use natron_secrets::{REDACTED, Secrets};
use natron_value::{Value, map};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::Context;
use super::orchestrate::{Identity, Orchestrate};
use crate::Master;
use crate::access::MasterFunction::Runner;
use crate::access::User;
use crate::large_results::{Budget, Parts};
use crate::stop::{Stop, StopOnDrop};

/// Shared by a runner and all that it calls.
#[derive(Clone)]
pub struct Caller {
    pub(super) user: User,
    /// Every secret that has been met so far.
    pub(super) secrets: Arc<Mutex<Secrets>>,
    /// How many runners stand above this one.
    pub(super) depth: usize,
    /// Whether a dry run stands above it.
    pub(super) is_dry: bool,
    /// The jobs of the history that it runs within, outermost first.
    pub(super) parents: Vec<Jid>,
    /// That of the innermost of those. Without any, it is triggered when the client goes away.
    pub(super) stop: Arc<Stop>,
    /// For the results of steps that an orchestration keeps in its own.
    pub(super) budget: Arc<Budget>,
    /// Until the runner starts.
    pub(super) parts: Option<Arc<Parts>>,
    progress: Option<mpsc::Sender<ClientReply>>,
}

impl Caller {
    /// `progress` gets remarks, and the jobs that are started. They are dropped when nobody reads them.
    pub fn new(master: &Master, user: User, progress: Option<mpsc::Sender<ClientReply>>) -> Caller {
        Caller {
            user,
            secrets: Arc::new(Mutex::new(Secrets::new(&master.config.common.secret_keys))),
            depth: 0,
            is_dry: false,
            parents: Vec::new(),
            stop: Arc::default(),
            budget: Arc::default(),
            parts: None,
            progress,
        }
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

    pub fn redact(&self, value: &Value) -> Value {
        self.secrets.lock().redactor().value(value)
    }

    /// A minion's return with its secrets, which from now on are redacted here as the minion redacted them.
    pub(super) fn reveal(&self, outcome: Outcome) -> Value {
        if let Some(revealed) = outcome.revealed.as_ref().filter(|revealed| self.redact(revealed) != outcome.value) {
            learn_hidden(&mut self.secrets.lock(), &outcome.value, revealed);
        }
        outcome.into_value()
    }
}

fn learn_hidden(secrets: &mut Secrets, shown: &Value, real: &Value) {
    match (shown, real) {
        (Value::Str(shown), Value::Str(real)) if shown != real => {
            let (before, after) = (shown.split(REDACTED).next(), shown.rsplit(REDACTED).next());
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

impl Context {
    /// Runs a runner that nobody watches, so that the history has it. An error says why it failed.
    pub fn run_recorded(&self, call: &Call) -> CallResult<()> {
        let outcome = match Orchestrate::SIGNATURE.names.contains(&call.function.as_str()) {
            true => self.run(Runner, call),
            false => self.record(Identity::of(&self.master)?.id.clone(), call, |within, _| within.run(Runner, call))?.1,
        };
        match outcome.value {
            _ if outcome.retcode == 0 => Ok(()),
            Value::Str(reason) => Err(CallError::Failed(reason)),
            _ => Err(CallError::failed("it failed; the job history has its result")),
        }
    }

    /// Does `work` as a job of the history, with Salt's `salt/run` events. It gets a context that `jobs.cancel` can stop.
    /// The outcome comes back redacted.
    pub(super) fn record(
        &self,
        id: MinionId,
        call: &Call,
        work: impl FnOnce(&Context, &Jid) -> Outcome,
    ) -> CallResult<(Jid, Outcome)> {
        let call = {
            let mut secrets = self.caller.secrets.lock();
            secrets.learn_call(call);
            super::store::learn_url(&mut secrets, call);
            secrets.redactor().call(call)
        };
        let mut arguments = call.args.clone();
        arguments.extend((!call.kwargs.is_empty()).then(|| call.kwargs.clone().into()));
        let (user, own_id) = (self.caller.user.name().to_owned(), id.clone());
        let mut event = map! { "fun" => format!("runner.{}", call.function), "fun_args" => arguments, "user" => &user };
        let parents = self.caller.parents.clone();
        let (jid, stop, mut event) = self.wait(self.master.ledger.ask(move |ledger, batch| {
            let (jid, stop) = ledger.begin_own(batch, own_id, call, user, parents);
            event.insert("jid", &jid);
            batch.publish(format!("salt/run/{jid}/new"), || event.clone());
            (jid, stop, event)
        }))?;

        self.caller.announce(&jid);
        let mut within = self.fork();
        within.caller.parents.push(jid.clone());
        within.caller.stop = stop;
        let mut outcome = work(&within, &jid);
        if let Some(reason) = within.caller.stop.reason() {
            outcome = cancelled(&jid, outcome, reason);
        }
        let outcome = Outcome { value: self.caller.redact(&outcome.value), ..outcome.without_secrets() };
        let stored = outcome.clone();
        let ended_jid = jid.clone();
        let ended = self.wait(self.master.ledger.ask(move |ledger, batch| {
            event.update(&map! { "return" => &stored.value, "success" => stored.retcode == 0 });
            batch.publish(format!("salt/run/{ended_jid}/ret"), || event);
            ledger.end_own(batch, ended_jid, id, stored);
        }));
        if let Err(error) = ended {
            self.caller.remark(&format!("The result could not be recorded: {error}"));
        }
        Ok((jid, outcome))
    }
}

/// Whatever the steps so far gave, a job that was cancelled has not succeeded. Among states, one more says why.
fn cancelled(jid: &Jid, mut outcome: Outcome, reason: &str) -> Outcome {
    if let Some(states) = outcome.value.as_map_mut().filter(|_| outcome.is_state_run) {
        let last = states.values().filter_map(|state| state.get("__run_num__")?.as_int()).max();
        let state = map! {
            "name" => jid,
            "result" => false,
            "changes" => natron_value::Map::new(),
            "comment" => format!("No further step was taken: {reason}."),
            "__run_num__" => last.map_or(0, |number| number + 1),
        };
        states.insert(format!("natron_|-cancelled_|-{jid}_|-cancel"), state);
    }
    Outcome { ending: Ending::Killed, retcode: 1, ..outcome }
}
