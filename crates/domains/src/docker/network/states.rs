//! `docker_network.present` and `docker_network.absent`.

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_model::{CallError, CallResult, arguments};
use natron_value::{Map, Value, map};

use super::Network;
use super::actions::{Connect, CreateNetwork, Disconnect, RemoveNetwork, ReplaceNetwork};
use super::settings::Settings;
use crate::docker::container::{ContainerState, Endpoint, Status};
use crate::docker::input;
use crate::docker::names::{Name, joined};
use crate::docker::scene::Scene;

arguments! {
    /// Makes sure that a network exists with some settings, and replaces one that has others.
    pub struct Present for "docker_network.present" {
        /// The network.
        name: Name,
        /// Running containers to connect to it. When it is replaced, only these are connected again.
        containers: Option<Value>,
        /// Whether its containers are connected again when it is replaced, unless `containers` is given.
        reconnect: bool = true,
        /// The network's settings, such as `driver`, `driver_opts`, `internal`, `labels`, `subnet` and `ipam_pools`.
        settings: Settings,
    }

    /// Disconnects a network's containers, and removes it.
    #[nature(strict_arguments)]
    pub struct Absent for "docker_network.absent" {
        /// The network.
        name: Name,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let listed = args.containers.as_ref().map(input::words).transpose().map_err(CallError::arguments)?;
    let listed = listed.iter().flatten().map(|name| Name::new(name)).collect::<CallResult<Vec<_>>>()?;
    let proposal = Scene::of(state)?.propose(|scene| propose_present(scene, &args, &listed));
    Ok(proposal.about(&Network(args.name.clone())))
}

fn propose_present<'a>(scene: Scene<'a>, args: &Present, listed: &[Name]) -> CallResult<Proposal<'a>> {
    let name = &args.name;
    let Listed { found, warnings } = Listed::look_up(scene, listed)?;
    let create = CreateNetwork { name: name.clone(), settings: args.settings.clone() };
    let newcomers = found.iter().filter(|found| found.status != Status::Stopped && !found.networks.contains_key(name));
    let newcomers: Vec<Name> = newcomers.map(|container| container.name.clone()).collect();

    let mut changes = Map::new();
    let differences = scene.current(&Network(name.clone()))?.map(|network| args.settings.changes(&network));
    let (proposal, comment) = match differences {
        None => {
            changes.insert("created", true);
            (Proposal::pending("Network will be created", Map::new()).then(create), format!("Network '{name}' created"))
        }
        Some(differences) if differences.is_empty() => {
            let comment = format!("Network '{name}' already exists, and is configured as specified");
            let proposal = match newcomers.is_empty() {
                true => Proposal::nothing(&comment),
                false => {
                    Proposal::pending(format!("Containers would be connected: {}", joined(&newcomers)), Map::new())
                }
            };
            (proposal, comment)
        }
        Some(differences) => {
            changes.insert(name.as_str(), differences);
            let preview = Proposal::pending("Network would be recreated with new config", changes.clone());
            let rejoins = |member: &ContainerState| match args.containers {
                Some(_) => found.iter().any(|listed| listed.name == member.name),
                None => args.reconnect,
            };
            let members: Vec<_> =
                members(scene, name)?.into_iter().map(|member| (member.clone(), rejoins(&member))).collect();
            changes.insert("recreated", true);
            for (heading, rejoins) in [("reconnected", true), ("disconnected", false)] {
                let names = members.iter().filter(|member| member.1 == rejoins).map(|(member, _)| &member.name);
                add_names(&mut changes, heading, names);
            }
            let proposal =
                preview.then(ReplaceNetwork { new: create, members }).blocked_by(reason_to_keep(scene, name));
            (proposal, format!("Network '{name}' was replaced with updated config"))
        }
    };
    add_names(&mut changes, "connected", newcomers.iter());
    let connect = |container| Connect { container, network: name.clone(), endpoint: Endpoint::default() };
    let proposal = proposal.then_all(newcomers.into_iter().map(connect)).done(Outcome::changed(comment, changes));
    Ok(warnings.into_iter().fold(proposal, Proposal::warn))
}

/// The containers that a state lists.
struct Listed {
    found: Vec<ContainerState>,
    warnings: Vec<String>,
}

impl Listed {
    fn look_up(scene: Scene<'_>, names: &[Name]) -> CallResult<Listed> {
        let mut found = Vec::new();
        let mut missing = Vec::new();
        for name in names {
            match scene.container(name)? {
                Some(container) => found.push(container),
                None => missing.push(name),
            }
        }
        let stopped = found.iter().filter(|container| container.status == Status::Stopped);
        let problems =
            [("do not exist", joined(missing)), ("are not running", joined(stopped.map(|found| &found.name)))];
        let problems = problems.into_iter().filter(|(_, names)| !names.is_empty());
        let warnings =
            problems.map(|(problem, names)| format!("The following containers {problem}: {names}.")).collect();
        Ok(Listed { found, warnings })
    }
}

fn add_names<'n>(changes: &mut Map, heading: &str, names: impl Iterator<Item = &'n Name>) {
    let names: Value = names.map(Name::as_str).collect();
    if names.is_truthy() {
        changes.insert(heading, names);
    }
}

/// Those that are stopped count too: they could not start again without the network.
fn members(scene: Scene<'_>, network: &Name) -> CallResult<Vec<ContainerState>> {
    scene.containers(|container| container.networks.contains_key(network))
}

/// The engine would refuse too, but only once all containers had been disconnected.
fn reason_to_keep(scene: Scene<'_>, name: &Name) -> Option<String> {
    let is_predefined =
        name.is_network_mode() || *name == Name::default_network() || (scene.is_podman && name.as_str() == "podman");
    is_predefined.then(|| format!("Failed to remove network: {name} is a pre-defined network and cannot be removed"))
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let name = &args.name;
    let network = Network(name.clone());
    let proposal = Scene::of(state)?.propose(|scene| {
        if scene.current(&network)?.is_none() {
            return Ok(Proposal::nothing(format!("Network '{name}' already absent")));
        }
        let members = members(scene, name)?;
        let mut changes = map! { "removed" => true };
        add_names(&mut changes, "disconnected", members.iter().map(|member| &member.name));
        Ok(Proposal::pending(format!("Network '{name}' will be removed"), Map::new())
            .then_all(members.into_iter().map(|member| Disconnect { container: member.name, network: name.clone() }))
            .then(RemoveNetwork(name.clone()))
            .done(Outcome::changed(format!("Removed network '{name}'"), changes))
            .blocked_by(reason_to_keep(scene, name)))
    });
    Ok(proposal.about(&network))
}
