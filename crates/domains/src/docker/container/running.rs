//! `docker_container.running`.

use std::time::Duration;

use natron_engine::{Applied, Observer, Outcome, Planned, Proposal, Resource, Ticket, fail};
use natron_model::{CallError, CallResult, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::actions::{CreateContainer, NewContainer, ReplaceContainer, SignalContainer, StartContainer};
use super::compare::Comparison;
use super::operations::{Blueprint, Created};
use super::settings::Settings;
use super::{Container, ContainerState, Endpoint, Endpoints, Status, endpoint};
use crate::docker::client::{Document, while_doing};
use crate::docker::image::{Fetched, Image, ImageState, PullImage};
use crate::docker::names::{Name, Reference, joined};
use crate::docker::network::{Connect, Disconnect, Network};
use crate::docker::scene::Scene;

arguments! {
    /// Makes sure that a container runs with some settings, and replaces one that has others.
    #[secret(environment, env)]
    pub struct Running for "docker_container.running" {
        /// The container.
        name: Name,
        /// Its image, which is pulled if it is missing.
        image: Option<Reference>,
        /// Whether to replace the container even if nothing differs.
        force: bool = false,
        /// What `watch` does: `force` replaces the container, and anything else is a signal to send it.
        watch_action: String = "force",
        /// Whether to start a container that exists. A new one is always started.
        start: bool = true,
        /// How many seconds a container that is replaced has to stop.
        shutdown_timeout: Option<u64>,
        /// How many seconds the engine may stay silent during a pull.
        client_timeout: Duration = 60,
        /// The container's settings, such as `command`, `environment`, `binds`, `port_bindings` and `networks`.
        settings: Settings,
    }
}

pub fn running(state: Observer<'_>, args: Running) -> Planned<'_> {
    plan(state, &args, None)
}

pub fn on_watch(state: Observer<'_>, args: Running) -> Planned<'_> {
    match args.watch_action.clone().as_str() {
        "force" => plan(state, &Running { force: true, ..args }, None),
        signal => plan(state, &Running { force: false, ..args }, Some(signal)),
    }
}

pub fn blueprint(image: Option<&Reference>, settings: &Settings) -> CallResult<Blueprint> {
    let image = image.ok_or_else(|| CallError::failed("The 'image' argument is required"))?;
    Ok(Blueprint { image: image.clone(), settings: settings.clone() })
}

fn plan<'a>(state: Observer<'a>, args: &Running, signal: Option<&str>) -> Planned<'a> {
    let blueprint = blueprint(args.image.as_ref(), &args.settings)?;
    let proposal = Scene::of(state)?.propose(|scene| propose(scene, args, &blueprint, signal));
    Ok(args.settings.warnings.iter().fold(proposal, Proposal::warn).about(&Container(args.name.clone())))
}

pub fn require_networks(scene: Scene<'_>, settings: &Settings) -> CallResult<()> {
    let mut named = settings.endpoints(scene.is_podman).unwrap_or_default();
    if let Some(first) = settings.first_network() {
        named.entry(first).or_default();
    }
    named.remove(&Name::default_network());
    let mut missing = Vec::new();
    for (name, endpoint) in named {
        match scene.current(&Network(name.clone()))? {
            Some(network) => endpoint.check_subnets(&name, &network)?,
            None => missing.push(name),
        }
    }
    if missing.is_empty() {
        Ok(())
    } else {
        fail(format!("The following networks are not present: {}", joined(missing)))
    }
}

/// Why the engine would refuse to create the container.
pub fn missing_containers(scene: Scene<'_>, settings: &Settings) -> CallResult<Vec<String>> {
    let mut reasons = Vec::new();
    for name in settings.needed_containers() {
        if scene.container(&name)?.is_none() {
            reasons.push(format!("The container '{name}' does not exist"));
        }
    }
    Ok(reasons)
}

/// One network on which the container is not as it should be.
struct NetworkChange {
    network: Name,
    is_connected: bool,
    wanted: Option<Endpoint>,
    changes: Map,
}

/// How the container differs from what is wanted.
struct Difference {
    name: Name,
    old: Option<ContainerState>,
    /// In `Config` and `HostConfig`.
    settings: Map,
    networks: Vec<NetworkChange>,
    needs_new: bool,
    needs_start: bool,
    signal: Option<String>,
}

fn propose<'a>(
    scene: Scene<'a>,
    args: &Running,
    blueprint: &Blueprint,
    signal: Option<&str>,
) -> CallResult<Proposal<'a>> {
    require_networks(scene, &args.settings)?;
    let image = scene.current(&Image(blueprint.image.clone()))?;
    let difference = Difference::find(scene, args, image.as_ref(), signal)?;
    let mut proposal = Proposal::previewed_as(difference.preview(args.force, image.as_ref()));
    if !difference.needs_new && image.as_ref().is_some_and(|image| image.may_be_outdated) {
        // Only a dry run gets here. A warning of the preview would be lost, as that is made without the earlier states.
        proposal = proposal.warn("The container will be replaced if an earlier state fetches or builds another image");
    }

    let name = difference.name.clone();
    let pull = PullImage { image: blueprint.image.clone(), patience: args.client_timeout };
    let pull = image.is_none().then(|| proposal.push(pull));
    let new = NewContainer { name: name.clone(), blueprint: blueprint.clone() };
    let creation = match &difference.old {
        None => Some(proposal.push(CreateContainer(new))),
        Some(_) if difference.needs_new => {
            Some(proposal.push(ReplaceContainer { new, starts: args.start, stop_seconds: args.shutdown_timeout }))
        }
        Some(old) if old.status == Status::Paused && args.start => {
            return fail(format!("Container '{name}' is paused, cannot start"));
        }
        Some(_) => {
            proposal = difference.networks.iter().fold(proposal, |proposal, change| change.add_to(proposal, &name));
            None
        }
    };
    if creation.is_some() {
        proposal = proposal.expect_failure(missing_containers(scene, &args.settings)?);
    }
    let proposal = proposal
        .then_all(difference.needs_start.then(|| StartContainer(name.clone())))
        .then_all(difference.signal.clone().map(|signal| SignalContainer { name: name.clone(), signal }));
    if !proposal.makes_changes() {
        let comment = format!("Container '{name}' is already configured as specified");
        return Ok(proposal.done(Outcome::unchanged(comment)));
    }

    let pulling = format!("Failed to pull {}", blueprint.image);
    let must_run = args.start;
    Ok(proposal.done_with(move |applied| {
        let pulled = pull.map(|pull| applied.output(pull)).transpose().map_err(while_doing(pulling))?;
        let now = Container(name).read(applied.view, scene.state.minion)?;
        Ok(difference.report(applied, pulled, creation, now, must_run))
    }))
}

