//! What the engine can do with containers. A container is addressed by its ID once that is known.

use std::time::{Duration, Instant};

use natron_engine::fail;
use natron_model::{CallError, CallResult};
use natron_value::{Map, map};

use super::settings::Settings;
use super::{ContainerState, Endpoints, Status};
use crate::docker::client::{Control, Document, Engine, PATIENCE, Route, no_such, while_doing};
use crate::docker::names::{Name, Reference};

/// How long a new container must last before the one that it replaces is given up.
const PROBATION: Duration = Duration::from_secs(1);
/// The engine's own wait between asking a container to stop and killing it.
const USUAL_STOP_SECONDS: u64 = 10;

pub fn route(id: &str, operation: &str) -> Route {
    Route::new(format!("/containers/{id}/{operation}"))
}

/// What a container is created from.
#[derive(Clone)]
pub struct Blueprint {
    pub image: Reference,
    pub settings: Settings,
}

pub struct Created {
    pub id: String,
    pub warnings: Vec<String>,
}

/// What a replacement has to do before the old container is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    Exist,
    Start,
    /// It starts, and has not failed a moment later.
    Last,
}

impl Engine<'_> {
    /// `None` once it is gone.
    pub fn status(&self, id: &str) -> CallResult<Option<Status>> {
        Ok(self.container(&Name::new(id)?)?.map(|container| container.status))
    }

    /// Both streams, in the order in which they were written.
    pub fn logs(&self, container: &ContainerState, query: Route) -> CallResult<String> {
        let content = self.get(query)?.bytes()?;
        let written = if container.config.flag("Tty") { content } else { super::exec::Streams::split(&content)?.both };
        Ok(String::from_utf8_lossy(&written).into_owned())
    }
}

