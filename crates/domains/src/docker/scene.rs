//! What the states see of the engine: in a dry run, as the earlier states would have left it.

use std::collections::BTreeSet;

use natron_engine::{Observer, Proposal, Resource, Simulator};
use natron_model::{CallResult, ResourceId};

use super::client::{Address, Engine};
use super::container::{Container, ContainerState};
use super::names::Name;

const UNITS: [&str; 6] = ["docker", "docker.service", "docker.socket", "podman", "podman.service", "podman.socket"];

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub state: Observer<'a>,
    /// The engine is down, but only a dry run's passing over an earlier state may be the reason.
    is_awaited: bool,
    pub is_podman: bool,
}

/// The containers that a dry run has simulated, since the engine cannot list those.
#[derive(Default)]
struct SimulatedContainers(BTreeSet<Name>);

impl<'a> Scene<'a> {
    /// Fails if the engine is down, unless an earlier state of a dry run may bring it up.
    pub fn of(state: Observer<'a>) -> CallResult<Scene<'a>> {
        let is_touched = |unit: &&str| state.would_exist(&ResourceId::new("unit", *unit)) == Some(true);
        match Address::configured(state.view, state.minion)?.connect(state.view) {
            Ok(engine) => Ok(Scene { state, is_awaited: false, is_podman: engine.is_podman }),
            Err(_) if state.expects_unknown_changes() || UNITS.iter().any(is_touched) => {
                Ok(Scene { state, is_awaited: true, is_podman: false })
            }
            Err(down) => Err(down),
        }
    }

    /// Like [`Observer::propose`].
    pub fn propose(self, decide: impl Fn(Scene<'a>) -> CallResult<Proposal<'a>>) -> Proposal<'a> {
        let proposal = self.state.propose(|state| decide(Scene { state, ..self }));
        if !self.is_awaited {
            return proposal;
        }
        proposal.warn_in_preview(
            "The container engine is down. This preview assumes that an earlier state brings it up, and that it is empty",
        )
    }

    pub fn current<R: Resource>(self, resource: &R) -> CallResult<Option<R::State>> {
        if self.is_awaited { Ok(self.state.simulated(resource).flatten()) } else { self.state.current(resource) }
    }

    pub fn container(self, name: &Name) -> CallResult<Option<ContainerState>> {
        self.current(&Container(name.clone()))
    }

    /// Those for which `is_wanted` holds, whether they run or not.
    pub fn containers(self, is_wanted: impl Fn(&ContainerState) -> bool) -> CallResult<Vec<ContainerState>> {
        let mut names = self.state.scratch(|simulated: &mut SimulatedContainers| simulated.0.clone());
        if !self.is_awaited {
            names.extend(Engine::connect(self.state.view, self.state.minion)?.container_names(true)?);
        }
        let mut containers = Vec::new();
        for name in &names {
            containers.extend(self.container(name)?.filter(&is_wanted));
        }
        Ok(containers)
    }
}

pub fn simulate_container(simulator: &Simulator<'_>, container: ContainerState) {
    simulator.state.scratch(|simulated: &mut SimulatedContainers| simulated.0.insert(container.name.clone()));
    simulator.set(&Container(container.name.clone()), container);
}

/// Changes a container of a dry run, if it would exist.
pub fn simulate_change(
    simulator: &Simulator<'_>,
    name: &Name,
    change: impl FnOnce(&mut ContainerState),
) -> CallResult<()> {
    if let Some(mut container) = Scene::of(simulator.state)?.container(name)? {
        change(&mut container);
        simulate_container(simulator, container);
    }
    Ok(())
}
