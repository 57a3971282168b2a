//! `docker_container.run`, `stopped` and `absent`, and the reaction to `watch`.

use std::time::Duration;

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{Arguments, CallResult, Keywords, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::actions::{NewContainer, RemoveContainer, RunContainer, StopContainer};
use super::operations::{Blueprint, reason_not_to_replace, transition};
use super::running::{self, blueprint, missing_containers, require_networks};
use super::settings::Settings;
use super::{Container, ContainerState, Status};
use crate::docker::client::{Document, while_doing};
use crate::docker::image::{Image, PullImage};
use crate::docker::names::{Name, Reference, joined};
use crate::docker::scene::Scene;

arguments! {
    /// Runs a new container once.
    #[unsupported(watch_action, start, shutdown_timeout)]
    #[secret(environment, env)]
    pub struct Run for "docker_container.run" {
        /// The container.
        name: Name,
        /// Its image, which is pulled if it is missing.
        image: Option<Reference>,
        /// Whether to go on without waiting for its end.
        bg: bool = false,
        /// Whether an exit code other than 0 fails the state.
        failhard: bool = true,
        /// Whether to replace a container of that name.
        replace: bool = false,
        /// Whether to replace it even if it is running.
        force: bool = false,
        /// How many seconds the engine may stay silent during a pull.
        client_timeout: Duration = 60,
        /// The container's settings, as for `docker_container.running`.
        settings: Settings,
    }

    /// Stops containers.
    pub struct Stopped for "docker_container.stopped" {
        /// The container, unless `containers` is given.
        name: String,
        /// Several containers.
        containers: Option<Vec<Name>>,
        /// How many seconds each has to stop before it is killed.
        shutdown_timeout: Option<u64>,
        /// Whether to stop one that is paused too.
        unpause: bool = false,
        /// Whether one that does not exist fails the state.
        error_on_absent: bool = true,
    }

    /// Removes a container.
    #[nature(strict_arguments)]
    pub struct Absent for "docker_container.absent" {
        /// The container.
        name: Name,
        /// Whether to remove it even if it is running.
        force: bool = false,
    }

    /// Replaces or signals a running container, or repeats the state.
    pub struct Watch for "docker_container.mod_watch" {
        /// As for `docker_container.run`.
        failhard: Option<Value>,
        /// The state's other arguments.
        arguments: Keywords,
    }
}

pub fn on_watch(state: Observer<'_>, args: Watch) -> Planned<'_> {
    fn bound<A: Arguments>(arguments: &Map) -> CallResult<A> {
        A::from_bound(A::SIGNATURE.bind(&[], arguments)?)
    }
    let mut arguments = args.arguments.0;
    match state.chunk.function.as_str() {
        "running" => running::on_watch(state, bound(&arguments)?),
        "stopped" => stopped(state, bound(&arguments)?),
        "run" => {
            arguments.insert("failhard", args.failhard);
            run(state, bound(&arguments)?)
        }
        other => fail(format!("watch requisite is not implemented for {other}")),
    }
}

pub fn run(state: Observer<'_>, args: Run) -> Planned<'_> {
    let blueprint = blueprint(args.image.as_ref(), &args.settings)?;
    let proposal = Scene::of(state)?.propose(|scene| propose_run(scene, &args, &blueprint));
    Ok(args.settings.warnings.iter().fold(proposal, Proposal::warn).about(&Container(args.name.clone())))
}

fn propose_run<'a>(scene: Scene<'a>, args: &Run, blueprint: &Blueprint) -> CallResult<Proposal<'a>> {
    require_networks(scene, &args.settings)?;
    let place = if args.bg { " in the background" } else { "" };
    let mut proposal = Proposal::pending(format!("Container would be run{place}"), Map::new());
    let is_missing = scene.current(&Image(blueprint.image.clone()))?.is_none();
    let pull =
        is_missing.then(|| proposal.push(PullImage { image: blueprint.image.clone(), patience: args.client_timeout }));
    let new = NewContainer { name: args.name.clone(), blueprint: blueprint.clone() };
    let run = proposal.push(RunContainer { new, in_background: args.bg });
    if !args.bg && args.settings.host_config.flag("AutoRemove") {
        proposal.push(RemoveContainer { name: args.name.clone(), force: false });
    }

    let pulling = format!("Failed to pull {}", blueprint.image);
    let fails_with_it = args.failhard;
    let proposal = proposal.done_with(move |applied| {
        pull.map(|pull| applied.output(pull)).transpose().map_err(while_doing(pulling))?;
        let report = applied.output(run)?;
        let Some(code) = report.field("ExitCode").as_int() else {
            return Ok(Outcome::changed("Container was run in the background", report));
        };
        let verdict = if fails_with_it && code != 0 { Verdict::Failed } else { Verdict::Succeeded };
        Ok(Outcome::new(verdict, format!("Container ran and exited with a return code of {code}"), report))
    });
    let obstacle = scene.container(&args.name)?.and_then(|old| reason_not_to_replace(&old, args.replace, args.force));
    let obstacle = obstacle.map(|reason| format!("Encountered error running container: {reason}"));
    Ok(proposal.expect_failure(missing_containers(scene, &args.settings)?).blocked_by(obstacle))
}

pub fn stopped(state: Observer<'_>, args: Stopped) -> Planned<'_> {
    let targets = match &args.containers {
        Some(containers) => containers.clone(),
        None => vec![Name::new(&args.name)?],
    };
    let proposal = Scene::of(state)?.propose(|scene| propose_stopped(scene, &targets, &args));
    Ok(proposal.about_all(targets.iter().map(|name| Container(name.clone()).id())))
}

fn propose_stopped<'a>(scene: Scene<'a>, targets: &[Name], args: &Stopped) -> CallResult<Proposal<'a>> {
    let mut absent = Vec::new();
    let mut active: Vec<ContainerState> = Vec::new();
    for name in targets {
        match scene.container(name)? {
            None => absent.push(name),
            Some(container) if container.status != Status::Stopped => active.push(container),
            Some(_) => {}
        }
    }
    let paused = joined(active.iter().filter(|found| found.status == Status::Paused).map(|found| &found.name));
    let mut errors = Vec::new();
    if args.error_on_absent && !absent.is_empty() {
        errors.push(format!("The following container(s) are absent: {}", joined(&absent)));
    }
    if !args.unpause && !paused.is_empty() {
        errors.push(format!("The following container(s) are paused: {paused}"));
    }
    if !errors.is_empty() {
        return fail(errors.join(". "));
    }
    if active.is_empty() {
        let condition = if absent.is_empty() { "not running" } else { "absent or not running" };
        return Ok(Proposal::nothing(match targets {
            [name] => format!("Container '{name}' is {condition}"),
            _ => format!("All specified containers are {condition}"),
        }));
    }

    let names = joined(active.iter().map(|container| &container.name));
    let mut proposal = Proposal::pending(format!("The following container(s) will be stopped: {names}"), Map::new());
    let mut stops = Vec::new();
    for container in active {
        let ticket = proposal.push(StopContainer { container: container.clone(), seconds: args.shutdown_timeout });
        stops.push((container, ticket));
    }
    Ok(proposal.keep_going().done_with(move |applied| {
        let mut changes = Map::new();
        for (container, ticket) in stops {
            if let Ok(status) = applied.output(ticket) {
                changes.insert(container.name.as_str(), transition(container.status, status, true));
            }
        }
        let errors: Vec<String> = applied.errors().map(ToString::to_string).collect();
        Ok(match errors.is_empty() {
            true => Outcome::changed(format!("The following container(s) were stopped: {names}"), changes),
            false => Outcome::failed(errors.join("; ")).with_changes(changes),
        })
    }))
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let name = &args.name;
    let proposal = Scene::of(state)?.propose(|scene| {
        let Some(container) = scene.container(name)? else {
            return Ok(Proposal::nothing(format!("Container '{name}' does not exist")));
        };
        let manner = match container.status {
            Status::Stopped => "Successfully",
            _ if args.force => "Forcibly",
            _ => return fail("Container is running, set force to True to forcibly remove it"),
        };
        let changes = map! { "removed" => vec![container.id] };
        Ok(Proposal::pending(format!("Container '{name}' will be removed"), Map::new())
            .then(RemoveContainer { name: container.name, force: args.force })
            .done(Outcome::changed(format!("{manner} removed container '{name}'"), changes)))
    });
    Ok(proposal.about(&Container(name.clone())))
}