impl Control<'_> {
    /// Creates a container on its networks, or nothing at all.
    pub fn create_container(&self, name: Option<&Name>, blueprint: &Blueprint) -> CallResult<Created> {
        let Blueprint { image, settings } = blueprint;
        self.create_from(
            name,
            settings.request(image),
            settings.endpoints(self.is_podman).as_ref(),
            settings.first_network(),
        )
    }

    /// The request itself has already set up the network `first`.
    fn create_from(
        &self,
        name: Option<&Name>,
        request: Map,
        networks: Option<&Endpoints>,
        first: Option<Name>,
    ) -> CallResult<Created> {
        let answer = self.post(Route::new("/containers/create").with_optional("name", name), request)?.map()?;
        let created = Created { id: answer.text("Id"), warnings: answer.texts("Warnings") };
        if let Some(networks) = networks
            && let Err(error) = self.join_only(&created.id, networks, first)
        {
            return Err(self.discard(&created.id, error));
        }
        Ok(created)
    }

    fn join_only(&self, id: &str, networks: &Endpoints, first: Option<Name>) -> CallResult<()> {
        let joined = self.require_container(&Name::new(id)?)?.networks;
        for (network, endpoint) in networks {
            if !joined.contains_key(network) {
                self.connect(id, network, endpoint)?;
            } else if first.as_ref() != Some(network) {
                self.disconnect(id, network)?;
                self.connect(id, network, endpoint)?;
            }
        }
        let mut unwanted =
            joined.keys().filter(|network| !networks.contains_key(network) && !network.is_network_mode());
        unwanted.try_for_each(|network| self.disconnect(id, network))
    }

    /// Removes a container that was only just created, and gives back the reason for that.
    fn discard(&self, id: &str, reason: CallError) -> CallError {
        match self.remove_container(id, true, false) {
            Ok(()) => reason,
            Err(error) => CallError::failed(format!("{reason}. The new container {id} could not be removed: {error}")),
        }
    }

    /// The old container is only removed once the new one has given its proof. Otherwise it is put back.
    pub fn replace_container(
        &self,
        name: &Name,
        blueprint: &Blueprint,
        proof: Proof,
        stop_seconds: Option<u64>,
    ) -> CallResult<Created> {
        let details = self.inspect_container(name)?.ok_or_else(|| no_such("container", name))?;
        let old = ContainerState::from_details(&details, self.is_podman)?;
        let suffix = fastrand::u32(..);
        let new_name = Name::new(&format!("{}-new-{suffix:08x}", old.name))?;
        let old_name = Name::new(&format!("{}-old-{suffix:08x}", old.name))?;

        let mut new = self.create_container(Some(&new_name), blueprint)?;
        let swap = || {
            self.rename(&old.id, &old_name)?;
            self.rename(&new.id, &old.name)?;
            self.stop(&old, stop_seconds)?;
            self.prove(&new.id, proof)
        };
        if let Err(error) = swap() {
            // A container that removes itself can hold on to the name for a moment. This frees it, if it still has it.
            let _ = self.rename(&new.id, &new_name);
            let error = self.discard(&new.id, error);
            return fail(match self.restore(&old, &old_name) {
                Ok(()) => format!("{error}. The old container was put back"),
                Err(failure) => format!("{error}. The old container, {}, could not be put back: {failure}", old.id),
            });
        }
        let has_removed_itself = old.removes_itself() && old.status != Status::Stopped;
        if !has_removed_itself && let Err(error) = self.remove_container(&old.id, false, false) {
            new.warnings.push(format!("The old container remains as '{old_name}': {error}"));
        }
        Ok(new)
    }

    fn prove(&self, id: &str, proof: Proof) -> CallResult<()> {
        if proof == Proof::Exist {
            return Ok(());
        }
        self.start(id).map_err(while_doing("The new container did not start"))?;
        if proof == Proof::Start {
            return Ok(());
        }
        std::thread::sleep(PROBATION);
        let Some(details) = self.inspect_container(&Name::new(id)?)? else {
            return fail("The new container ended at once");
        };
        let process = details.section("State");
        let code = process.field("ExitCode");
        match (process.flag("Running"), details.flag("RestartCount") || process.flag("Restarting")) {
            (_, true) => fail("The new container ended at once, and was restarted"),
            (false, _) if code.is_truthy() => fail(format!("The new container ended at once with exit code {code}")),
            _ => Ok(()),
        }
    }

    /// `aside` is the name that it was given for the swap.
    fn restore(&self, old: &ContainerState, aside: &Name) -> CallResult<()> {
        let found = self.container(&Name::new(&old.id)?)?;
        let was_stopped = |found: &ContainerState| old.status != Status::Stopped && found.status == Status::Stopped;
        let id = match found.filter(|found| !(old.removes_itself() && was_stopped(found))) {
            Some(found) if found.name == *aside => self.rename(&old.id, &old.name).map(|()| found.id)?,
            Some(found) => found.id,
            // It removed itself when it was stopped, so only its like can be made.
            None => {
                let mut request = old.config.clone();
                request.update(&map! { "Image" => &old.image, "HostConfig" => old.host_config.clone() });
                self.create_from(Some(&old.name), request, Some(&old.networks), None)?.id
            }
        };
        if old.status != Status::Stopped && self.status(&id)? == Some(Status::Stopped) {
            self.start(&id)?;
        }
        if old.status == Status::Paused && self.status(&id)? == Some(Status::Running) {
            self.command(route(&id, "pause"))?.check()?;
        }
        Ok(())
    }

    pub fn rename(&self, id: &str, name: &Name) -> CallResult<()> {
        self.command(route(id, "rename").with("name", name))?.check()
    }

    pub fn start(&self, id: &str) -> CallResult<()> {
        self.command(route(id, "start"))?.check()
    }

    pub fn stop(&self, container: &ContainerState, seconds: Option<u64>) -> CallResult<()> {
        match container.status {
            Status::Stopped => return Ok(()),
            Status::Paused => self.command(route(&container.id, "unpause"))?.check()?,
            Status::Running => {}
        }
        self.with_grace(container, "stop", seconds)
    }

    /// Stops or restarts a container, which has `seconds` to end before it is killed.
    pub fn with_grace(&self, container: &ContainerState, operation: &str, seconds: Option<u64>) -> CallResult<()> {
        // podman reports 0 for a container without a timeout of its own, and would then kill it at once.
        let own = container.config.field("StopTimeout").as_int().filter(|own| *own != 0 || !self.is_podman);
        // A negative timeout means for ever.
        let seconds = seconds.or(own.map_or(Some(USUAL_STOP_SECONDS), |own| u64::try_from(own).ok()));
        let patience = seconds.and_then(|seconds| u32::try_from(seconds).ok());
        let patience = patience.map(|seconds| PATIENCE + Duration::from_secs(seconds.into()));
        self.command_with(route(&container.id, operation).with_optional("t", seconds), &[], patience)?.check()
    }

    pub fn signal(&self, id: &str, signal: &str) -> CallResult<()> {
        self.command(route(id, "kill").with("signal", signal))?.check()
    }

    /// Gives the exit code.
    pub fn wait(&self, id: &str) -> CallResult<i64> {
        let ended = self.command_with(route(id, "wait"), &[], None)?.map()?;
        ended.field("StatusCode").as_int().ok_or_else(|| CallError::failed("The container engine told no exit code"))
    }

    /// One that is already gone is no error.
    pub fn remove_container(&self, id: &str, force: bool, with_volumes: bool) -> CallResult<()> {
        let answer =
            self.delete(Route::new(format!("/containers/{id}")).with("force", force).with("v", with_volumes))?;
        if answer.is_not_found() { Ok(()) } else { answer.check() }
    }

    /// Starts a new container, and gives Salt's report of it. Unless `in_background`, this waits for its end and
    /// leaves it in place, so that its output can be read.
    pub fn run_container(&self, name: Option<&Name>, blueprint: &Blueprint, in_background: bool) -> CallResult<Map> {
        let started = Instant::now();
        let mut blueprint = blueprint.clone();
        if !in_background {
            blueprint.settings.host_config.remove("AutoRemove");
        }
        let old = name.map(|name| self.container(name)).transpose()?.flatten();
        let created = match &old {
            Some(old) => self.replace_container(&old.name, &blueprint, Proof::Start, None)?,
            None => {
                let created = self.create_container(name, &blueprint)?;
                self.start(&created.id).map_err(|error| self.discard(&created.id, error))?;
                created
            }
        };

        let Created { id, mut warnings } = created;
        let container = self.container(&Name::new(&id)?)?;
        let name = name.or(container.as_ref().map(|container| &container.name));
        let mut report = map! { "Id" => &id, "Name" => name.map(Name::as_str) };
        if let Some(old) = old {
            report.insert("Replaces", vec![old.id]);
        }
        if !in_background && let Some(container) = &container {
            report.insert("ExitCode", self.wait(&id)?);
            match self.logs(container, route(&id, "logs").with("stdout", true).with("stderr", true)) {
                Ok(logs) => drop(report.insert("Logs", logs)),
                Err(error) => warnings.push(format!("Failed to get logs from container: {error}")),
            }
        }
        report.insert("Time_Elapsed", started.elapsed().as_secs_f64());
        report.insert("Warnings", warnings);
        Ok(report)
    }
}

/// Why a container that is to be run cannot take the name of this one.
pub fn reason_not_to_replace(old: &ContainerState, replace: bool, force: bool) -> Option<String> {
    let name = &old.name;
    if old.status != Status::Stopped && !(replace && force) {
        return Some(format!(
            "Container '{name}' exists and is running. Run with replace=True and force=True to force removal of the \
             existing container."
        ));
    }
    (!replace).then(|| format!("Container '{name}' exists. Run with replace=True to remove the existing container"))
}

/// Salt's report of a start, a stop or the like.
pub fn transition(old: Status, new: Option<Status>, is_success: bool) -> Map {
    map! { "result" => is_success, "state" => map! { "old" => old.word(), "new" => new.map(Status::word) } }
}
