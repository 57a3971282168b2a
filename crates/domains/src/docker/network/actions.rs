//! The actions on networks.

use natron_engine::{Action, Actor, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, Undo};

use super::Network;
use super::settings::{Settings, request_for_like};
use crate::docker::client::{Control, while_doing};
use crate::docker::container::{Container, ContainerState, Endpoint};
use crate::docker::names::Name;
use crate::docker::scene::simulate_change;

pub struct CreateNetwork {
    pub name: Name,
    pub settings: Settings,
}

impl Action for CreateNetwork {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Network(self.name.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&Network(self.name.clone()), self.settings.request());
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let created = Control::for_action(actor)?.create_network(&self.name, self.settings.request());
        created.map(drop).map_err(while_doing(format!("Failed to create network '{}'", self.name)))
    }
}

/// If the new network cannot be made, the old one is made again and gets its containers back.
pub struct ReplaceNetwork {
    pub new: CreateNetwork,
    /// The containers on the old network, each with whether it is to join the new one.
    pub members: Vec<(ContainerState, bool)>,
}

impl ReplaceNetwork {
    /// Tries each that is not on the network. An address that no longer fits gives way to an automatic one.
    fn reconnect(&self, engine: &Control<'_>, everyone: bool) -> CallResult<()> {
        let network = &self.new.name;
        let mut errors = Vec::new();
        for (member, _) in self.members.iter().filter(|(_, rejoins)| everyone || *rejoins) {
            let is_off = engine.container(&member.name)?.is_some_and(|now| !now.networks.contains_key(network));
            let Some(endpoint) = member.networks.get(network).filter(|_| is_off) else { continue };
            let joined = engine.connect(&member.id, network, endpoint);
            if let Err(error) =
                joined.or_else(|_| engine.connect(&member.id, network, &endpoint.with_automatic_addresses()))
            {
                errors.push(format!("Failed to reconnect container '{}': {error}", member.name));
            }
        }
        if errors.is_empty() { Ok(()) } else { fail(errors.join(". ")) }
    }
}

impl Action for ReplaceNetwork {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        self.new.resources(view).and_all(self.members.iter().map(|(member, _)| Container(member.name.clone())))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the network gets a new ID, and its containers may get other addresses")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        for (member, _) in self.members.iter().filter(|(_, rejoins)| !rejoins) {
            Disconnect { container: member.name.clone(), network: self.new.name.clone() }.simulate(simulator)?;
        }
        self.new.simulate(simulator)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let engine = Control::for_action(actor)?;
        let name = &self.new.name;
        let old = engine.require_network(name)?;
        let swap = || {
            self.members.iter().try_for_each(|(member, _)| engine.disconnect(&member.id, name))?;
            engine.remove_network(name)?;
            engine.create_network(name, self.new.settings.request())
        };
        let Err(error) = swap() else { return self.reconnect(&engine, false) };
        let restore = || {
            if engine.inspect_network(name)?.is_none() {
                engine.create_network(name, request_for_like(&old))?;
            }
            self.reconnect(&engine, true)
        };
        fail(match restore() {
            Ok(()) => format!("Failed to replace network '{name}': {error}. The old network was put back"),
            Err(failure) => format!("Failed to replace network '{name}': {error}. Nor could it be put back: {failure}"),
        })
    }
}

pub struct RemoveNetwork(pub Name);

impl Action for RemoveNetwork {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Network(self.0.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the network gets a new ID, and its options and labels are not recorded")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.remove(&Network(self.0.clone()));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Control::for_action(actor)?.remove_network(&self.0).map_err(while_doing("Failed to remove network"))
    }
}

/// It replaces a connection to the same network, and puts that back if the new one is refused.
pub struct Connect {
    pub container: Name,
    pub network: Name,
    pub endpoint: Endpoint,
}

impl Action for Connect {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Container(self.container.clone()))
    }

    fn undo(&self) -> Undo {
        undo_connection()
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulate_change(simulator, &self.container, |container| {
            container.networks.insert(self.network.clone(), self.endpoint.clone());
        })
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let engine = Control::for_action(actor)?;
        let Connect { container, network, endpoint } = &self;
        let failure = format!("Failed to connect container '{container}' to network '{network}'");
        let container = engine.require_container(container)?;
        let Some(old) = container.networks.get(network) else {
            return engine.connect(&container.id, network, endpoint).map_err(while_doing(failure));
        };
        endpoint.check_addresses(network, &engine.require_network(network)?, &container.id)?;
        engine.disconnect(&container.id, network).map_err(while_doing(&failure))?;
        let Err(error) = engine.connect(&container.id, network, endpoint) else { return Ok(()) };
        fail(match engine.connect(&container.id, network, old) {
            Ok(()) => format!("{failure}: {error}. The old connection was put back"),
            Err(second) => format!("{failure}: {error}. Nor could the old connection be put back: {second}"),
        })
    }
}

pub struct Disconnect {
    pub container: Name,
    pub network: Name,
}

impl Action for Disconnect {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Container(self.container.clone()))
    }

    fn undo(&self) -> Undo {
        undo_connection()
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulate_change(simulator, &self.container, |container| drop(container.networks.remove(&self.network)))
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let engine = Control::for_action(actor)?;
        let left = engine.disconnect(&engine.require_container(&self.container)?.id, &self.network);
        left.map_err(while_doing(format!("Failed to disconnect container '{}'", self.container)))
    }
}

fn undo_connection() -> Undo {
    Undo::best_effort("the container may get another address, and its open connections are lost")
}
