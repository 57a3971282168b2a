//! `firewalld.present` and `firewalld.service`.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_host::View;
use natron_model::{CallResult, OneOrMany, arguments};
use natron_value::{Map, Value, map};

use super::actions::{Configure, SetDefaultZone};
use super::client::{DefaultZone, NewZones, Object, Origin};
use super::settings::{PortRange, Setting, Settings, forward_port, forwarding_to_map};

arguments! {
    /// Creates a zone and sets what it holds, both now and after a reboot.
    pub struct Present for "firewalld.present" {
        /// The zone.
        name: String,
        /// The ICMP types to block.
        block_icmp: OneOrMany<String>,
        /// Whether to unblock all others.
        prune_block_icmp: bool = false,
        /// Whether to make it the default zone.
        default: bool = false,
        /// Whether it masquerades. Without this it stays as it is.
        masquerade: Option<bool>,
        /// The ports to open, such as `80/tcp` or `1000-2000/udp`.
        ports: OneOrMany<String>,
        /// Whether to close all others.
        prune_ports: bool = false,
        /// The ports to forward, such as `80:8080:tcp` or `80:8080:tcp:10.0.0.1`.
        port_fwd: OneOrMany<String>,
        /// Whether to stop forwarding all others.
        prune_port_fwd: bool = false,
        /// The services to allow.
        services: OneOrMany<String>,
        /// Whether to remove all others.
        prune_services: bool = false,
        /// The interfaces that belong to it.
        interfaces: OneOrMany<String>,
        /// Whether to remove all others.
        prune_interfaces: bool = false,
        /// The source addresses that belong to it.
        sources: OneOrMany<String>,
        /// Whether to remove all others.
        prune_sources: bool = false,
        /// Its rich rules.
        rich_rules: OneOrMany<String>,
        /// Whether to remove all others.
        prune_rich_rules: bool = false,
    }

    /// Defines a service with exactly these ports and protocols.
    pub struct Service for "firewalld.service" {
        /// The service.
        name: String,
        /// Its ports, such as `80/tcp`.
        ports: OneOrMany<String>,
        /// Its protocols, such as `igmp`.
        protocols: OneOrMany<String>,
    }
}

/// What one list should hold.
struct Wanted {
    setting: Setting,
    /// Its key in the state's changes.
    label: &'static str,
    items: Vec<String>,
    prunes: bool,
}

impl Wanted {
    fn new(setting: Setting, label: &'static str, given: Vec<String>, prunes: bool) -> CallResult<Wanted> {
        let mut items: Vec<String> = Vec::new();
        for item in given.iter().map(|item| item.trim()) {
            // firewalld would store such an item, and list it as several.
            let is_broken = |c: char| c.is_control() || (c == ' ' && setting != Setting::RichRule);
            if item.is_empty() || item.contains(is_broken) {
                return fail(format!("{} is not one {}", Value::from(item).repr(), setting.option()));
            }
            if !items.iter().any(|other| setting.are_same(other, item)) {
                items.push(item.to_owned());
            }
        }
        Ok(Wanted { setting, label, items, prunes })
    }

    fn compare(&self, current: &[String]) -> Difference {
        let lacking = |items: &[String], others: &[String]| -> Vec<String> {
            items
                .iter()
                .filter(|item| !others.iter().any(|other| self.setting.are_same(item, other)))
                .cloned()
                .collect()
        };
        Difference { missing: lacking(&self.items, current), extra: lacking(current, &self.items) }
    }

    fn compare_ports(&self, view: &View, current: &[String]) -> CallResult<Difference> {
        let ranges =
            |items: &[String]| items.iter().map(|item| PortRange::parse(view, item)).collect::<CallResult<Vec<_>>>();
        let wanted = ranges(&self.items)?;
        let open = ranges(current)?;
        let missing = wanted.iter().filter(|range| !range.without(&open).is_empty()).map(PortRange::text);
        let extra = open.iter().flat_map(|range| range.without(&wanted)).map(|range| range.text());
        Ok(Difference { missing: missing.collect(), extra: extra.collect() })
    }

    fn shown(&self, items: &[String]) -> Value {
        match self.setting {
            Setting::ForwardPort => items.iter().map(|item| forwarding_to_map(item)).collect(),
            _ => items.iter().collect(),
        }
    }
}

struct Difference {
    missing: Vec<String>,
    extra: Vec<String>,
}

/// The changes to one zone or service, while they are being worked out.
struct Draft {
    action: Configure,
    changes: Map,
}

