//! A beacon as a resource, and the actions that change and save it.

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::View;
use natron_model::{Call, CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, Value, map};

use crate::schedule::check;

#[derive(Clone)]
pub struct Beacon(pub String);

impl Beacon {
    pub fn inspect(&self, minion: MinionView<'_>) -> CallResult<Value> {
        minion.query(&Call::new("beacons.inspect").arg(&self.0))
    }
}

impl Resource for Beacon {
    /// Its list of settings.
    type State = Value;

    fn id(&self) -> ResourceId {
        ResourceId::new("beacon", &self.0)
    }

    fn read(&self, _: &View, minion: MinionView<'_>) -> CallResult<Option<Value>> {
        Ok(self.inspect(minion)?.get("beacon").filter(|entry| !entry.is_null()).cloned())
    }

    /// The settings may be secret.
    fn describe(view: &View, entry: &Value) -> Map {
        map! { "settings" => view.fingerprint_text(&entry.repr()) }
    }
}

/// The beacons whose changes would not outlast a restart of the daemon.
pub struct Unsaved;

impl Resource for Unsaved {
    /// Their names.
    type State = Vec<Value>;

    fn id(&self) -> ResourceId {
        ResourceId::new("beacons", "unsaved")
    }

    fn read(&self, _: &View, minion: MinionView<'_>) -> CallResult<Option<Vec<Value>>> {
        let found = minion.query(&Call::new("beacons.inspect"))?;
        Ok(found.get("unsaved").and_then(Value::as_list).map(<[Value]>::to_vec))
    }

    fn describe(_: &View, names: &Vec<Value>) -> Map {
        map! { "names" => names.clone() }
    }
}

pub struct ChangeBeacon {
    pub beacon: Beacon,
    /// Of one of the `beacons` functions.
    pub call: Call,
    /// The settings afterwards.
    pub outcome: Option<Value>,
    /// What is [`Unsaved`] afterwards.
    pub unsaved: Vec<Value>,
}

impl Action for ChangeBeacon {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.beacon.clone())
    }

    fn undo(&self) -> Undo {
        Undo::impossible("Natron cannot put a beacon back")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match &self.outcome {
            Some(entry) => simulator.set(&self.beacon, entry.clone()),
            None => simulator.remove(&self.beacon),
        }
        simulator.set(&Unsaved, self.unsaved.clone());
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        check(&actor.call(&self.call)?.value)
    }
}

pub struct SaveBeacons;

impl Action for SaveBeacons {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Unsaved)
    }

    fn undo(&self) -> Undo {
        Undo::impossible("Natron cannot put the saved beacons back")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&Unsaved, Vec::new());
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        check(&actor.call(&Call::new("beacons.save"))?.value)
    }
}
