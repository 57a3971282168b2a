//! What the steps of an orchestration do. None changes a resource that the master could read back, so each records
//! only that it ran.

use std::time::{Duration, Instant};

use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_model::{Call, CallResult, Chunk, ResourceId, ResourceState, Undo};
use natron_value::{Map, Value, map};

use super::returns::MinionReturn;

/// The arguments that say where a job goes and how. The master checks them.
const ROUTING: [&str; 6] = ["tgt_type", "timeout", "batch", "batch_wait", "subset", "failhard"];

/// Runs a job on minions, to its end.
pub struct RunOnMinions {
    target: Value,
    job: Call,
    routing: Map,
    /// A function of the master that judges each return.
    fail_function: Option<String>,
}

impl RunOnMinions {
    /// `step` gives the routing arguments.
    pub fn new(step: &Chunk, target: &Value, job: Call, fail_function: Option<String>) -> RunOnMinions {
        let routing = ROUTING.into_iter().filter_map(|key| Some((key, step.args.get(key)?))).collect();
        RunOnMinions { target: target.clone(), job, routing, fail_function }
    }
}

impl Action for RunOnMinions {
    type Output = Vec<MinionReturn>;

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::impossible("the job ran on other hosts")
    }

    /// It changes nothing on the master.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Vec<MinionReturn>> {
        let Call { function, args, kwargs } = self.job;
        let mut call = Call::new("saltutil.cmd").arg(self.target).arg(&function).arg(args).kwarg("kwarg", kwargs);
        call.kwargs.update(&self.routing);
        // Unless it is to be judged, a large return may come as a reference, which has its verdict and tells whether
        // it changed anything.
        call.kwargs.insert("by_reference", self.fail_function.is_none());
        let mut returns = MinionReturn::all_of(&actor.call(&call)?.value);
        if !returns.is_empty() {
            let after = ResourceState::Present(map! { "minions" => returns.len() });
            actor.record(ResourceId::new("minion_job", function), ResourceState::Absent, after);
        }
        if let Some(judge) = &self.fail_function {
            for one in returns.iter_mut().filter(|one| one.is_success()) {
                let verdict = actor.call(&Call::new(judge).arg(&one.value))?;
                one.is_rejected = !verdict.value.is_truthy();
            }
        }
        Ok(returns)
    }
}

/// Runs a runner or a wheel function.
pub struct CallRunner {
    /// `saltutil.runner` or `saltutil.wheel`.
    pub through: &'static str,
    pub name: String,
    pub arguments: Map,
}

pub struct RunnerReturn {
    pub succeeded: bool,
    pub value: Value,
}

impl Action for CallRunner {
    type Output = RunnerReturn;

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::impossible("a runner keeps no record of what it changes")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.note_unknown_changes();
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<RunnerReturn> {
        let call = Call { kwargs: self.arguments, ..Call::new(self.through) };
        let full = actor.call(&call.arg(&self.name).kwarg("full_return", true))?.value;
        let succeeded = full.get("success").is_some_and(Value::is_truthy);
        let after = ResourceState::Present(map! { "succeeded" => succeeded });
        actor.record(ResourceId::new("runner_job", self.name), ResourceState::Absent, after);
        Ok(RunnerReturn { succeeded, value: full.get("return").cloned().unwrap_or_default() })
    }
}

pub struct AwaitEvents {
    /// A glob.
    pub tag: String,
    pub senders: Vec<Value>,
    /// The key of an event's data that names its sender.
    pub sender_key: String,
    /// In seconds.
    pub timeout: f64,
}

pub struct SeenEvents {
    /// Those whose event came.
    pub senders: Value,
    pub waited: Duration,
}

impl Action for AwaitEvents {
    type Output = SeenEvents;

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<SeenEvents> {
        let started = Instant::now();
        let call = Call::new("saltutil.wait_for_event").arg(self.tag).arg(self.senders);
        let senders = actor.call(&call.arg(self.sender_key).arg(self.timeout))?.value;
        Ok(SeenEvents { senders, waited: started.elapsed() })
    }
}
