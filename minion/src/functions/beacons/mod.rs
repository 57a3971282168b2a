//! `beacons.*`: looking at the beacons, and saving them. `edits` has the functions that change them.

mod edits;

use std::sync::Arc;

use natron_config::Beacon;
use natron_config::beacons::BuiltInBeacon;
use natron_model::{CallError, CallResult, Diagnostics, Minion, Registry, arguments};
use natron_value::{Map, Value, map, yaml};

use crate::daemon::beacons::{BeaconRequest, Survey, entries_in};
use crate::python;
use crate::session::Session;

const NO_DAEMON: &str = "The minion's daemon is not running, and only it keeps beacons";

arguments! {
    /// Lists the daemon's beacons with their settings. Without a daemon, lists those that it would have.
    #[nature(read_only)]
    struct List for "beacons.list" | "beacons.list_" {
        /// Whether to return YAML text rather than data.
        return_yaml: bool = true,
        /// Whether to include those in pillar.
        include_pillar: bool = true,
        /// Whether to include the others.
        include_opts: bool = true,
        /// Has no effect.
        _timeout: u32 = 60,
    }

    /// Lists the modules that a beacon can have: those that are built in, synced, or in `salt_python`.
    #[nature(read_only)]
    struct ListAvailable for "beacons.list_available" {
        /// Whether to return YAML text rather than data.
        return_yaml: bool = true,
        /// Has no effect.
        _timeout: u32 = 60,
    }

    /// Returns the settings of a `beacon` or `None`, whether `pillar` has one of that name, the names that are
    /// `unsaved`, and whether a `daemon` is running. Only Natron has it.
    #[nature(read_only, serves_states)]
    struct Inspect for "beacons.inspect" {
        /// The beacon.
        name: Option<String>,
        /// Settings to check. What is wrong with them is returned as `problem`.
        beacon_data: Option<Value>,
    }

    /// Makes the changes to the beacons outlast a restart of the daemon.
    #[nature(serves_states)]
    struct Save for "beacons.save" {
        /// Whether to only tell what would happen.
        test: bool = false,
        /// Has no effect.
        _timeout: u32 = 60,
    }

    /// Makes the daemon take up the beacons in pillar, and returns once they watch. It fails for a mistake in the
    /// settings of a built-in one.
    #[nature(skips_job_limit)]
    struct RefreshBeacons for "saltutil.refresh_beacons" {}
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(list).add(list_available).add(inspect).add(save).add(refresh);
    edits::register(registry);
}

fn report(result: bool, comment: impl Into<String>) -> Map {
    map! { "comment" => comment.into(), "result" => result }
}

/// The beacons, and whether a daemon runs them.
fn survey(session: &Session) -> CallResult<(Survey, bool)> {
    let running = session.job.daemon.beacons(BeaconRequest::Survey)?;
    let mut survey = match &running {
        Some(running) => Survey::from_value(running),
        None => Survey::without_daemon(&session.job.data_dir, &session.opts(), &session.pillar()?)?,
    };
    // With `--local`, the pillar is not the daemon's.
    if session.job.master.line().is_none() {
        survey.pillar = entries_in(&session.pillar()?);
    }
    let mut secrets = session.job.secrets.lock();
    survey.secrets.iter().for_each(|text| secrets.add(text));
    [&survey.own, &survey.pillar].into_iter().for_each(|entries| secrets.learn(entries));
    Ok((survey, running.is_some()))
}

fn ask(session: &Session, request: BeaconRequest) -> CallResult<Value> {
    session.job.daemon.beacons(request)?.ok_or_else(|| CallError::failed(NO_DAEMON))
}

/// Why the daemon could not run a beacon with these settings.
fn problem_with(session: &Arc<Session>, name: &str, entry: &Value) -> Option<String> {
    if name.is_empty() || name == "enabled" {
        return Some(format!("a beacon cannot have the name '{name}'"));
    }
    session.job.secrets.lock().learn(&map! { name => entry });
    match Beacon::parse(name.to_owned(), entry, None) {
        Ok(beacon) => python::check_beacon(session, &beacon).err().map(|error| error.to_string()),
        Err(problems) => Some(Diagnostics(problems).to_string()),
    }
}

fn shown(beacons: Value, as_yaml: bool) -> Value {
    let style = yaml::Style { sort: yaml::Sort::All, ..yaml::Style::default() };
    if as_yaml { yaml::dump(&map! { "beacons" => beacons }.into(), &style).into() } else { beacons }
}

fn list(session: &Arc<Session>, args: List) -> CallResult<Value> {
    let (survey, _) = survey(session)?;
    let mut beacons = if args.include_pillar { survey.pillar } else { Map::new() };
    if args.include_opts {
        beacons.update(&survey.own);
    }
    Ok(shown(beacons.into(), args.return_yaml))
}

fn list_available(session: &Arc<Session>, args: ListAvailable) -> CallResult<Value> {
    Ok(shown(python::available_beacons(session)?.into(), args.return_yaml))
}

fn inspect(session: &Arc<Session>, Inspect { name, beacon_data }: Inspect) -> CallResult<Map> {
    let (survey, has_daemon) = survey(session)?;
    let name = name.unwrap_or_default();
    Ok(map! {
        "beacon" => survey.beacon(&name),
        "pillar" => survey.pillar.contains_key(&name),
        "problem" => beacon_data.and_then(|entry| problem_with(session, &name, &entry)),
        "unsaved" => survey.unsaved.clone(),
        "daemon" => has_daemon,
    })
}

fn save(session: &Arc<Session>, args: Save) -> CallResult<Map> {
    if args.test {
        return Ok(report(true, "Beacons would be saved."));
    }
    Ok(report(true, format!("Beacons saved to {}.", ask(session, BeaconRequest::Save)?)))
}

fn refresh(session: &Arc<Session>, _: RefreshBeacons) -> CallResult<bool> {
    let pillar = session.pillar()?;
    if session.job.master.line().is_some() {
        session.job.daemon.pillar_changed()?;
    }
    session.job.daemon.beacons(BeaconRequest::Edit(Vec::new()))?;
    let wanted = natron_config::Beacons::of(&map! { "beacons" => survey(session)?.0.own }, &pillar);
    let mut problems: Vec<_> = wanted.problems.iter().map(ToString::to_string).collect();
    // One in Python may be yet to be synced.
    for beacon in wanted.enabled.iter().filter(|beacon| BuiltInBeacon::names().any(|name| name == beacon.module)) {
        let refusal = python::check_beacon(session, beacon).err();
        problems.extend(refusal.map(|error| format!("beacon '{}': {error}", beacon.name)));
    }
    if problems.is_empty() { Ok(true) } else { Err(CallError::failed(problems.join("\n"))) }
}
