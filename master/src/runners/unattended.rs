//! What the reactor and the schedule run on the master. Nobody waits for it, so an error is all that they are told.

use jiff::Timestamp;
use natron_config::{Feed, Receiver, ScheduledJob};
use natron_jobs::{ClearResult, FullResult, JobResult};
use natron_model::{Arguments, Call, CallError, CallResult, Functions, Jid, Return};
use natron_secrets::Redacted;
use natron_value::{Map, Value, map};

use super::orchestrate::Orchestrate;
use super::{Identity, MasterHost, RunnerContext};
use crate::access::MasterFunction::{Runner, Wheel};
use crate::ledger::Batch;

/// The copy of a scheduled job's result that its returners are owed.
pub struct OwedCopy {
    receivers: Vec<String>,
    /// All of the record but the result.
    data: Redacted<Map>,
}

impl OwedCopy {
    pub(super) fn send(self, batch: &mut Batch, jid: &Jid, result: &JobResult) {
        let OwedCopy { receivers, mut data } = self;
        data.edit((jid, result), |data, (jid, result)| {
            let success = result.retcode == 0;
            let value = result.value.to_value();
            data.update(&map! { "jid" => jid, "return" => value, "retcode" => result.retcode, "success" => success });
        });
        batch.send_to_receivers(receivers, format!("salt/run/{jid}/ret"), data);
    }
}

impl RunnerContext {
    /// Runs a runner so that the history has it.
    pub fn run_recorded(&self, call: &Call) -> CallResult<()> {
        verdict(self.record_runner(call)?)
    }

    /// The functions that change keys enter the history by themselves.
    pub fn run_wheel(&self, call: &Call) -> CallResult<()> {
        verdict(self.run(Wheel, call))
    }

    /// Runs an execution function on the master's own machine, with the master's pillar, so that the history has it.
    pub fn run_on_master(&self, call: &Call) -> CallResult<()> {
        self.caller.user.authorise_on_master(&self.master, call).map_err(|refusal| self.error(refusal))?;
        self.caller.secrets.lock().learn_declared(call, natron_catalogue::signature(&call.function));
        let execute = |within: &RunnerContext, jid: &Jid| -> CallResult {
            let host = MasterHost::new(within, &map! { "jid" => jid }, Some(Map::new()))?;
            let returned = host.call(call)?;
            if host.tells_secret(call, &returned.value) || natron_review::gives_secret(call, &returned.value) {
                within.caller.secrets.lock().learn_private(&returned.value);
            }
            Ok(returned)
        };
        let shown = Call { function: format!("caller.{}", call.function), ..call.clone() };
        let id = Identity::of(&self.master)?.id.clone();
        let (_, result) = self.record(id, &shown, |within, jid| match execute(within, jid) {
            Ok(returned) => ClearResult::of_function(returned),
            Err(error) => ClearResult::returned(error.to_string(), 1),
        })?;
        verdict(FullResult::from(result).into_clear())
    }

    pub fn run_scheduled(&self, job: &ScheduledJob) -> CallResult<()> {
        *self.owed_copy.lock() = self.copy_for_returners(job)?;
        let ran = if job.is_recorded { self.record_runner(&job.call) } else { Ok(self.run(Runner, &job.call)) };
        let result = ran.unwrap_or_else(|error| ClearResult::returned(error.to_string(), 1));
        // A result that enters the history has taken its copy along.
        let Some(copy) = self.owed_copy.lock().take() else { return verdict(result) };
        let redacted = result.redact(&self.caller.secrets.lock().redactor());
        let sent = redacted.clone();
        self.wait(self.master.ledger.ask(move |_, batch| copy.send(batch, &Jid::at(Timestamp::now()), &sent)))?;
        verdict(FullResult::from(redacted).into_clear())
    }

    /// Without secrets, and on one line, so that a minion's data cannot forge another.
    pub fn log_failure(&self, problem: &str) {
        tracing::error!("{}", self.caller.redact(&problem.into()).to_string().replace(char::is_control, " "));
    }

    fn record_runner(&self, call: &Call) -> CallResult<ClearResult> {
        // An orchestration enters the history by itself.
        if Orchestrate::SIGNATURE.names.contains(&call.function.as_str()) {
            return Ok(self.run(Runner, call));
        }
        let id = Identity::of(&self.master)?.id.clone();
        let (_, result) = self.record(id, call, |within, _| within.run(Runner, call))?;
        Ok(FullResult::from(result).into_clear())
    }

    fn copy_for_returners(&self, job: &ScheduledJob) -> CallResult<Option<OwedCopy>> {
        let call = self.redact_call(&job.call).into_inner();
        let name = |returner: &String| Receiver { feed: Feed::Schedule, returner: returner.clone() }.name();
        let mut receivers: Vec<_> = job.returners.iter().map(name).collect();
        receivers.sort();
        receivers.dedup();
        if receivers.is_empty() {
            return Ok(None);
        }
        let mut arguments = call.args;
        arguments.extend((!call.kwargs.is_empty()).then(|| call.kwargs.into()));
        let id = &Identity::of(&self.master)?.id;
        let mut data = map! { "id" => id, "fun" => call.function, "fun_args" => arguments, "schedule" => &job.name };
        if let Some(metadata) = &job.metadata {
            data.insert("metadata", metadata.clone());
        }
        Ok(Some(OwedCopy { receivers, data: self.caller.secrets.lock().redactor().redact(data) }))
    }
}

fn verdict(result: ClearResult) -> CallResult<()> {
    match result.value.into_exposed() {
        _ if result.retcode == 0 => Ok(()),
        Return::Data(Value::Str(reason)) => Err(CallError::Failed(reason)),
        _ => Err(CallError::failed("it failed; the job history has its result")),
    }
}
