//! The `docker.*` functions for networks.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Keywords, Registry, arguments};
use natron_value::{Map, Value, map};

use super::settings::Settings;
use crate::docker::client::{Control, Document, Engine};
use crate::docker::container::Endpoint;
use crate::docker::input::{self, Given};
use crate::docker::names::Name;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(networks).add(inspect).add(connected).add(create).add(remove).add(connect).add(disconnect);
}

arguments! {
    /// Lists the networks with their details.
    #[nature(read_only, varies)]
    struct Networks for "docker.networks" {
        /// Only those with these names.
        names: Option<Value>,
        /// Only those with these IDs.
        ids: Option<Value>,
    }

    /// Returns the details of a network.
    #[nature(read_only, varies)]
    struct Inspect for "docker.inspect_network" {
        /// The network.
        network_id: Name,
    }

    /// Lists the containers on a network.
    #[nature(read_only, varies)]
    struct Connected for "docker.connected" {
        /// The network.
        name: Name,
        /// Whether to return a mapping of each to its ID and addresses.
        verbose: bool = false,
    }

    /// Creates a network.
    struct Create for "docker.create_network" {
        /// Its name.
        name: Name,
        /// The network's settings, as for the state `docker_network.present`.
        settings: Settings,
    }

    /// Removes a network.
    struct Remove for "docker.remove_network" {
        /// The network.
        network_id: Name,
    }

    /// Connects a container to a network.
    struct Connect for "docker.connect_container_to_network" {
        /// The container.
        container: Name,
        /// The network.
        net_id: Name,
        /// `aliases`, `links`, `ipv4_address`, `ipv6_address` and `link_local_ips`.
        settings: Keywords,
    }

    /// Disconnects a container from a network.
    struct Disconnect for "docker.disconnect_container_from_network" {
        /// The container.
        container: Name,
        /// The network.
        network_id: Name,
    }
}

fn networks(context: &Context, args: Networks) -> CallResult<Vec<Map>> {
    let engine = Engine::for_function(context)?;
    let mut filters =
        map! { "name" => args.names.as_ref().map(input::items), "id" => args.ids.as_ref().map(input::items) };
    filters.retain(|_, values| values.is_truthy());
    // Docker's list leaves out each network's containers.
    let mut networks = engine.list_networks(&filters)?;
    for network in &mut networks {
        if let Some(details) = engine.inspect_network(&Name::new(&network.text("Id"))?)? {
            network.insert("Containers", details.section("Containers"));
        }
    }
    Ok(networks)
}

fn inspect(context: &Context, args: Inspect) -> CallResult<Map> {
    Engine::for_function(context)?.require_network(&args.network_id)
}

fn connected(context: &Context, args: Connected) -> CallResult<Value> {
    let mut by_name = Map::new();
    for (id, member) in Engine::for_function(context)?.require_network(&args.name)?.section("Containers") {
        let Value::Map(mut member) = member else { continue };
        member.insert("Id", id);
        by_name.insert(member.remove("Name"), member);
    }
    Ok(if args.verbose { by_name.into() } else { by_name.keys().collect() })
}

fn create(context: &Context, args: Create) -> CallResult<Map> {
    Control::for_function(context)?.create_network(&args.name, args.settings.request())
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    Control::for_function(context)?.remove_network(&args.network_id).map(|()| true)
}

fn connect(context: &Context, args: Connect) -> CallResult<bool> {
    let endpoint = Given::new(args.settings.0.into(), &[]).and_then(Endpoint::parse);
    let endpoint = endpoint.map_err(|reason| CallError::arguments(format!("The connection {reason}")))?;
    let engine = Control::for_function(context)?;
    engine.connect(&engine.require_container(&args.container)?.id, &args.net_id, &endpoint).map(|()| true)
}

fn disconnect(context: &Context, args: Disconnect) -> CallResult<bool> {
    let engine = Control::for_function(context)?;
    engine.disconnect(&engine.require_container(&args.container)?.id, &args.network_id).map(|()| true)
}
