//! The `docker.*` functions for containers.

use std::time::{Duration, Instant};

use natron_engine::{Context, fail};
use natron_model::{CallResult, Registry, Secrecy, arguments};
use natron_value::{Map, Value, map};

use super::operations::{Blueprint, reason_not_to_replace, route, transition};
use super::settings::Settings;
use super::{ContainerState, Status};
use crate::docker::client::{Control, Document, Engine, no_such, while_doing};
use crate::docker::functions::name_creation_time;
use crate::docker::names::{Name, Reference};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(ps).add(list).add(exists).add(state).add(inspect).add(pid).add(port).add(logs);
    registry.add(create).add(run_container).add(rm).add(rename).add(signal).add(wait);
    registry.add(start).add(stop).add(restart).add(kill).add(pause).add(unpause);
}

arguments! {
    /// Returns the running containers by ID.
    #[unsupported(host)]
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Ps for "docker.ps" {
        /// The engine's filters, such as `{label: role=web}`.
        filters: Option<Map>,
        /// Whether to include those that are stopped.
        all: bool = false,
        /// Whether to add each one's details, as `Info`.
        verbose: bool = false,
    }

    /// Lists the names of the running containers.
    #[nature(read_only, varies)]
    struct List for "docker.list_containers" {
        /// Whether to include those that are stopped.
        all: bool = false,
    }

    /// Tells whether a container exists.
    #[nature(read_only, varies)]
    struct Exists for "docker.exists" {
        /// The container.
        name: Name,
    }

    /// Returns `running`, `paused` or `stopped`.
    #[nature(read_only, varies)]
    struct State for "docker.state" {
        /// The container.
        name: Name,
    }

    /// Returns the details of a container, its environment among them.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Inspect for "docker.inspect_container" {
        /// The container.
        name: Name,
    }

    /// Returns the ID of a container's first process.
    #[nature(read_only, varies)]
    struct Pid for "docker.pid" {
        /// The container.
        name: Name,
    }

    /// Returns where a container's ports are published.
    #[nature(read_only, varies)]
    struct Port for "docker.port" {
        /// The container.
        name: Name,
        /// Only this port, such as `80` or `53/udp`.
        private_port: Option<String>,
    }

    /// Returns what a container has printed.
    #[unsupported(follow, stream)]
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Logs for "docker.logs" {
        /// The container.
        name: Name,
        /// Whether to include its output.
        stdout: bool = true,
        /// Whether to include its error output.
        stderr: bool = true,
        /// Whether each line starts with its time.
        timestamps: bool = false,
        /// How many of the last lines to return.
        tail: String = "all",
        /// The earliest time, in seconds since 1970.
        since: Option<u64>,
        /// The latest time.
        until: Option<u64>,
    }

    /// Creates a container.
    #[secret(environment, env)]
    struct Create for "docker.create" {
        /// Its image, which is pulled if it is missing.
        image: Reference,
        /// Its name.
        name: Option<Name>,
        /// Whether to start it.
        start: bool = false,
        /// The container's settings, as for the state `docker_container.running`.
        settings: Settings,
        /// How many seconds the engine may stay silent during a pull.
        client_timeout: Duration = 60,
    }

    /// Runs a new container, and returns its output and exit code.
    #[secret(environment, env)]
    struct RunContainer for "docker.run_container" {
        /// Its image, which is pulled if it is missing.
        image: Reference,
        /// Its name.
        name: Option<Name>,
        /// The container's settings, as for the state `docker_container.running`.
        settings: Settings,
        /// How many seconds the engine may stay silent during a pull.
        client_timeout: Duration = 60,
        /// Whether to return without waiting for its end.
        bg: bool = false,
        /// Whether to replace a container of that name.
        replace: bool = false,
        /// Whether to replace it even if it is running.
        force: bool = false,
    }

    /// Removes a container, and returns a list with its ID.
    struct Rm for "docker.rm" {
        /// The container.
        name: Name,
        /// Whether to kill it if it is running.
        force: bool = false,
        /// Whether to remove its anonymous volumes too.
        volumes: bool = false,
        /// Whether to stop it if it is running.
        stop: bool = false,
        /// How many seconds it has to stop.
        timeout: Option<u64>,
    }

    /// Renames a container.
    struct Rename for "docker.rename" {
        /// The container.
        name: Name,
        /// Its new name.
        new_name: Name,
    }

    /// Sends a signal to a container.
    struct Signal for "docker.signal" {
        /// The container.
        name: Name,
        /// The signal's name or number.
        signal: String,
    }

    /// Waits until a container has stopped.
    struct Wait for "docker.wait" {
        /// The container.
        name: Name,
        /// Whether it is a success if the container is already stopped or gone.
        ignore_already_stopped: bool = false,
        /// Whether an exit code other than 0 is a failure.
        fail_on_exit_status: bool = false,
    }

    /// Starts a container.
    struct Start for "docker.start" {
        /// The container.
        name: Name,
    }

    /// Stops a container.
    struct Stop for "docker.stop" {
        /// The container.
        name: Name,
        /// How many seconds it has before it is killed. The default is its own `stop_timeout`, or 10.
        timeout: Option<u64>,
        /// Whether to stop it also if it is paused.
        unpause: bool = false,
    }

    /// Restarts a container.
    struct Restart for "docker.restart" {
        /// The container.
        name: Name,
        /// How many seconds it has before it is killed.
        timeout: u64 = 10,
    }

    /// Kills a container's processes.
    struct Kill for "docker.kill" {
        /// The container.
        name: Name,
    }

    /// Freezes a container's processes.
    struct Pause for "docker.pause" | "docker.freeze" {
        /// The container.
        name: Name,
    }

    /// Lets a paused container go on.
    struct Unpause for "docker.unpause" | "docker.unfreeze" {
        /// The container.
        name: Name,
    }
}

