//! `beacon.present`, `absent`, `enabled` and `disabled`. Unlike Salt's, they report what they change or would change.

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_model::{Call, CallResult, Keywords, arguments};
use natron_value::{Map, Value, map};

use super::entry::{Beacon, ChangeBeacon, SaveBeacons, Unsaved};
use super::settings::{is_same_entry, switched};

arguments! {
    /// Has a beacon on the minion.
    pub struct Present for "beacon.present" {
        /// The beacon.
        name: String,
        /// Whether it outlasts a restart of the daemon. As in Salt, this saves the changes to all beacons.
        save: bool = false,
        /// Its settings, such as `interval` and `files`.
        settings: Keywords,
    }

    /// Keeps a beacon off the minion.
    pub struct Absent for "beacon.absent" {
        /// The beacon.
        name: String,
        /// Whether that outlasts a restart of the daemon. As in Salt, this saves the changes to all beacons.
        save: bool = false,
    }

    /// Has a beacon switched on. It fails if there is no such beacon.
    pub struct Enabled for "beacon.enabled" {
        /// The beacon.
        name: String,
    }

    /// Has a beacon switched off, if there is one of that name.
    pub struct Disabled for "beacon.disabled" {
        /// The beacon.
        name: String,
    }
}

/// What a state has to do to its beacon.
enum Need {
    /// With the comment.
    Nothing(String),
    Change(Box<Change>),
}

struct Change {
    call: Call,
    /// The settings afterwards.
    outcome: Option<Value>,
    /// What is reported under the beacon's name.
    changes: Value,
    preview: String,
    done: String,
}

pub fn present(state: Observer<'_>, Present { name, save, settings }: Present) -> Planned<'_> {
    let wanted: Value = settings.0.into_iter().map(|setting| Map::from_iter([setting])).collect();
    let found = state.minion.query(&Call::new("beacons.inspect").arg(&name).arg(wanted.clone()))?;
    if let Some(problem) = found.get("problem").and_then(Value::as_str) {
        return fail(format!("Beacon {name}: {problem}"));
    }
    plan(state, &name, save, |current| {
        let (function, verb, changes, done) = match current {
            Some(old) if is_same_entry(&old, &wanted) => {
                return Ok(Need::Nothing(format!("Job {name} in correct state")));
            }
            Some(old) => {
                let changes = map! { "old" => old, "new" => wanted.clone() };
                ("beacons.modify", "modified", changes.into(), format!("Modifying {name} in beacons"))
            }
            None => ("beacons.add", "added", "added".into(), format!("Adding {name} to beacons")),
        };
        Ok(Need::Change(Box::new(Change {
            call: Call::new(function).arg(&name).arg(wanted.clone()),
            outcome: Some(wanted.clone()),
            changes,
            preview: format!("Beacon: {name} would be {verb}."),
            done,
        })))
    })
}

pub fn absent(state: Observer<'_>, Absent { name, save }: Absent) -> Planned<'_> {
    plan(state, &name, save, |current| {
        if current.is_none() {
            return Ok(Need::Nothing(format!("{name} not configured in beacons")));
        }
        Ok(Need::Change(Box::new(Change {
            call: Call::new("beacons.delete").arg(&name),
            outcome: None,
            changes: "removed".into(),
            preview: format!("Beacon: {name} would be deleted."),
            done: format!("Removed {name} from beacons"),
        })))
    })
}

pub fn enabled(state: Observer<'_>, Enabled { name }: Enabled) -> Planned<'_> {
    plan(state, &name, false, |current| match current {
        Some(entry) => Ok(switch(&name, &entry, true)),
        None => fail(format!("{name} not a configured beacon")),
    })
}

pub fn disabled(state: Observer<'_>, Disabled { name }: Disabled) -> Planned<'_> {
    plan(state, &name, false, |current| match current {
        Some(entry) => Ok(switch(&name, &entry, false)),
        None => Ok(Need::Nothing(format!("Job {name} is not configured."))),
    })
}

fn switch(name: &str, entry: &Value, enabled: bool) -> Need {
    let (function, wanted, done) = match enabled {
        true => ("beacons.enable_beacon", "enabled", format!("Enabled {name} from beacons")),
        false => ("beacons.disable_beacon", "disabled", format!("Disabled beacon {name}.")),
    };
    let outcome = switched(entry, enabled);
    if is_same_entry(entry, &outcome) {
        return Need::Nothing(format!("Beacon {name} is already {wanted}."));
    }
    Need::Change(Box::new(Change {
        call: Call::new(function).arg(name),
        outcome: Some(outcome),
        changes: wanted.into(),
        preview: format!("Beacon {name} would be {wanted}."),
        done,
    }))
}

/// `decide` is given the beacon's settings, if there is such a beacon.
fn plan<'a>(
    state: Observer<'a>,
    name: &str,
    save: bool,
    decide: impl Fn(Option<Value>) -> CallResult<Need>,
) -> Planned<'a> {
    let beacon = Beacon(name.to_owned());
    let proposal = state.propose(|state| {
        let mut unsaved = state.current(&Unsaved)?.unwrap_or_default();
        let (action, changes, mut preview, mut done) = match decide(state.current(&beacon)?)? {
            Need::Nothing(comment) if !save || unsaved.is_empty() => return Ok(Proposal::nothing(comment)),
            Need::Nothing(comment) => (None, "saved".into(), comment.clone(), comment),
            Need::Change(change) => {
                let Change { call, outcome, changes, preview, done } = *change;
                unsaved.push(name.into());
                (Some(ChangeBeacon { beacon: beacon.clone(), call, outcome, unsaved }), changes, preview, done)
            }
        };
        if save {
            preview += &format!("\nBeacon {name} would be saved");
            done += &format!("\nBeacon {name} saved");
        }
        let obstacle = if action.is_some() { obstacle(state, &beacon)? } else { None };
        let changes = map! { name => changes };
        let proposal = Proposal::pending(preview, changes.clone()).done(Outcome::changed(done, changes));
        Ok(proposal.then_all(action).then_all(save.then_some(SaveBeacons)).blocked_by(obstacle))
    });
    Ok(proposal.about(&beacon))
}

/// Why a change is sure to be refused.
fn obstacle(state: Observer<'_>, beacon: &Beacon) -> CallResult<Option<String>> {
    let found = beacon.inspect(state.minion)?;
    let has = |key| found.get(key).is_some_and(Value::is_truthy);
    Ok(if has("pillar") {
        Some(format!("Beacon {} is in pillar, and can only be changed there", beacon.0))
    } else if !has("daemon") && !state.expects_unknown_changes() {
        Some("The minion's daemon is not running, and only it keeps beacons".to_owned())
    } else {
        None
    })
}
