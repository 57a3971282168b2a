//! `beacons`: what a minion watches by itself, and tells the master about with events.

mod built_in;
mod inotify;
mod options;

use std::time::Duration;

use natron_model::{Diagnostic, FromArgument};
use natron_value::{Map, Origin, Value};

pub use self::built_in::{BuiltInBeacon, CertificateFile, Load, Log, Pkg, Service, StatusQuery};
pub use self::inotify::{Exclusion, Inotify, WatchedPath};
use crate::reader::Reader;

/// Salt's `loop_interval`.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
/// In the config, and again in pillar. Each has a thread of its own.
pub const MOST_BEACONS: usize = 64;
/// The settings that every beacon takes.
const COMMON_SETTINGS: [&str; 5] = ["beacon_module", "disable_during_state_run", "enabled", "interval", "run_once"];

#[derive(Clone, Debug, Default)]
pub struct Beacons {
    pub enabled: Vec<Beacon>,
    /// What is wrong with the entries that had to be left out.
    pub problems: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Beacon {
    /// Its key under `beacons`, which is also in the tags of its events.
    pub name: String,
    /// `beacon_module`, or else the name.
    pub module: String,
    pub interval: Duration,
    pub disable_during_state_run: bool,
    pub run_once: bool,
    pub is_enabled: bool,
    /// The list of settings, as it was given.
    pub written: Vec<Value>,
    pub origin: Option<Origin>,
}

impl Beacons {
    /// Those of a minion's config and pillar. Where both have a name, the config wins.
    pub fn of(opts: &Map, pillar: &Map) -> Beacons {
        let mut beacons = Beacons::default();
        let mut entries = Map::new();
        for source in [pillar, opts] {
            let problem = |message: String| Diagnostic::new(message).at(source.origin("beacons").cloned());
            match source.get("beacons").filter(|value| value.is_truthy()) {
                None => {}
                Some(Value::Map(own)) if count(own) <= MOST_BEACONS => entries.update(own),
                Some(_) => {
                    let message = format!("'beacons' must be a mapping of at most {MOST_BEACONS} beacons");
                    beacons.problems.push(problem(message));
                }
            }
        }
        if entries.remove("enabled").is_some_and(|enabled| !enabled.is_truthy()) {
            return beacons;
        }
        for (key, entry) in &entries {
            let origin = entries.origin(key).cloned();
            match Beacon::parse(key.to_string(), entry, origin.clone()) {
                Ok(beacon) => beacons.enabled.extend(beacon.is_enabled.then_some(beacon)),
                Err(problems) => beacons.problems.extend(problems.into_iter().map(|problem| Diagnostic {
                    message: format!("beacon '{key}': {}", problem.message),
                    origin: problem.origin.clone().or(origin.clone()),
                    ..problem
                })),
            }
        }
        beacons
    }
}

/// How many beacons a `beacons` mapping has. Its switch `enabled` is none.
pub fn count(entries: &Map) -> usize {
    entries.len() - usize::from(entries.contains_key("enabled"))
}

/// A beacon's list of settings as one mapping. The later of two with the same key counts.
fn merged(written: &[Value]) -> Map {
    let mut settings = Map::new();
    written.iter().filter_map(Value::as_map).for_each(|setting| settings.update(setting));
    settings
}

/// A list of settings without some keys.
pub fn without(written: &[Value], keys: &[&str]) -> Vec<Value> {
    let mut kept = written.to_vec();
    for settings in kept.iter_mut().filter_map(Value::as_map_mut) {
        settings.retain(|key, _| !key.as_str().is_some_and(|key| keys.contains(&key)));
    }
    kept.retain(|item| item.as_map().is_none_or(|settings| !settings.is_empty()));
    kept
}

impl Beacon {
    /// It checks only the settings that every beacon takes.
    pub fn parse(name: String, entry: &Value, origin: Option<Origin>) -> Result<Beacon, Vec<Diagnostic>> {
        let Value::List(written) = entry else {
            return Err(vec![Diagnostic::new(format!("it must be a list of settings, not {}", entry.kind()))]);
        };
        let mut reader = Reader::new(merged(written));
        let beacon = Beacon {
            module: reader.optional("beacon_module").unwrap_or_else(|| name.clone()),
            name,
            interval: reader.parsed("interval", parse_interval).unwrap_or(DEFAULT_INTERVAL),
            disable_during_state_run: reader.switch("disable_during_state_run", false),
            run_once: reader.switch("run_once", false),
            is_enabled: reader.switch("enabled", true),
            written: written.to_vec(),
            origin,
        };
        reader.finish().map_err(|problems| problems.0)?;
        Ok(beacon)
    }
}

/// As in Salt, 0 is the same as none.
fn parse_interval(value: Value) -> Result<Duration, String> {
    match Duration::from_value(value)? {
        Duration::ZERO => Ok(DEFAULT_INTERVAL),
        interval if interval < SHORTEST_INTERVAL => Err("must be at least 0.1 seconds".to_owned()),
        interval => Ok(interval),
    }
}