impl Draft {
    fn new(object: &Object, current: Option<Settings>) -> Draft {
        let is_new = current.is_none();
        let action =
            Configure { object: object.clone(), is_new, edits: Vec::new(), result: current.unwrap_or_default() };
        Draft { action, changes: Map::new() }
    }

    fn note(&mut self, label: &str, old: impl Into<Value>, new: impl Into<Value>) {
        self.changes.insert(label, map! { "old" => old.into(), "new" => new.into() });
    }

    /// Additions come first, so that a failure never leaves less open than either the old or the new list.
    fn settle(&mut self, wanted: &Wanted, difference: Difference) {
        let extra = if wanted.prunes { difference.extra } else { Vec::new() };
        if difference.missing.is_empty() && extra.is_empty() {
            return;
        }
        let option = wanted.setting.option();
        self.action.edits.extend(difference.missing.iter().map(|item| format!("--add-{option}={item}")));
        self.action.edits.extend(extra.iter().map(|item| format!("--remove-{option}={item}")));
        let old = self.action.result.items(wanted.setting);
        let new = if wanted.prunes { wanted.items.clone() } else { [old.clone(), difference.missing].concat() };
        self.note(wanted.label, wanted.shown(&old), wanted.shown(&new));
        self.action.result.set_items(wanted.setting, new);
    }