fn ps(context: &Context, args: Ps) -> CallResult<Map> {
    let engine = Engine::for_function(context)?;
    let mut containers = Map::new();
    for mut container in engine.list_containers(args.all, &args.filters.unwrap_or_default())? {
        let id = container.remove("Id").unwrap_or_default();
        name_creation_time(&mut container);
        if args.verbose {
            container.insert("Info", engine.inspect_container(&Name::new(&id.to_string())?)?);
        }
        containers.insert(id, container);
    }
    Ok(containers)
}

fn list(context: &Context, args: List) -> CallResult<Value> {
    Ok(Engine::for_function(context)?.container_names(args.all)?.iter().map(Name::as_str).collect())
}

fn exists(context: &Context, args: Exists) -> CallResult<bool> {
    Ok(Engine::for_function(context)?.inspect_container(&args.name)?.is_some())
}

fn state(context: &Context, args: State) -> CallResult<&'static str> {
    Ok(Engine::for_function(context)?.require_container(&args.name)?.status.word())
}

fn details(context: &Context, name: &Name) -> CallResult<Map> {
    Engine::for_function(context)?.inspect_container(name)?.ok_or_else(|| no_such("container", name))
}

fn inspect(context: &Context, args: Inspect) -> CallResult<Map> {
    details(context, &args.name)
}

fn pid(context: &Context, args: Pid) -> CallResult<Value> {
    Ok(details(context, &args.name)?.section("State").field("Pid"))
}

fn port(context: &Context, args: Port) -> CallResult<Map> {
    let mut ports = details(context, &args.name)?.section("NetworkSettings").section("Ports");
    if let Some(wanted) = args.private_port.map(|wanted| wanted.to_lowercase()) {
        let any_protocol = format!("{wanted}/");
        ports.retain(|port, _| port.as_str().is_some_and(|port| port == wanted || port.starts_with(&any_protocol)));
    }
    Ok(ports)
}

fn logs(context: &Context, args: Logs) -> CallResult<String> {
    let engine = Engine::for_function(context)?;
    let container = engine.require_container(&args.name)?;
    let query = route(&container.id, "logs")
        .with("stdout", args.stdout)
        .with("stderr", args.stderr)
        .with("timestamps", args.timestamps)
        .with("tail", args.tail)
        .with_optional("since", args.since)
        .with_optional("until", args.until);
    engine.logs(&container, query)
}

fn create(context: &Context, args: Create) -> CallResult<Map> {
    let engine = Control::for_function(context)?;
    engine.pull_if_missing(&args.image, args.client_timeout)?;
    let started = Instant::now();
    let blueprint = Blueprint { image: args.image, settings: args.settings };
    let created = engine.create_container(args.name.as_ref(), &blueprint)?;
    let mut report = map! {
        "Id" => &created.id,
        "Warnings" => [created.warnings, blueprint.settings.warnings].concat(),
        "Time_Elapsed" => started.elapsed().as_secs_f64(),
        "Name" => engine.require_container(&Name::new(&created.id)?)?.name.as_str(),
    };
    if args.start {
        engine.start(&created.id).map_err(while_doing("Failed to start container after creation"))?;
        report.insert("Started", true);
    }
    Ok(report)
}

fn run_container(context: &Context, args: RunContainer) -> CallResult<Map> {
    let engine = Control::for_function(context)?;
    let old = args.name.as_ref().map(|name| engine.container(name)).transpose()?.flatten();
    if let Some(reason) = old.and_then(|old| reason_not_to_replace(&old, args.replace, args.force)) {
        return fail(reason);
    }
    engine.pull_if_missing(&args.image, args.client_timeout)?;
    let blueprint = Blueprint { image: args.image, settings: args.settings };
    let mut report = engine.run_container(args.name.as_ref(), &blueprint, args.bg)?;
    if !args.bg && blueprint.settings.host_config.flag("AutoRemove") {
        engine.remove_container(&report.text("Id"), false, true)?;
    }
    report.insert("Warnings", [report.texts("Warnings"), blueprint.settings.warnings].concat());
    Ok(report)
}

