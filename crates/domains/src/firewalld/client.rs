//! Asking and telling firewalld, and the resources that it holds.

use indexmap::IndexMap;
use natron_engine::{Observer, Resource, fail};
use natron_host::{Command, Host, Output, View};
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};

use super::settings::Settings;

pub const PROGRAM: &str = "firewall-cmd";

fn printed(output: Output) -> CallResult<String> {
    if output.success() {
        return Ok(output.stdout.trim_end().to_owned());
    }
    let said = if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
    fail(format!("firewall-cmd failed: {}", said.trim()))
}

pub fn query(view: &View, options: &[impl AsRef<str>]) -> CallResult<String> {
    printed(view.query(&Command::tool(PROGRAM).args(options.iter().map(AsRef::as_ref)))?)
}

/// Make one change a call. Given several, `firewall-cmd` reports success if any of them worked.
pub fn run(host: &Host, options: &[impl AsRef<str>]) -> CallResult<String> {
    printed(host.run(&Command::tool(PROGRAM).args(options.iter().map(AsRef::as_ref)))?)
}

/// Where the permanent configuration is read from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Daemon,
    /// A dry run has passed over what may start the daemon, so its files are read without it.
    Files,
    /// A dry run has passed over what may install it.
    Nowhere,
}

struct Zones(IndexMap<String, Settings>);

impl Origin {
    pub fn of(state: Observer<'_>) -> Origin {
        let is_touched = |unit| state.would_exist(&ResourceId::new("unit", unit)).is_some();
        let may_start = state.expects_unknown_changes() || is_touched("firewalld") || is_touched("firewalld.service");
        if state.awaits_program(PROGRAM) {
            Origin::Nowhere
        } else if may_start && query(state.view, &["--state"]).is_err() {
            Origin::Files
        } else {
            Origin::Daemon
        }
    }

    fn output(self, view: &View, options: &[&str]) -> CallResult<Output> {
        let command = match self {
            Origin::Daemon => Command::tool(PROGRAM).arg("--permanent"),
            _ => Command::tool("firewall-offline-cmd"),
        };
        Ok(view.query(&command.args(options))?)
    }

    pub fn query(self, view: &View, options: &[&str]) -> CallResult<String> {
        if self == Origin::Nowhere { Ok(String::new()) } else { printed(self.output(view, options)?) }
    }

    /// Whether firewalld finds a rich rule in a zone. A rule that it cannot read is an error.
    pub fn has_rich_rule(self, view: &View, zone: &str, rule: &str) -> CallResult<bool> {
        if self == Origin::Nowhere {
            return Ok(false);
        }
        let output = self.output(view, &[&format!("--zone={zone}"), &format!("--query-rich-rule={rule}")])?;
        if output.code == 1 && output.stdout.trim() == "no" { Ok(false) } else { printed(output).map(|_| true) }
    }

    pub fn zones(self, view: &View) -> CallResult<IndexMap<String, Settings>> {
        let list = || -> CallResult<Zones> {
            let zones = Settings::parse_all(&self.query(view, &["--list-all-zones"])?).into_iter();
            Ok(Zones(
                zones.map(|(heading, zone)| (heading.split(' ').next().unwrap_or_default().into(), zone)).collect(),
            ))
        };
        // Only the daemon's answer may be given to a later caller.
        if self == Origin::Daemon { Ok(view.cached(list)?.0.clone()) } else { Ok(list()?.0) }
    }

    pub fn words(self, view: &View, option: &str) -> CallResult<Vec<String>> {
        Ok(self.query(view, &[option])?.split_whitespace().map(str::to_owned).collect())
    }

    pub fn default_zone(self, view: &View) -> CallResult<String> {
        match self {
            Origin::Daemon => query(view, &["--get-default-zone"]),
            Origin::Files => self.query(view, &["--get-default-zone"]),
            Origin::Nowhere => Ok("public".to_owned()),
        }
    }
}

/// The permanent configuration of a zone or a service.
#[derive(Clone)]
pub enum Object {
    Zone(String),
    Service(String),
}

impl Object {
    pub fn kind_and_name(&self) -> (&'static str, &str) {
        match self {
            Object::Zone(name) => ("zone", name),
            Object::Service(name) => ("service", name),
        }
    }

    fn read_from(&self, origin: Origin, view: &View) -> CallResult<Option<Settings>> {
        match self {
            Object::Zone(name) => Ok(origin.zones(view)?.swap_remove(name)),
            Object::Service(name) if origin.words(view, "--get-services")?.contains(name) => {
                let listing = origin.query(view, &[&format!("--info-service={name}")])?;
                Ok(Settings::parse_all(&listing).into_values().next())
            }
            Object::Service(_) => Ok(None),
        }
    }

    /// As the earlier states of a dry run would have left it.
    pub fn current(&self, state: Observer<'_>, origin: Origin) -> CallResult<Option<Settings>> {
        state.simulated(self).map_or_else(|| self.read_from(origin, state.view), Ok)
    }
}

impl Resource for Object {
    type State = Settings;

    fn id(&self) -> ResourceId {
        match self {
            Object::Zone(name) => ResourceId::new("firewalld_zone", name),
            Object::Service(name) => ResourceId::new("firewalld_service", name),
        }
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Settings>> {
        self.read_from(Origin::Daemon, view)
    }

    fn describe(_: &View, settings: &Settings) -> Map {
        settings.to_map()
    }
}

/// Which zone is the default one.
pub struct DefaultZone;

impl Resource for DefaultZone {
    type State = String;

    fn id(&self) -> ResourceId {
        ResourceId::new("firewalld_setting", "default_zone")
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<String>> {
        Origin::Daemon.default_zone(view).map(Some)
    }

    fn describe(_: &View, zone: &String) -> Map {
        map! { "zone" => zone }
    }
}

/// The zones that a dry run would have created.
#[derive(Default)]
pub struct NewZones(pub Vec<String>);