impl Difference {
    fn find(
        scene: Scene<'_>,
        args: &Running,
        image: Option<&ImageState>,
        signal: Option<&str>,
    ) -> CallResult<Difference> {
        let old = scene.container(&args.name)?;
        let comparable = old.as_ref().zip(image).filter(|(old, image)| old.image == image.id && !args.force);
        let settings = comparable.map(|(old, image)| setting_changes(scene, old, &args.settings, image)).transpose()?;
        let needs_new = settings.as_ref().is_none_or(|settings| !settings.is_empty());
        let is_stopped = old.as_ref().is_some_and(|old| old.status == Status::Stopped);
        let networks = match args.settings.endpoints(scene.is_podman) {
            Some(wanted) => network_changes(old.as_ref(), &wanted, scene.is_podman, is_stopped && !args.start),
            None => Vec::new(),
        };
        Ok(Difference {
            name: old.as_ref().map_or(&args.name, |old| &old.name).clone(),
            settings: settings.unwrap_or_default(),
            networks,
            needs_new,
            needs_start: old.is_none() || (is_stopped && args.start && !needs_new),
            signal: signal.filter(|_| !needs_new).map(str::to_owned),
            old,
        })
    }

    fn container_changes(&self) -> Map {
        let mut changes = self.settings.clone();
        if !self.networks.is_empty() {
            let networks = self.networks.iter().map(|change| (change.network.as_str(), change.changes.clone()));
            changes.insert("Networks", networks.collect::<Map>());
        }
        if changes.is_empty() {
            changes
        } else {
            map! { "container" => changes }
        }
    }

    fn preview(&self, force: bool, image: Option<&ImageState>) -> Outcome {
        let name = &self.name;
        if self.needs_new && self.settings.is_empty() {
            let old_image = self.old.as_ref().map(|old| &old.image);
            let new_image = image.map_or(Value::Bool(false), |image| Value::from(&image.id));
            let changes = match force {
                true => map! { "forced_update" => true },
                false => map! { "image" => map! { "old" => old_image, "new" => new_image } },
            };
            let verb = if self.old.is_some() { "replaced" } else { "created" };
            return Outcome::pending(format!("Container '{name}' would be {verb}"), changes);
        }
        let mut comments = vec![match &self.signal {
            _ if self.needs_new => format!("Container '{name}' would be replaced"),
            Some(signal) => format!("Signal {signal} would be sent to container"),
            None => format!("Container '{name}' is already configured as specified"),
        }];
        if !self.networks.is_empty() {
            comments.push("Network configuration would be updated".to_owned());
        }
        if self.needs_start {
            comments.push("Container would be started".to_owned());
        }
        let is_at_rest = comments.len() == 1 && !self.needs_new && self.signal.is_none();
        let verdict = if is_at_rest { Verdict::Succeeded } else { Verdict::Pending };
        Outcome::new(verdict, sentences(&comments), self.container_changes())
    }

