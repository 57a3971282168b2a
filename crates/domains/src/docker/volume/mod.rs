//! Volumes as resources, and the actions on them.

mod functions;
mod states;

use natron_engine::{Action, Actor, Findable, Library, Resource, Resources, Simulator};
use natron_host::View;
use natron_model::{CallResult, FromArgument, MinionView, ResourceId, Undo};
use natron_value::{Map, Value, map};

use super::client::{Control, Document, Engine, Route, no_such, to_json, while_doing};
use super::input;
use super::names::Name;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::present).add(states::absent);
    library.watch::<Volume>();
}

#[derive(Clone)]
pub struct Volume(pub Name);

#[derive(Clone)]
pub struct VolumeState {
    driver: String,
    options: Map,
}

impl VolumeState {
    /// As the engine makes one unless it is told otherwise.
    pub fn plain() -> VolumeState {
        VolumeState { driver: "local".to_owned(), options: Map::new() }
    }
}

impl Resource for Volume {
    type State = VolumeState;

    fn id(&self) -> ResourceId {
        ResourceId::new("container_volume", self.0.as_str())
    }

    fn read(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<VolumeState>> {
        let volume = Engine::connect(view, minion)?.inspect_volume(&self.0)?;
        Ok(volume.map(|volume| VolumeState { driver: volume.text("Driver"), options: volume.section("Options") }))
    }

    /// The options of a network share can hold its password.
    fn describe(view: &View, volume: &VolumeState) -> Map {
        map! { "driver" => &volume.driver, "options" => view.fingerprint_text(&to_json(&volume.options.clone().into())) }
    }
}

/// The options of a volume's driver.
struct DriverOptions(Map);

impl FromArgument for DriverOptions {
    const EXPECTS: &'static str = "a mapping";

    fn from_value(value: Value) -> Result<DriverOptions, String> {
        let options = input::options(&value).map_err(|reason| format!("is invalid: {reason}"))?;
        Map::from_value(options).map(DriverOptions)
    }
}

impl Engine<'_> {
    /// podman also answers to the start of a name.
    pub fn inspect_volume(&self, name: &Name) -> CallResult<Option<Map>> {
        let volume = self.find(Route::new(format!("/volumes/{name}")))?;
        Ok(volume.filter(|volume| volume.text("Name") == name.as_str()))
    }
}

impl Control<'_> {
    fn create_volume(&self, name: &Name, driver: Option<&str>, options: &Map) -> CallResult<Map> {
        let request = map! { "Name" => name.as_str(), "Driver" => driver, "DriverOpts" => options.clone() };
        self.post(Route::new("/volumes/create"), request)?.map()
    }

    fn remove_volume(&self, name: &Name) -> CallResult<()> {
        self.inspect_volume(name)?.ok_or_else(|| no_such("volume", name))?;
        self.delete(Route::new(format!("/volumes/{name}")))?.check()
    }
}

struct CreateVolume {
    name: Name,
    driver: Option<String>,
    options: Map,
}

impl Action for CreateVolume {
    /// The engine's description of it.
    type Output = Map;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Volume(self.name.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("removing the volume loses what has been written to it since")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let driver = self.driver.clone().unwrap_or(VolumeState::plain().driver);
        simulator.set(&Volume(self.name.clone()), VolumeState { driver, options: self.options.clone() });
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        let created = Control::for_action(actor)?.create_volume(&self.name, self.driver.as_deref(), &self.options);
        created.map_err(while_doing(format!("Failed to create volume '{}'", self.name)))
    }
}

struct RemoveVolume(Name);

impl Action for RemoveVolume {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Volume(self.0.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::impossible("the volume's data is gone")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.remove(&Volume(self.0.clone()));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let removed = Control::for_action(actor)?.remove_volume(&self.0);
        removed.map_err(while_doing(format!("Failed to remove volume '{}'", self.0)))
    }
}

impl Findable for Volume {
    const KIND: &'static str = "container_volume";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Volume> {
        Name::parse(&id.name).ok().map(Volume)
    }
}
