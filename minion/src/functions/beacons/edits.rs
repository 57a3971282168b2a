//! The functions that add, change and remove beacons. A beacon in pillar can only be changed there.

use std::sync::Arc;

use natron_config::beacons::{MOST_BEACONS, count};
use natron_domains::beacon::settings::{is_same_entry, switched};
use natron_domains::support::text::unified_diff;
use natron_model::{Call, CallResult, Registry, arguments};
use natron_value::{Map, Value, map};

use super::{ask, problem_with, report, survey};
use crate::daemon::beacons::BeaconRequest;
use crate::daemon::schedule::Edit;
use crate::session::Session;

/// Declares functions that also take `test` and `timeout`.
macro_rules! edits {
    ($($(#[doc = $doc:literal])* #[nature($($nature:ident),*)] $name:ident for $function:literal {
        $($(#[doc = $field_doc:literal])* $field:ident: $type:ident,)*
    })*) => {
        arguments! {$(
            $(#[doc = $doc])*
            #[nature($($nature),*)]
            struct $name for $function {
                $($(#[doc = $field_doc])* $field: $type,)*
                /// Whether to only tell what would happen.
                test: bool = false,
                /// Has no effect.
                _timeout: u32 = 60,
            }
        )*}
    };
}

edits! {
    /// Adds a beacon, and returns once it watches. It lasts until the daemon ends, unless `beacons.save` follows.
    #[nature(serves_states)]
    Add for "beacons.add" {
        /// The beacon.
        name: String,
        /// Its list of settings, such as `[{percent: 90%}, {interval: 60}]`.
        beacon_data: Value,
    }

    /// Replaces the settings of a beacon, which then starts afresh.
    #[nature(serves_states)]
    Modify for "beacons.modify" {
        /// The beacon.
        name: String,
        /// Its new list of settings.
        beacon_data: Value,
    }

    /// Removes a beacon.
    #[nature(serves_states)]
    Delete for "beacons.delete" {
        /// The beacon.
        name: String,
    }

    /// Switches a beacon on.
    #[nature(serves_states)]
    EnableBeacon for "beacons.enable_beacon" {
        /// The beacon.
        name: String,
    }

    /// Switches a beacon off.
    #[nature(serves_states, skips_job_limit)]
    DisableBeacon for "beacons.disable_beacon" {
        /// The beacon.
        name: String,
    }

    /// Lets the beacons run again after `beacons.disable`.
    #[nature(skips_job_limit)]
    Enable for "beacons.enable" {}

    /// Switches all beacons off, also those in pillar.
    #[nature(skips_job_limit)]
    Disable for "beacons.disable" {}

    /// Removes all beacons but those in pillar.
    #[nature(skips_job_limit)]
    Reset for "beacons.reset" {}
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(add).add(modify).add(delete).add(reset);
    registry.add(|session, args: EnableBeacon| switch_one(session, &args.name, true, args.test));
    registry.add(|session, args: DisableBeacon| switch_one(session, &args.name, false, args.test));
    registry.add(|session, args: Enable| switch_all(session, true, args.test));
    registry.add(|session, args: Disable| switch_all(session, false, args.test));
}

/// `None` deletes the entry.
fn set(session: &Session, name: &str, entry: Option<Value>) -> CallResult<()> {
    let secrets = session.job.all_secrets().found_in(&Call::default().arg(entry.clone()));
    ask(session, BeaconRequest::Edit(vec![Edit { name: name.to_owned(), entry, secrets }])).map(drop)
}

fn in_pillar(verb: &str, name: &str) -> CallResult<Map> {
    Ok(report(false, format!("Cannot {verb} beacon item {name}, it is configured in pillar.")))
}

fn add(session: &Arc<Session>, Add { name, beacon_data, test, .. }: Add) -> CallResult<Map> {
    let (survey, _) = survey(session)?;
    if let Some(old) = survey.beacon(&name) {
        return Ok(match is_same_entry(old, &beacon_data) {
            true => report(true, format!("Beacon {name} is already configured.")),
            false => report(false, format!("Beacon {name} is already configured otherwise. Use beacons.modify.")),
        });
    }
    if let Some(problem) = problem_with(session, &name, &beacon_data) {
        return Ok(report(false, format!("Beacon {name} configuration invalid, not adding.\n{problem}")));
    }
    if count(&survey.own) >= MOST_BEACONS {
        return Ok(report(false, format!("A minion can have {MOST_BEACONS} beacons besides those in pillar.")));
    }
    if test {
        return Ok(report(true, format!("Beacon: {name} would be added.")));
    }
    set(session, &name, Some(beacon_data))?;
    Ok(report(true, format!("Added beacon: {name}.")))
}

fn modify(session: &Arc<Session>, Modify { name, beacon_data, test, .. }: Modify) -> CallResult<Map> {
    let (survey, _) = survey(session)?;
    let Some(old) = survey.beacon(&name) else { return Ok(report(false, format!("Beacon {name} is not configured."))) };
    if let Some(problem) = problem_with(session, &name, &beacon_data) {
        return Ok(report(false, format!("Beacon {name} configuration invalid, not modifying.\n{problem}")));
    }
    if is_same_entry(old, &beacon_data) {
        return Ok(report(true, format!("Job {name} in correct state")));
    }
    if survey.pillar.contains_key(&name) {
        return in_pillar("modify", &name);
    }
    let diff = unified_diff(&as_lines(old), &as_lines(&beacon_data));
    let comment = if test {
        format!("Beacon: {name} would be modified.")
    } else {
        set(session, &name, Some(beacon_data))?;
        format!("Modified beacon: {name}.")
    };
    Ok(map! { "comment" => comment, "result" => true, "changes" => map! { "diff" => diff } })
}

fn as_lines(entry: &Value) -> String {
    let settings = entry.one_or_many().iter().filter_map(Value::as_map).flatten();
    settings.map(|(key, value)| format!("{key}:{value}\n")).collect()
}

fn delete(session: &Arc<Session>, Delete { name, test, .. }: Delete) -> CallResult<Map> {
    let (survey, _) = survey(session)?;
    if survey.beacon(&name).is_none() {
        return Ok(report(true, format!("Beacon item {name} not found.")));
    }
    if survey.pillar.contains_key(&name) {
        return in_pillar("delete", &name);
    }
    if test {
        return Ok(report(true, format!("Beacon: {name} would be deleted.")));
    }
    set(session, &name, None)?;
    Ok(report(true, format!("Deleted beacon: {name}.")))
}

fn switch_one(session: &Session, name: &str, enabled: bool, test: bool) -> CallResult<Map> {
    let (verb, done) = if enabled { ("enable", "Enabled") } else { ("disable", "Disabled") };
    let (survey, _) = survey(session)?;
    let Some(old) = survey.beacon(name) else {
        return Ok(report(false, format!("Beacon {name} is not currently configured.")));
    };
    let new = switched(old, enabled);
    let differs = !is_same_entry(old, &new);
    if differs && survey.pillar.contains_key(name) {
        return in_pillar(verb, name);
    }
    if test {
        return Ok(report(true, format!("Beacon {name} would be {verb}d.")));
    }
    if differs {
        set(session, name, Some(new))?;
    }
    Ok(report(true, format!("{done} beacon {name} on minion.")))
}

fn switch_all(session: &Session, enabled: bool, test: bool) -> CallResult<Map> {
    let (state, done) = if enabled { ("enabled", "Enabled") } else { ("disabled", "Disabled") };
    if test {
        return Ok(report(true, format!("Beacons would be {state}.")));
    }
    set(session, "enabled", Some(enabled.into()))?;
    Ok(report(true, format!("{done} beacons on minion.")))
}

fn reset(session: &Arc<Session>, args: Reset) -> CallResult<Map> {
    if args.test {
        return Ok(report(true, "Beacons would be reset."));
    }
    let deletion = |name: &Value| Edit { name: name.to_string(), entry: None, secrets: Vec::new() };
    ask(session, BeaconRequest::Edit(survey(session)?.0.own.keys().map(deletion).collect()))?;
    Ok(report(true, "Beacon configuration reset."))
}
