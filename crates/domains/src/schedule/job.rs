//! A scheduled job as a resource, and the action that changes it.

use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{Call, CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, Value, map};

#[derive(Clone)]
pub struct ScheduledJob(pub String);

impl ScheduledJob {
    pub fn inspect(&self, minion: MinionView<'_>) -> CallResult<Value> {
        minion.query(&Call::new("schedule.inspect").arg(&self.0))
    }
}

impl Resource for ScheduledJob {
    /// Its entry, as `schedule.list` shows it.
    type State = Map;

    fn id(&self) -> ResourceId {
        ResourceId::new("scheduled_job", &self.0)
    }

    fn read(&self, _: &View, minion: MinionView<'_>) -> CallResult<Option<Map>> {
        Ok(self.inspect(minion)?.get("job").and_then(Value::as_map).cloned())
    }

    /// The function's arguments may be secret.
    fn describe(view: &View, entry: &Map) -> Map {
        let mut attributes = entry.clone();
        attributes.remove("name");
        for key in ["args", "kwargs"] {
            if let Some(arguments) = attributes.get_mut(key) {
                *arguments = view.fingerprint_text(&arguments.repr()).into();
            }
        }
        attributes
    }
}

pub enum JobChange {
    /// With the arguments that describe the job.
    Add(Map),
    Modify(Map),
    Delete,
    Enable,
    Disable,
}

pub struct ChangeJob {
    pub job: ScheduledJob,
    pub change: JobChange,
    /// The entry afterwards.
    pub outcome: Option<Map>,
    pub persist: bool,
    pub offline: bool,
}

impl Action for ChangeJob {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.job.clone())
    }

    fn undo(&self) -> Undo {
        Undo::impossible("Natron cannot put a scheduled job back")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match &self.outcome {
            Some(entry) => simulator.set(&self.job, entry.clone()),
            None => simulator.remove(&self.job),
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let (function, mut kwargs) = match self.change {
            JobChange::Add(arguments) => ("schedule.add", arguments),
            JobChange::Modify(arguments) => ("schedule.modify", arguments),
            JobChange::Delete => ("schedule.delete", Map::new()),
            JobChange::Enable => ("schedule.enable_job", Map::new()),
            JobChange::Disable => ("schedule.disable_job", Map::new()),
        };
        kwargs.update(&map! { "persist" => self.persist, "offline" => self.offline });
        let call = Call { kwargs, ..Call::new(function).arg(self.job.0) };
        check(&actor.call(&call)?.value)
    }
}

/// The `schedule` functions refuse with a false `result` and a `comment`.
pub fn check(returned: &Value) -> CallResult<()> {
    match (returned.get("result"), returned.get("comment")) {
        (Some(Value::Bool(false)), Some(comment)) => fail(comment.to_string()),
        _ => Ok(()),
    }
}
