//! On whose behalf a runner works, and its entry in the job history.

use std::sync::Arc;

use natron_model::{Arguments, Call, CallError, CallResult, Jid, MinionId, Outcome, REDACTED, Secrets};
use natron_value::{Value, map};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::Context;
use super::orchestrate::{Identity, Orchestrate};
use crate::Master;
use crate::access::MasterFunction::Runner;
use crate::access::User;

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
    remarks: Option<mpsc::Sender<String>>,
}

impl Caller {
    /// `remarks` gets lines about progress. They are dropped when nobody reads them.
    pub fn new(master: &Master, user: User, remarks: Option<mpsc::Sender<String>>) -> Caller {
        let secrets = Arc::new(Mutex::new(Secrets::new(&master.config.common.secret_keys)));
        Caller { user, secrets, depth: 0, is_dry: false, remarks }
    }

    pub(super) fn remark(&self, text: &str) {
        if let Some(remarks) = &self.remarks {
            let _ = remarks.try_send("    ".repeat(self.depth) + &self.secrets.lock().redactor().text(text));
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
            false => self.record(Identity::of(&self.master)?.id.clone(), call, |_| self.run(Runner, call))?,
        };
        match outcome.value {
            _ if outcome.retcode == 0 => Ok(()),
            Value::Str(reason) => Err(CallError::Failed(reason)),
            _ => Err(CallError::failed("it failed; the job history has its result")),
        }
    }

    /// Does `work` as a job of the history, with Salt's `salt/run` events. Its outcome comes back redacted.
    pub(super) fn record(&self, id: MinionId, call: &Call, work: impl FnOnce(&Jid) -> Outcome) -> CallResult<Outcome> {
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
        let (jid, mut event) = self.wait(self.master.ledger.ask(move |ledger, batch| {
            let jid = ledger.jobs.begin_own(batch, own_id, call, user);
            event.insert("jid", &jid);
            batch.publish(format!("salt/run/{jid}/new"), || event.clone());
            (jid, event)
        }))?;

        let outcome = work(&jid);
        let outcome = Outcome { value: self.caller.redact(&outcome.value), ..outcome.without_secrets() };
        let stored = outcome.clone();
        let ended = self.wait(self.master.ledger.ask(move |ledger, batch| {
            event.update(&map! { "return" => &stored.value, "success" => stored.retcode == 0 });
            batch.publish(format!("salt/run/{jid}/ret"), || event);
            ledger.jobs.end_own(batch, jid, id, stored);
        }));
        if let Err(error) = ended {
            self.caller.remark(&format!("The result could not be recorded: {error}"));
        }
        Ok(outcome)
    }
}
