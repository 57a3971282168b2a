//! Containers as resources.

mod actions;
mod compare;
mod endpoint;
mod exec;
mod functions;
mod operations;
mod ports;
mod running;
mod settings;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::{Findable, Library, Resource};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, Value, map};

pub use self::endpoint::{Endpoint, Endpoints};
use super::client::{Document, Engine, Route, no_such, to_json};
use super::names::Name;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    exec::register(&mut library.functions);
    library.add_open(running::running).add_open(states::run).add(states::stopped).add(states::absent);
    library.on_watch("docker_container", states::on_watch);
    library.watch::<Container>();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Paused,
    Stopped,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Status::Running => "running",
            Status::Paused => "paused",
            Status::Stopped => "stopped",
        }
    }
}

#[derive(Clone)]
pub struct Container(pub Name);

#[derive(Clone)]
pub struct ContainerState {
    pub id: String,
    pub name: Name,
    /// The image's ID.
    pub image: String,
    pub status: Status,
    pub networks: Endpoints,
    pub volumes: Vec<Name>,
    /// The API's `Config` and `HostConfig`.
    config: Map,
    host_config: Map,
}

impl ContainerState {
    fn from_details(details: &Map, is_podman: bool) -> CallResult<ContainerState> {
        let id = details.text("Id");
        let process = details.section("State");
        let status = match (process.flag("Paused"), process.flag("Running")) {
            (true, _) => Status::Paused,
            (false, true) => Status::Running,
            (false, false) => Status::Stopped,
        };
        let mut networks = Endpoints::new();
        for (network, endpoint) in &details.section("NetworkSettings").section("Networks") {
            // No state can name a network whose name is not a `Name`, so such a one is left alone.
            if let Ok(network) = Name::parse(&network.to_string()) {
                networks.insert(endpoint::usual_name(network, is_podman), Endpoint::reported(endpoint, &id));
            }
        }
        Ok(ContainerState {
            name: Name::new(&details.text("Name"))?,
            image: details.text("Image"),
            volumes: details.items("Mounts").iter().filter_map(|mount| Name::parse(&mount.text("Name")).ok()).collect(),
            config: details.section("Config"),
            host_config: details.section("HostConfig"),
            id,
            status,
            networks,
        })
    }

    /// Whether the engine removes it as soon as it stops.
    fn removes_itself(&self) -> bool {
        self.host_config.flag("AutoRemove")
    }
}

impl Resource for Container {
    type State = ContainerState;

    fn id(&self) -> ResourceId {
        ResourceId::new("container", self.0.as_str())
    }

    fn read(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<ContainerState>> {
        Engine::connect(view, minion)?.container(&self.0)
    }

    /// Commands, labels and log options can hold secrets too, so they share one fingerprint.
    fn describe(view: &View, container: &ContainerState) -> Map {
        let mut config = container.config.clone();
        let environment = config.remove("Env").unwrap_or_default();
        let settings = Value::from(vec![config, container.host_config.clone()]);
        let networks = container.networks.iter().map(|(network, endpoint)| (network.as_str(), endpoint.request()));
        map! {
            "id" => &container.id,
            "image" => &container.image,
            "status" => container.status.word(),
            "environment" => fingerprinted(view, &environment),
            "ports" => container.host_config.field("PortBindings"),
            "binds" => container.host_config.field("Binds"),
            "networks" => networks.collect::<Map>(),
            "settings" => view.fingerprint_text(&to_json(&settings)),
        }
    }
}

/// An `Env` list, sorted and with a fingerprint in place of each value.
fn fingerprinted(view: &View, environment: &Value) -> Value {
    let hide = |entry: String| match entry.split_once('=') {
        Some((name, value)) => format!("{name}={}", view.fingerprint_text(value)),
        None => entry,
    };
    let mut entries: Vec<_> =
        environment.as_list().unwrap_or_default().iter().map(Value::to_string).map(hide).collect();
    entries.sort();
    entries.into()
}

impl Engine<'_> {
    pub fn inspect_container(&self, name: &Name) -> CallResult<Option<Map>> {
        if name.could_pass_for_id() && !self.container_names(true)?.contains(name) {
            return Ok(None);
        }
        let details = self.find(Route::new(format!("/containers/{name}/json")))?;
        Ok(details.filter(|details| name.means(&details.text("Name"), &details.text("Id"))))
    }

    pub fn container(&self, name: &Name) -> CallResult<Option<ContainerState>> {
        self.inspect_container(name)?.map(|details| ContainerState::from_details(&details, self.is_podman)).transpose()
    }

    pub fn require_container(&self, name: &Name) -> CallResult<ContainerState> {
        self.container(name)?.ok_or_else(|| no_such("container", name))
    }

    pub fn list_containers(&self, all: bool, filters: &Map) -> CallResult<Vec<Map>> {
        self.get(Route::new("/containers/json").with("all", all).with_filters(filters))?.maps()
    }

    /// In order. The names that links give are left out.
    pub fn container_names(&self, all: bool) -> CallResult<Vec<Name>> {
        let listed = self.list_containers(all, &Map::new())?;
        let names = listed.iter().flat_map(|container| container.texts("Names"));
        let mut names: Vec<Name> = names.filter_map(|name| Name::parse(&name).ok()).collect();
        names.sort();
        Ok(names)
    }
}

impl Findable for Container {
    const KIND: &'static str = "container";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Container> {
        Name::parse(&id.name).ok().map(Container)
    }
}