    /// `now` is the container after the actions.
    fn report(
        &self,
        applied: &mut Applied<'_>,
        pulled: Option<Fetched>,
        creation: Option<Ticket<Created>>,
        now: Option<ContainerState>,
        must_run: bool,
    ) -> Outcome {
        let name = &self.name;
        let mut changes: Map = pulled.map(|pulled| ("image", pulled.report)).into_iter().collect();
        let mut comments = Vec::new();
        let mut warnings = Vec::new();
        let failure = applied.check().err();
        match creation.map(|creation| applied.output(creation)) {
            Some(Ok(created)) => {
                let mut ids: Map = self.old.iter().map(|old| ("removed", vec![&old.id])).collect();
                ids.insert("added", created.id);
                changes.update(&self.container_changes());
                changes.insert("container_id", ids);
                comments
                    .push(format!("{} container '{name}'", if self.old.is_some() { "Replaced" } else { "Created" }));
                warnings = created.warnings;
            }
            None if failure.is_none() => {
                changes.update(&self.container_changes());
                comments.push(match &self.signal {
                    Some(signal) => {
                        changes.insert("signal", signal);
                        format!("Sent signal {signal} to container")
                    }
                    None => format!("Container '{name}' is already configured as specified"),
                });
                comments.extend(self.networks.iter().map(NetworkChange::comment));
            }
            _ => {}
        }

        let [before, after] = [&self.old, &now].map(|container| container.as_ref().map(|found| found.status.word()));
        if before != after {
            changes.insert("state", map! { "old" => before, "new" => after });
            comments.extend(before.map(|before| format!("State changed from '{before}' to '{}'", Value::from(after))));
        }
        if let Some((old, now)) = self.old.as_ref().zip(now.as_ref()).filter(|(old, now)| old.image != now.image) {
            changes.insert("image", map! { "old" => &old.image, "new" => &now.image });
            comments.push("Container has a new image".to_owned());
        }
        let is_down = must_run && now.is_none_or(|now| now.status != Status::Running);
        let failure = failure.map(|error| error.to_string()).or(is_down.then(|| "Container is not running".to_owned()));
        let verdict = if failure.is_some() { Verdict::Failed } else { Verdict::Succeeded };
        comments.extend(failure);
        Outcome { warnings, ..Outcome::new(verdict, sentences(&comments), changes) }
    }
}

/// As in Salt, a single one has no full stop.
fn sentences(comments: &[String]) -> String {
    comments.join(". ") + if comments.len() > 1 { "." } else { "" }
}

fn setting_changes(scene: Scene<'_>, old: &ContainerState, settings: &Settings, image: &ImageState) -> CallResult<Map> {
    let comparison = Comparison::new(old, settings, &image.config, scene.is_podman);
    let mut changes = comparison.changes(scene.state.view);
    // The engine binds a shared namespace to one container, and not to a later one of the same name.
    for (field, wanted, bound) in comparison.shared_namespaces() {
        if scene.container(&wanted)?.is_some_and(|owner| !bound.means(owner.name.as_str(), &owner.id)) {
            let mut section = changes.section("HostConfig");
            section
                .insert(field, map! { "old" => format!("container:{bound}"), "new" => format!("container:{wanted}") });
            changes.insert("HostConfig", section);
        }
    }
    Ok(changes)
}

fn network_changes(
    old: Option<&ContainerState>,
    wanted: &Endpoints,
    is_podman: bool,
    stays_stopped: bool,
) -> Vec<NetworkChange> {
    let none = Endpoints::new();
    let actual = old.map_or(&none, |old| &old.networks);
    let hostname = old.map(|old| old.config.text("Hostname")).unwrap_or_default();
    let unwanted = actual.keys().filter(|network| !wanted.contains_key(network) && !network.is_network_mode());
    let change = |network: &Name| {
        let wanted = wanted.get(network);
        let actual = actual.get(network).map(|actual| match wanted {
            Some(wanted) if is_podman => actual.completed_from(wanted, stays_stopped),
            _ => actual.clone(),
        });
        let [old, new] = [actual.as_ref(), wanted].map(|endpoint| endpoint.map(|found| found.without_alias(&hostname)));
        let changes = endpoint::changes(old.as_ref(), new.as_ref());
        NetworkChange { network: network.clone(), is_connected: actual.is_some(), wanted: wanted.cloned(), changes }
    };
    // Networks are joined before others are left, so that the container is never cut off.
    wanted.keys().chain(unwanted).map(change).filter(|change| !change.changes.is_empty()).collect()
}

impl NetworkChange {
    fn add_to<'a>(&self, proposal: Proposal<'a>, container: &Name) -> Proposal<'a> {
        let container = container.clone();
        let network = self.network.clone();
        match self.wanted.clone() {
            Some(endpoint) => proposal.then(Connect { container, network, endpoint }),
            None => proposal.then(Disconnect { container, network }),
        }
    }

    fn comment(&self) -> String {
        let network = &self.network;
        match (self.is_connected, &self.wanted) {
            (true, Some(_)) => format!("Reconnected to network '{network}' with updated configuration"),
            (false, Some(_)) => format!("Connected to network '{network}'"),
            (_, None) => format!("Disconnected from network '{network}'"),
        }
    }
}
