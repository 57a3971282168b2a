//! Networks as resources, and what the engine can do with them.

mod actions;
mod functions;
mod settings;
mod states;

use natron_engine::{Findable, Library, Resource};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};

pub use self::actions::{Connect, Disconnect};
use super::client::{Control, Document, Engine, Route, no_such, to_json};
use super::container::Endpoint;
use super::names::Name;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add_open(states::present).add(states::absent);
    library.watch::<Network>();
}

#[derive(Clone)]
pub struct Network(pub Name);

impl Resource for Network {
    /// The engine's description.
    type State = Map;

    fn id(&self) -> ResourceId {
        ResourceId::new("container_network", self.0.as_str())
    }

    fn read(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<Map>> {
        Engine::connect(view, minion)?.inspect_network(&self.0)
    }

    fn describe(view: &View, network: &Map) -> Map {
        map! {
            "id" => network.field("Id"),
            "driver" => network.field("Driver"),
            "pools" => network.section("IPAM").field("Config"),
            "settings" => view.fingerprint_text(&to_json(&settings::request_for_like(network).into())),
        }
    }
}

impl Engine<'_> {
    fn list_networks(&self, filters: &Map) -> CallResult<Vec<Map>> {
        self.get(Route::new("/networks").with_filters(filters))?.maps()
    }

    pub fn inspect_network(&self, name: &Name) -> CallResult<Option<Map>> {
        let is_meant = |network: &Map| name.means(&network.text("Name"), &network.text("Id"));
        if name.could_pass_for_id() && !self.list_networks(&Map::new())?.iter().any(is_meant) {
            return Ok(None);
        }
        Ok(self.find(Route::new(format!("/networks/{name}")))?.filter(is_meant))
    }

    fn require_network(&self, name: &Name) -> CallResult<Map> {
        self.inspect_network(name)?.ok_or_else(|| no_such("network", name))
    }
}

impl Control<'_> {
    fn create_network(&self, name: &Name, mut request: Map) -> CallResult<Map> {
        request.update(&map! { "Name" => name.as_str(), "CheckDuplicate" => true });
        self.post(Route::new("/networks/create"), request)?.map()
    }

    fn remove_network(&self, name: &Name) -> CallResult<()> {
        self.require_network(name)?;
        self.delete(Route::new(format!("/networks/{name}")))?.check()
    }

    pub fn connect(&self, container_id: &str, network: &Name, endpoint: &Endpoint) -> CallResult<()> {
        endpoint.check_addresses(network, &self.require_network(network)?, container_id)?;
        let request = map! { "Container" => container_id, "EndpointConfig" => endpoint.request() };
        self.post(Route::new(format!("/networks/{network}/connect")), request)?.check()
    }

    /// Docker can also take a stopped container off a network that no longer exists, if it is forced to.
    pub fn disconnect(&self, container_id: &str, network: &Name) -> CallResult<()> {
        let request = map! { "Container" => container_id, "Force" => self.inspect_network(network)?.is_none() };
        self.post(Route::new(format!("/networks/{network}/disconnect")), request)?.check()
    }
}

impl Findable for Network {
    const KIND: &'static str = "container_network";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Network> {
        Name::parse(&id.name).ok().map(Network)
    }
}
