//! A grain as a resource, and the action that changes it.

use natron_engine::{Action, Actor, Findable, Observer, Resource, Resources, Restorable, Simulator, fail};
use natron_host::View;
use natron_model::{Call, CallError, CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, Value, map};

use super::edit::{GrainAssignment, list_with, list_without};
use super::file::check_size;

const DELIMITER: &str = ":";

/// A grain by its name, which has `:` between its levels.
#[derive(Clone)]
pub struct Grain(pub String);

impl Grain {
    /// The grain that holds this one, or this one itself. Grains are saved and simulated at this level.
    fn top_level(&self) -> Grain {
        Grain(self.0.split(DELIMITER).next().unwrap_or_default().to_owned())
    }

    /// Its value. In a dry run it is as the earlier states would have left it.
    pub fn value(&self, state: Observer<'_>) -> CallResult<Option<Value>> {
        Ok(self.surroundings(state)?.lookup(&self.0, DELIMITER).cloned())
    }

    /// A mapping with only the top-level grain, in which this one can be looked up and set.
    fn surroundings(&self, state: Observer<'_>) -> CallResult<Map> {
        let top = self.top_level();
        Ok(state.current(&top)?.map(|value| map! { top.0 => value }).unwrap_or_default())
    }
}

impl Resource for Grain {
    type State = Value;

    fn id(&self) -> ResourceId {
        ResourceId::new("grain", &self.0)
    }

    fn read(&self, _: &View, minion: MinionView<'_>) -> CallResult<Option<Value>> {
        Ok(minion.grains().lookup(&self.0, DELIMITER).cloned())
    }

    /// Trees keep generated passwords in grains.
    fn describe(view: &View, value: &Value) -> Map {
        map! { "value" => view.fingerprint_text(&value.repr()) }
    }
}

/// Each calls the execution function of its name.
pub enum GrainEdit {
    Set {
        value: Value,
        force: bool,
        destructive: bool,
    },
    /// One item or a list of them.
    Append(Value),
    /// The first item that is equal to this.
    Remove(Value),
}

pub struct EditGrain {
    pub grain: Grain,
    pub edit: GrainEdit,
}

impl EditGrain {
    /// Why the edit will be refused.
    pub fn refusal(&self, state: Observer<'_>) -> Option<String> {
        let changes = match self.changes(state) {
            Ok(changes) => changes,
            Err(error) => return Some(error.to_string()),
        };
        let may_grow = !matches!(self.edit, GrainEdit::Remove(_) | GrainEdit::Set { value: Value::Null, .. });
        if !may_grow {
            return None;
        }
        let mut grains = state.minion.grains();
        grains.update(&changes);
        check_size(&grains, &state.minion.opts()).err()
    }

    /// The top-level grain with its new value, unless it stays as it is.
    fn changes(&self, state: Observer<'_>) -> CallResult<Map> {
        let key = &self.grain.0;
        let grains = self.grain.surroundings(state)?;
        let current = grains.lookup(key, DELIMITER);
        let assign_list = |list: Value| {
            let assignment =
                GrainAssignment { key, delimiter: DELIMITER, value: &list, force: false, destructive: false };
            assignment.top_level_grain(&grains)
        };
        let changes = match &self.edit {
            &GrainEdit::Set { ref value, force, destructive } => {
                let assignment = GrainAssignment { key, delimiter: DELIMITER, value, force, destructive };
                assignment.changes(&grains).map(Option::unwrap_or_default)
            }
            GrainEdit::Append(added) => list_with(key, current, added, false).and_then(assign_list),
            GrainEdit::Remove(removed) => list_without(key, current, removed).and_then(assign_list),
        };
        changes.map_err(CallError::failed)
    }
}

impl Action for EditGrain {
    /// The top-level grain as it was saved.
    type Output = Map;

    fn resources(&self, _: &View) -> Resources {
        let holder = self.grain.0.contains(DELIMITER).then(|| self.grain.top_level());
        Resources::of(self.grain.clone()).and_all(holder)
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn saved(&self, _: &View) -> Option<Resources> {
        Some(Resources::of(self.grain.top_level()))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let top = self.grain.top_level();
        let is_destructive = matches!(self.edit, GrainEdit::Set { destructive: true, .. });
        for (_, value) in self.changes(simulator.state)? {
            if is_destructive && value.is_null() {
                simulator.remove(&top);
            } else {
                simulator.set(&top, value);
            }
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        let call = |function: &str, value: Value| Call::new(function).arg(&self.grain.0).arg(value);
        let list_call = match self.edit {
            GrainEdit::Set { value, force, destructive } => {
                let call = call("grains.set", value).kwarg("destructive", destructive).kwarg("force", force);
                return saved_by_set(&actor.call(&call)?.value);
            }
            GrainEdit::Append(added) => call("grains.append", added),
            GrainEdit::Remove(removed) => call("grains.remove", removed),
        };
        // These two answer with a message when they refuse.
        match actor.call(&list_call)?.value {
            Value::Map(saved) => Ok(saved),
            message => fail(message.to_string()),
        }
    }
}

/// `grains.set` answers in the shape of a state.
fn saved_by_set(answer: &Value) -> CallResult<Map> {
    if !answer.get("result").is_some_and(Value::is_truthy) {
        return fail(answer.get("comment").unwrap_or(answer).to_string());
    }
    Ok(answer.get("changes").and_then(Value::as_map).cloned().unwrap_or_default())
}

impl Findable for Grain {
    const KIND: &'static str = "grain";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Grain> {
        Some(Grain(id.name.clone()))
    }
}

#[derive(serde::Deserialize)]
pub struct SavedGrain {
    value: Value,
}

impl Restorable for Grain {
    type Snapshot = SavedGrain;

    fn snapshot(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<Map>> {
        Ok(self.read(view, minion)?.map(|value| map! { "value" => value }))
    }

    fn restore(&self, wanted: Option<SavedGrain>, actor: &mut Actor<'_>) -> CallResult<()> {
        let call = match wanted {
            Some(SavedGrain { value }) => Call::new("grains.setval").arg(&self.0).arg(value),
            None => Call::new("grains.delkey").arg(&self.0).kwarg("force", true),
        };
        actor.call(&call).map(drop)
    }
}