    fn propose<'a>(self, name: &str, preview: Outcome, origin: Origin) -> Proposal<'a> {
        let is_needed = self.action.is_new || !self.action.edits.is_empty();
        let proposal = match self.changes.is_empty() {
            true => Proposal::nothing(format!("'{name}' is already in the desired state.")),
            false => Proposal::new(preview, Outcome::changed(format!("'{name}' was configured."), self.changes)),
        };
        let proposal = proposal.then_all(is_needed.then_some(self.action));
        match origin {
            Origin::Daemon => proposal,
            _ => proposal.warn_in_preview("firewalld is not running. This holds if an earlier state starts it"),
        }
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let forwarded = args.port_fwd.0.iter().map(|written| forward_port(written)).collect::<CallResult<_>>()?;
    let lists = [
        Wanted::new(Setting::IcmpBlock, "icmp_types", args.block_icmp.0, args.prune_block_icmp)?,
        Wanted::new(Setting::Port, "ports", args.ports.0, args.prune_ports)?,
        Wanted::new(Setting::ForwardPort, "port_fwd", forwarded, args.prune_port_fwd)?,
        Wanted::new(Setting::Service, "services", args.services.0, args.prune_services)?,
        Wanted::new(Setting::Interface, "interfaces", args.interfaces.0, args.prune_interfaces)?,
        Wanted::new(Setting::Source, "sources", args.sources.0, args.prune_sources)?,
        Wanted::new(Setting::RichRule, "rich_rules", args.rich_rules.0, args.prune_rich_rules)?,
    ];
    let name = &args.name;
    let zone = Object::Zone(name.clone());
    let proposal = state.propose(|state| {
        let origin = Origin::of(state);
        let mut draft = Draft::new(&zone, zone.current(state, origin)?);
        if draft.action.is_new {
            draft.note(name, origin.zones(state.view)?.into_keys().collect::<Value>(), name);
        }
        let mut obstacle = None;
        for wanted in lists.iter().filter(|wanted| wanted.prunes || !wanted.items.is_empty()) {
            let current = draft.action.result.items(wanted.setting);
            let mut difference = match wanted.setting {
                Setting::Port => wanted.compare_ports(state.view, &current)?,
                _ => wanted.compare(&current),
            };
            if wanted.setting == Setting::RichRule {
                confirm_rich_rules(state, origin, &zone, wanted, &mut difference)?;
            }
            obstacle = obstacle.or(refusal(state, origin, name, wanted.setting, &difference.missing)?);
            draft.settle(wanted, difference);
        }
        if let Some(wanted) = args.masquerade.filter(|wanted| *wanted != draft.action.result.masquerades()) {
            let [option, result] = if wanted { ["add", "set"] } else { ["remove", "disabled"] };
            draft.action.edits.push(format!("--{option}-masquerade"));
            draft.action.result.set_masquerade(wanted);
            draft.note("masquerade", !wanted, format!("Masquerading successfully {result}."));
        }
        let mut new_default = None;
        if args.default {
            let old = state.simulated(&DefaultZone).flatten().map_or_else(|| origin.default_zone(state.view), Ok)?;
            if old != *name {
                draft.note("default", old, name);
                new_default = Some(SetDefaultZone(name.clone()));
            }
        }
        let outline = outline(&draft.changes.clone().into(), 0);
        let preview =
            Outcome::pending(format!("Configuration for '{name}' will change:\n{outline}").trim_end(), Map::new());
        Ok(draft.propose(name, preview, origin).then_all(new_default).blocked_by(obstacle))
    });
    Ok(proposal.about_all([zone.id()].into_iter().chain(args.default.then(|| DefaultZone.id()))))
}

/// Has firewalld read each rich rule that seems to be missing. It refuses a bad one, and knows every spelling.
fn confirm_rich_rules(
    state: Observer<'_>,
    origin: Origin,
    zone: &Object,
    wanted: &Wanted,
    difference: &mut Difference,
) -> CallResult<()> {
    let (_, name) = zone.kind_and_name();
    let is_real = state.simulated(zone).is_none() && origin.zones(state.view)?.contains_key(name);
    for rule in std::mem::take(&mut difference.missing) {
        // Every firewalld has the zone `drop`.
        let is_there = origin.has_rich_rule(state.view, if is_real { name } else { "drop" }, &rule)? && is_real;
        if !is_there {
            difference.missing.push(rule);
        } else if wanted.prunes {
            return fail(format!("To prune rich rules, write this one as firewall-cmd lists it: {rule}"));
        }
    }
    Ok(())
}

/// Why firewalld would refuse to add one of some items to a zone.
fn refusal(
    state: Observer<'_>,
    origin: Origin,
    zone: &str,
    setting: Setting,
    items: &[String],
) -> CallResult<Option<String>> {
    if items.is_empty() || origin == Origin::Nowhere {
        return Ok(None);
    }
    match setting {
        Setting::IcmpBlock => {
            let known = origin.words(state.view, "--get-icmptypes")?;
            Ok(items.iter().find(|item| !known.contains(item)).map(|item| format!("{item} is an invalid ICMP type")))
        }
        Setting::Service => {
            let known = origin.words(state.view, "--get-services")?;
            for item in items.iter().filter(|item| !known.contains(item)) {
                let file = format!("/etc/firewalld/services/{item}.xml");
                if state.simulated(&Object::Service(item.clone())).is_none()
                    && !state.disk().exists(Path::new(&file))?
                {
                    return Ok(Some(format!("firewalld has no service '{item}'")));
                }
            }
            Ok(None)
        }
        Setting::Interface | Setting::Source => {
            let new_zones = state.scratch(|zones: &mut NewZones| zones.0.clone());
            for other in origin.zones(state.view)?.into_keys().chain(new_zones).filter(|other| other != zone) {
                let held = Object::Zone(other.clone()).current(state, origin)?.unwrap_or_default().items(setting);
                if let Some(item) = items.iter().find(|item| held.contains(item)) {
                    return Ok(Some(format!("{item} already belongs to the zone {other}")));
                }
            }
            Ok(None)
        }
        _ => Ok(None),
    }
}

/// Changes in the layout of Salt's `nested` output, which its preview has in the comment.
fn outline(value: &Value, indent: usize) -> String {
    let margin = " ".repeat(indent);
    match value {
        Value::Map(map) => {
            let rule = if indent > 0 { format!("{margin}----------\n") } else { String::new() };
            let entries =
                map.sorted().into_iter().map(|(key, value)| format!("{margin}{key}:\n{}", outline(value, indent + 4)));
            rule + &entries.collect::<String>()
        }
        Value::List(items) => {
            let line = |item: &Value| match item.is_collection() {
                true => format!("{margin}|_\n{}", outline(item, indent + 2)),
                false => format!("{margin}- {item}\n"),
            };
            items.iter().map(line).collect()
        }
        other => format!("{margin}{other}\n"),
    }
}

pub fn service(state: Observer<'_>, args: Service) -> Planned<'_> {
    for port in &args.ports.0 {
        PortRange::parse(state.view, port)?;
    }
    let lists = [
        Wanted::new(Setting::Port, "ports", args.ports.0, true)?,
        Wanted::new(Setting::Protocol, "protocols", args.protocols.0, true)?,
    ];
    let name = &args.name;
    let service = Object::Service(name.clone());
    let proposal = state.propose(|state| {
        let origin = Origin::of(state);
        let mut draft = Draft::new(&service, service.current(state, origin)?);
        for wanted in &lists {
            let difference = wanted.compare(&draft.action.result.items(wanted.setting));
            draft.settle(wanted, difference);
        }
        if draft.action.is_new && draft.changes.is_empty() {
            draft.note(name, Value::Null, name);
        }
        let preview = Outcome::pending(format!("Configuration for '{name}' will change."), draft.changes.clone());
        Ok(draft.propose(name, preview, origin))
    });
    Ok(proposal.about(&service))
}
