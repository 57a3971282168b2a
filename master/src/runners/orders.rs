//! The jobs that the master itself sends to minions, described with the arguments of Salt's client.

use std::collections::HashSet;
use std::time::Duration;

use natron_jobs::{BatchSize, FullResult, Order, Rollout};
use natron_model::spelling::Typed;
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, CallError, CallResult, Jid, MinionId, OneOrMany, Registry, Returned, arguments};
use natron_value::{Map, Value, yaml};

use super::RunnerContext;
use crate::ledger::Follower;
use crate::submission::{gather, submit};

arguments! {
    /// Runs a function on minions and gives their returns. It fails if one fails or is missing, or if none matches.
    #[unsupported(ssh, jid, ret_config, ret_kwargs)]
    pub struct JobArguments for "salt.execute" {
        /// The minions.
        tgt: OneOrMany<String>,
        /// The function.
        fun: String,
        /// Its arguments. As on the command line, `name=value` is a keyword argument.
        arg: OneOrMany<Value>,
        /// How many seconds to wait for a minion that gives no sign of life.
        timeout: Option<Duration>,
        /// The kind of target, such as `grain` or `compound`.
        tgt_type: String = "glob",
        /// The returners to which each minion also gives its result.
        ret: OneOrMany<String>,
        /// The function's keyword arguments.
        kwarg: Option<Map>,
        /// How many minions run at a time: a number, or a share such as `25%`.
        batch: Option<String>,
        /// How many seconds to pause before the next minion of a batch starts.
        batch_wait: Option<Duration>,
        /// Runs on only this many of the connected minions, chosen at random.
        subset: Option<usize>,
        /// Starts no further minion of a batch after a failure.
        failhard: Option<bool>,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(|context, job: JobArguments| context.execute(job.into_order(context.caller.user.name())?));
}

impl JobArguments {
    pub fn into_order(self, user: &str) -> CallResult<Order> {
        let kind = TargetKind::from_name(&self.tgt_type)?;
        let expression = match (self.tgt.0.as_slice(), kind) {
            ([one], _) => one.clone(),
            (ids, TargetKind::List) => ids.join(","),
            (words @ [_, ..], TargetKind::Compound) => words.join(" "),
            ([], _) => return Err(CallError::arguments("the argument 'tgt' is required")),
            _ => return Err(CallError::arguments("the argument 'tgt' is a list, which needs 'tgt_type: list'")),
        };
        let mut call = Call::new(self.fun);
        let mut typed = Typed::default();
        for argument in self.arg.0 {
            match argument.as_str().and_then(yaml::split_keyword) {
                Some((name, text)) => {
                    typed.named(name, text);
                    call.kwargs.insert(name, yaml::load_argument(text));
                }
                None => call.args.push(argument),
            }
        }
        typed.restore(&mut call, natron_catalogue::signatures_for);
        call.kwargs.update(&self.kwarg.unwrap_or_default());
        let batch = self.batch.map(|size| size.parse::<BatchSize>()).transpose();
        let rollout = Rollout {
            timeout: self.timeout,
            batch: batch.map_err(|reason| CallError::Arguments(format!("the argument 'batch' is wrong: {reason}")))?,
            batch_wait: self.batch_wait.unwrap_or_default(),
            max_failures: (self.failhard == Some(true)).then_some(0),
            subset: self.subset.filter(|count| *count > 0),
            ..Rollout::default()
        };
        let returners = natron_config::returner_names(&self.ret.0);
        Ok(Order { rollout, returners, ..Order::new(Target::new(kind, expression), call, user) })
    }
}

impl RunnerContext {
    /// Starts a job whose record hides the caller's secrets. `None` if its target matches nothing.
    pub fn send(&self, order: Order) -> CallResult<Option<(Jid, Vec<MinionId>, Follower)>> {
        let secrets = self.caller.secrets.lock().clone();
        let order = Order { parents: self.caller.parents.clone(), ..order };
        self.wait(submit(&self.master, &self.caller.user, order, Some(secrets)))
    }

    /// Runs a job to its end, and gives the returns by id. It fails if one fails or is missing, or if none matches.
    pub(super) fn execute(&self, order: Order) -> CallResult {
        let keep = |jid: &Jid, minion: &MinionId, result: FullResult| {
            (result.redacted.retcode, self.for_return(jid, minion, result))
        };
        let results = self.gather(order, keep)?;
        if results.is_empty() {
            return Err(CallError::failed("No minions matched the target."));
        }
        let has_failed = results.iter().any(|(_, (retcode, _))| *retcode != 0);
        let returns: Map = results.into_iter().map(|(minion, (_, value))| (Value::from(&minion), value)).collect();
        Ok(Returned { value: returns.into(), retcode: has_failed.into() })
    }

    /// Runs a job to its end, and gives what `keep` makes of each minion's result, by id.
    pub(super) fn gather<T>(
        &self,
        order: Order,
        keep: impl Fn(&Jid, &MinionId, FullResult) -> T,
    ) -> CallResult<Vec<(MinionId, T)>> {
        let function = order.call.function.clone();
        let Some((jid, minions, follower)) = self.send(order)? else { return Ok(Vec::new()) };
        self.caller.announce(&jid);
        self.caller.remark(&format!("  job {jid}: {function}"));
        let all = minions.len();
        let mut ended = HashSet::new();
        self.wait(gather(&self.master, &jid, minions, follower, |minion, result| {
            ended.insert(minion.clone());
            self.caller.remark(&format!("  {minion}: {} ({}/{all})", result.redacted.status.name(), ended.len()));
            keep(&jid, minion, result)
        }))
    }
}