fn rm(context: &Context, args: Rm) -> CallResult<Vec<String>> {
    let engine = Control::for_function(context)?;
    let container = engine.require_container(&args.name)?;
    if container.status != Status::Stopped && !args.force {
        if !args.stop {
            return fail(format!(
                "Container '{}' is running, use force=True to forcibly remove this container",
                args.name
            ));
        }
        engine.stop(&container, args.timeout)?;
        if container.removes_itself() {
            return Ok(vec![container.id]);
        }
    }
    engine.remove_container(&container.id, args.force, args.volumes)?;
    Ok(vec![container.id])
}

fn rename(context: &Context, args: Rename) -> CallResult<bool> {
    let engine = Control::for_function(context)?;
    engine.rename(&engine.require_container(&args.name)?.id, &args.new_name).map(|()| true)
}

fn signal(context: &Context, args: Signal) -> CallResult<bool> {
    let engine = Control::for_function(context)?;
    engine.signal(&engine.require_container(&args.name)?.id, &args.signal).map(|()| true)
}

fn wait(context: &Context, args: Wait) -> CallResult<Map> {
    let engine = Control::for_function(context)?;
    let name = &args.name;
    let Some(container) = engine.container(name)? else {
        return Ok(map! { "result" => args.ignore_already_stopped, "comment" => format!("Container '{name}' absent") });
    };
    let code = engine.wait(&container.id)?;
    let was_stopped = container.status == Status::Stopped;
    let is_success = (args.ignore_already_stopped || !was_stopped) && (code == 0 || !args.fail_on_exit_status);
    let mut report = transition(container.status, engine.status(&container.id)?, is_success);
    report.insert("exit_status", code);
    if was_stopped {
        report.insert("comment", format!("Container '{name}' already stopped"));
    }
    Ok(report)
}

/// Brings a container to the status `goal`, unless it has that or the one in `refusal`, and gives Salt's report.
fn change_status(
    context: &Context,
    name: &Name,
    goal: Status,
    refusal: Option<(Status, &str)>,
    work: impl FnOnce(&Control<'_>, &ContainerState) -> CallResult<()>,
) -> CallResult<Map> {
    let engine = Control::for_function(context)?;
    let container = engine.require_container(name)?;
    let before = container.status;
    let comment = match refusal {
        Some((refused, reason)) if refused == before => format!("Container '{name}' is {}, {reason}", before.word()),
        _ if before == goal => format!("Container '{name}' already {}", goal.word()),
        _ => {
            work(&engine, &container)?;
            let after = engine.status(&container.id)?;
            return Ok(transition(before, after, after.unwrap_or(Status::Stopped) == goal));
        }
    };
    let mut report = transition(before, Some(before), false);
    report.insert("comment", comment);
    Ok(report)
}

fn start(context: &Context, args: Start) -> CallResult<Map> {
    let refusal = Some((Status::Paused, "cannot start"));
    change_status(context, &args.name, Status::Running, refusal, |engine, container| engine.start(&container.id))
}

fn stop(context: &Context, args: Stop) -> CallResult<Map> {
    let refusal = (!args.unpause).then_some((Status::Paused, "run with unpause=True to unpause before stopping"));
    change_status(context, &args.name, Status::Stopped, refusal, |engine, container| {
        engine.stop(container, args.timeout)
    })
}

fn kill(context: &Context, args: Kill) -> CallResult<Map> {
    change_status(context, &args.name, Status::Stopped, None, |engine, container| {
        engine.signal(&container.id, "SIGKILL")
    })
}

fn pause(context: &Context, args: Pause) -> CallResult<Map> {
    let refusal = Some((Status::Stopped, "cannot pause"));
    change_status(context, &args.name, Status::Paused, refusal, |engine, container| {
        engine.command(route(&container.id, "pause"))?.check()
    })
}

fn unpause(context: &Context, args: Unpause) -> CallResult<Map> {
    let refusal = Some((Status::Stopped, "cannot unpause"));
    change_status(context, &args.name, Status::Running, refusal, |engine, container| {
        engine.command(route(&container.id, "unpause"))?.check()
    })
}

fn restart(context: &Context, args: Restart) -> CallResult<Map> {
    let engine = Control::for_function(context)?;
    let container = engine.require_container(&args.name)?;
    engine.with_grace(&container, "restart", Some(args.timeout))?;
    let after = engine.status(&container.id)?;
    let is_running = after == Some(Status::Running);
    let mut report = transition(container.status, after, is_running);
    if is_running {
        report.insert("restarted", true);
    }
    Ok(report)
}
