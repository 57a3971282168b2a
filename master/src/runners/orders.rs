//! The jobs that the master itself sends to minions, described with the arguments of Salt's client.

use std::collections::HashSet;
use std::time::Duration;

use natron_model::spelling::Typed;
use natron_model::target::{Target, TargetKind};
use natron_model::{
    BatchSize, Call, CallError, CallResult, Jid, MinionId, OneOrMany, Order, Outcome, Registry, Returned, Rollout,
    Unsupported, arguments,
};
use natron_value::{Map, Value, yaml};

use super::Context;
use crate::ledger::Follower;
use crate::submission::{gather, submit};

arguments! {
    /// Runs a function on minions and gives their returns. It fails if one fails or is missing, or if none matches.
    #[unsupported(ssh, jid, ret_config, ret_kwargs)]
    pub struct Job for "salt.execute" {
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
        _ret: Unsupported,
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

pub fn register(registry: &mut Registry<Context>) {
    registry.add(|context, job: Job| {
        let order = job.into_order(context.caller.user.name())?;
        let outcomes = context.gather(order, |jid, minion, outcome| context.for_return(jid, minion, outcome))?;
        if outcomes.is_empty() {
            return Err(CallError::failed("No minions matched the target."));
        }
        let retcode = outcomes.iter().any(|(_, outcome)| outcome.retcode != 0).into();
        let returns =
            outcomes.into_iter().map(|(minion, outcome)| (Value::from(&minion), context.caller.reveal(outcome)));
        Ok(Returned { value: returns.collect::<Map>().into(), retcode })
    });
}

impl Job {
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
        Ok(Order { rollout, ..Order::new(Target::new(kind, expression), call, user) })
    }
}

impl Context {
    /// Starts a job whose record hides the caller's secrets. `None` if its target matches nothing.
    pub fn send(&self, order: Order) -> CallResult<Option<(Jid, Vec<MinionId>, Follower)>> {
        let secrets = self.caller.secrets.lock().clone();
        let order = Order { parents: self.caller.parents.clone(), ..order };
        self.wait(submit(&self.master, &self.caller.user, order, Some(secrets)))
    }

    /// Runs a job to its end, and gives what `keep` makes of each minion's outcome, by id.
    pub(super) fn gather(
        &self,
        order: Order,
        keep: impl Fn(&Jid, &MinionId, Outcome) -> Outcome,
    ) -> CallResult<Vec<(MinionId, Outcome)>> {
        let function = order.call.function.clone();
        let Some((jid, minions, follower)) = self.send(order)? else { return Ok(Vec::new()) };
        self.caller.announce(&jid);
        self.caller.remark(&format!("  job {jid}: {function}"));
        let all = minions.len();
        let mut ended = HashSet::new();
        self.wait(gather(&self.master, &jid, minions, follower, |minion, outcome| {
            ended.insert(minion.clone());
            self.caller.remark(&format!("  {minion}: {} ({}/{all})", outcome.ending.name(), ended.len()));
            keep(&jid, minion, outcome)
        }))
    }
}
