//! The actions on containers.

use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, ResourceState, Undo};
use natron_value::Map;

use super::compare::with_defaults;
use super::operations::{Blueprint, Created, Proof};
use super::{Container, ContainerState, Endpoint, Status, endpoint};
use crate::docker::client::{Control, Document, while_doing};
use crate::docker::image::{Image, ImageState};
use crate::docker::names::Name;
use crate::docker::scene::{Scene, simulate_change, simulate_container};
use crate::docker::volume::{Volume, VolumeState};

/// A container that is to be created.
pub struct NewContainer {
    pub name: Name,
    pub blueprint: Blueprint,
}

impl NewContainer {
    fn resources(&self) -> Resources {
        let volumes = self.blueprint.settings.named_volumes().into_iter().map(Volume);
        Resources::of(Container(self.name.clone())).and_all(volumes)
    }

    fn simulate(&self, simulator: &Simulator<'_>, status: Status) -> CallResult<()> {
        let scene = Scene::of(simulator.state)?;
        let Blueprint { image, settings } = &self.blueprint;
        let volumes = settings.named_volumes();
        for volume in volumes.iter().cloned().map(Volume) {
            if scene.current(&volume)?.is_none() {
                simulator.set(&volume, VolumeState::plain());
            }
        }
        let first = settings.first_network().map(|network| endpoint::usual_name(network, scene.is_podman));
        let by_default = || first.into_iter().map(|network| (network, Endpoint::default())).collect();
        let image = scene.current(&Image(image.clone()))?.unwrap_or_else(|| ImageState::awaited(image));
        let container = ContainerState {
            id: String::new(),
            name: self.name.clone(),
            image: image.id,
            status,
            networks: settings.endpoints(scene.is_podman).unwrap_or_else(by_default),
            volumes,
            config: with_defaults(&settings.stamped_config(), &image.config),
            host_config: settings.host_config.clone(),
        };
        simulate_container(simulator, container);
        Ok(())
    }
}

pub struct CreateContainer(pub NewContainer);

impl Action for CreateContainer {
    type Output = Created;

    fn resources(&self, _: &View) -> Resources {
        self.0.resources()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("removing the container loses what has been written in it since")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.0.simulate(simulator, Status::Stopped)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Created> {
        Control::for_action(actor)?.create_container(Some(&self.0.name), &self.0.blueprint)
    }
}

pub struct ReplaceContainer {
    pub new: NewContainer,
    pub starts: bool,
    pub stop_seconds: Option<u64>,
}

impl Action for ReplaceContainer {
    type Output = Created;

    fn resources(&self, _: &View) -> Resources {
        self.new.resources()
    }

    fn undo(&self) -> Undo {
        Undo::impossible("the old container is gone, with its files and the values of its environment")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.new.simulate(simulator, if self.starts { Status::Running } else { Status::Stopped })
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Created> {
        let NewContainer { name, blueprint } = &self.new;
        let proof = if self.starts { Proof::Last } else { Proof::Exist };
        let replaced = Control::for_action(actor)?.replace_container(name, blueprint, proof, self.stop_seconds);
        replaced.map_err(while_doing(format!("Failed to replace container '{name}'")))
    }
}

/// It replaces a container of that name.
pub struct RunContainer {
    pub new: NewContainer,
    pub in_background: bool,
}

impl Action for RunContainer {
    /// Salt's report.
    type Output = Map;

    fn resources(&self, _: &View) -> Resources {
        self.new.resources()
    }

    fn undo(&self) -> Undo {
        Undo::impossible("nobody knows what the container did")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let host_config = &self.new.blueprint.settings.host_config;
        if ["Binds", "Mounts", "Privileged"].iter().any(|field| host_config.flag(field)) {
            simulator.note_unknown_changes();
        }
        self.new.simulate(simulator, if self.in_background { Status::Running } else { Status::Stopped })
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        let NewContainer { name, blueprint } = &self.new;
        let report = Control::for_action(actor)?.run_container(Some(name), blueprint, self.in_background);
        report.map_err(while_doing("Encountered error running container"))
    }
}

pub struct StartContainer(pub Name);

impl Action for StartContainer {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Container(self.0.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("stopping the container does not take back what it has done")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulate_change(simulator, &self.0, |container| container.status = Status::Running)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let engine = Control::for_action(actor)?;
        let started = engine.start(&engine.require_container(&self.0)?.id);
        started.or_else(|error| fail(format!("Failed to start container '{}': '{error}'", self.0)))
    }
}

pub struct StopContainer {
    pub container: ContainerState,
    pub seconds: Option<u64>,
}

impl Action for StopContainer {
    /// Its status afterwards, unless it has removed itself.
    type Output = Option<Status>;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Container(self.container.name.clone()))
    }

    fn undo(&self) -> Undo {
        if self.container.removes_itself() {
            return Undo::impossible("the container removes itself when it stops");
        }
        Undo::best_effort("its processes start afresh")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        if self.container.removes_itself() {
            simulator.remove(&Container(self.container.name.clone()));
        } else {
            simulate_container(simulator, ContainerState { status: Status::Stopped, ..self.container.clone() });
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Option<Status>> {
        let engine = Control::for_action(actor)?;
        let failure = format!("Failed to stop container '{}'", self.container.name);
        engine.stop(&self.container, self.seconds).map_err(while_doing(&failure))?;
        match engine.status(&self.container.id)? {
            Some(Status::Running | Status::Paused) => fail(failure),
            status => Ok(status),
        }
    }
}

pub struct SignalContainer {
    pub name: Name,
    pub signal: String,
}

impl Action for SignalContainer {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::impossible("a signal cannot be taken back")
    }

    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    /// The container usually looks the same afterwards, so the record names the signal.
    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let engine = Control::for_action(actor)?;
        let container = engine.require_container(&self.name)?;
        engine.signal(&container.id, &self.signal).map_err(while_doing("Failed to signal container"))?;
        let before = Container::describe(actor.host, &container);
        let mut after = before.clone();
        after.insert("signal", self.signal);
        actor.record(Container(self.name).id(), ResourceState::Present(before), ResourceState::Present(after));
        Ok(())
    }
}

pub struct RemoveContainer {
    pub name: Name,
    pub force: bool,
}

impl Action for RemoveContainer {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Container(self.name.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::impossible("the container is gone, with its files and the values of its environment")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.remove(&Container(self.name.clone()));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let engine = Control::for_action(actor)?;
        let Some(container) = engine.container(&self.name)? else { return Ok(()) };
        let removed = engine.remove_container(&container.id, self.force, false);
        removed.map_err(while_doing(format!("Failed to remove container '{}'", self.name)))
    }
}
