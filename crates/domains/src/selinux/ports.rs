//! The types of network ports.

use natron_engine::{Action, Actor, Context, Library, Observer, Outcome, Planned, Proposal, Resource, Resources};
use natron_engine::{Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId, Undo, arguments};
use natron_value::{Map, Value, map};

use super::{current, returned, semanage};

pub fn register(library: &mut Library) {
    library.functions.add(port_get_policy).add(port_add_policy).add(port_modify_policy).add(port_delete_policy);
    library.add(present).add(absent);
}

arguments! {
    /// Gives a port a type.
    struct Present for "selinux.port_policy_present" {
        /// The protocol and the port or range, such as `tcp/8080`, or any name if `protocol` and `port` are given.
        name: String,
        /// The type.
        sel_type: String,
        /// `tcp` or `udp`.
        protocol: Option<String>,
        /// The port or range.
        port: Option<String>,
        /// The MLS range.
        sel_range: Option<String>,
    }

    /// Removes a port's local type.
    struct Absent for "selinux.port_policy_absent" {
        /// The protocol and the port or range, such as `tcp/8080`, or any name if `protocol` and `port` are given.
        name: String,
        /// The type.
        sel_type: Option<String>,
        /// `tcp` or `udp`.
        protocol: Option<String>,
        /// The port or range.
        port: Option<String>,
    }

    /// Returns a port's type, with all ports that are listed beside it.
    #[nature(read_only, needs_program("semanage"))]
    struct GetPolicy for "selinux.port_get_policy" {
        /// The protocol and the port or range, such as `tcp/8080`, or any name if `protocol` and `port` are given.
        name: String,
        /// The type.
        sel_type: Option<String>,
        /// `tcp` or `udp`.
        protocol: Option<String>,
        /// The port or range.
        port: Option<String>,
    }

    /// Gives a type to a port that has none.
    #[nature(needs_program("semanage"))]
    struct AddPolicy for "selinux.port_add_policy" {
        /// The protocol and the port or range, such as `tcp/8080`, or any name if `protocol` and `port` are given.
        name: String,
        /// The type.
        sel_type: String,
        /// `tcp` or `udp`.
        protocol: Option<String>,
        /// The port or range.
        port: Option<String>,
        /// The MLS range.
        sel_range: Option<String>,
    }

    /// Changes a port's type or range.
    #[nature(needs_program("semanage"))]
    struct ModifyPolicy for "selinux.port_modify_policy" {
        /// The protocol and the port or range, such as `tcp/8080`, or any name if `protocol` and `port` are given.
        name: String,
        /// The type.
        sel_type: Option<String>,
        /// `tcp` or `udp`.
        protocol: Option<String>,
        /// The port or range.
        port: Option<String>,
        /// The MLS range.
        sel_range: Option<String>,
    }

    /// Removes a port's local type.
    #[nature(needs_program("semanage"))]
    struct DeletePolicy for "selinux.port_delete_policy" {
        /// The protocol and the port or range, such as `tcp/8080`, or any name if `protocol` and `port` are given.
        name: String,
        /// `tcp` or `udp`.
        protocol: Option<String>,
        /// The port or range.
        port: Option<String>,
    }
}

#[derive(Clone)]
struct Port {
    protocol: String,
    /// One number, or a range.
    numbers: String,
}

/// A line of `semanage port --list`.
#[derive(Clone)]
struct Entry {
    sel_type: String,
    protocol: String,
    /// Separated by commas.
    ports: String,
}

impl Entry {
    fn to_map(&self) -> Map {
        map! { "sel_type" => &self.sel_type, "protocol" => &self.protocol, "port" => &self.ports }
    }
}

impl Port {
    fn new(name: &str, protocol: Option<String>, port: Option<String>) -> CallResult<Port> {
        let parse = |text: &str| {
            let (protocol, numbers) = text.split_once('/')?;
            let is_valid = matches!(protocol, "tcp" | "udp" | "sctp" | "dccp")
                && numbers.splitn(2, '-').all(|number| number.parse::<u16>().is_ok());
            is_valid.then(|| Port { protocol: protocol.to_owned(), numbers: numbers.to_owned() })
        };
        let [protocol, port] = [protocol, port].map(Value::from);
        match parse(name).or_else(|| parse(&format!("{protocol}/{port}"))) {
            Some(port) => Ok(port),
            None => fail(format!(
                "Invalid name \"{name}\" format and protocol and port not provided or invalid: \
                 \"{protocol}\" \"{port}\"."
            )),
        }
    }

    fn find_in(&self, listing: &str) -> Option<Entry> {
        listing.lines().find_map(|line| {
            let (sel_type, rest) = line.split_once(' ')?;
            let ports = rest.trim().strip_prefix(&self.protocol)?.trim();
            let entry = Entry { sel_type: sel_type.into(), protocol: self.protocol.clone(), ports: ports.into() };
            ports.split(", ").any(|listed| listed == self.numbers).then_some(entry)
        })
    }

    fn arguments(&self, verb: &str, sel_type: Option<&str>, range: Option<&str>) -> Vec<String> {
        let mut arguments = vec!["port".to_owned(), format!("--{verb}"), format!("--proto={}", self.protocol)];
        arguments.extend(sel_type.map(|sel_type| format!("--type={sel_type}")));
        arguments.extend(range.map(|range| format!("--range={range}")));
        arguments.push(self.numbers.clone());
        arguments
    }

    fn report(&self, name: &str, situation: &str, sel_type: &str) -> String {
        let Port { protocol, numbers } = self;
        format!(
            "SELinux policy for \"{name}\" already {situation} with specified sel_type \"{sel_type}\", \
             protocol \"{protocol}\" and port \"{numbers}\"."
        )
    }
}

impl Resource for Port {
    type State = Entry;

    fn id(&self) -> ResourceId {
        ResourceId::new("selinux_port", format!("{}/{}", self.protocol, self.numbers))
    }

    /// A port whose type was changed is listed under both types, and the local one counts.
    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Entry>> {
        match self.find_in(&view.query_tool("semanage", &["port", "--list", "--noheading", "--locallist"])?) {
            Some(local) => Ok(Some(local)),
            None => Ok(self.find_in(&view.query_tool("semanage", &["port", "--list", "--noheading"])?)),
        }
    }

    fn describe(_: &View, entry: &Entry) -> Map {
        map! { "type" => &entry.sel_type }
    }
}

struct SetPort {
    port: Port,
    /// `add`, `modify` or `delete`.
    verb: &'static str,
    /// `None` for a removal.
    entry: Option<Entry>,
    range: Option<String>,
}

impl Action for SetPort {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.port.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("semanage does not tell the range that the port had")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match &self.entry {
            Some(entry) => simulator.set(&self.port, entry.clone()),
            None => simulator.remove(&self.port),
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let sel_type = self.entry.as_ref().map(|entry| entry.sel_type.as_str());
        semanage(actor.host, &self.port.arguments(self.verb, sel_type, self.range.as_deref()))?.checked()?;
        Ok(())
    }
}

fn changing<'a>(action: SetPort, old: Option<Entry>) -> Proposal<'a> {
    let changes = map! { "old" => old.as_ref().map(Entry::to_map), "new" => action.entry.as_ref().map(Entry::to_map) };
    Proposal::new(Outcome::pending("", changes.clone()), Outcome::changed("", changes)).then(action)
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let port = Port::new(&args.name, args.protocol, args.port)?;
    let entry = Entry { sel_type: args.sel_type, protocol: port.protocol.clone(), ports: port.numbers.clone() };
    let proposal = state.propose(|state| {
        let old = current(state, "semanage", &port)?;
        let verb = match &old {
            Some(old) if old.sel_type == entry.sel_type => {
                return Ok(Proposal::nothing(port.report(&args.name, "present", &entry.sel_type)));
            }
            Some(_) => "modify",
            None => "add",
        };
        Ok(changing(
            SetPort { port: port.clone(), verb, entry: Some(entry.clone()), range: args.sel_range.clone() },
            old,
        ))
    });
    Ok(proposal.about(&port))
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let port = Port::new(&args.name, args.protocol, args.port)?;
    let sel_type = args.sel_type.as_deref();
    let proposal = state.propose(|state| {
        let old = current(state, "semanage", &port)?.filter(|old| sel_type.is_none_or(|meant| meant == old.sel_type));
        Ok(match old {
            Some(_) => changing(SetPort { port: port.clone(), verb: "delete", entry: None, range: None }, old),
            None => Proposal::nothing(port.report(&args.name, "absent", sel_type.unwrap_or("None"))),
        })
    });
    Ok(proposal.about(&port))
}

fn port_get_policy(context: &Context, args: GetPolicy) -> CallResult<Option<Map>> {
    let entry = Port::new(&args.name, args.protocol, args.port)?.read(&context.host, context.minion_view())?;
    Ok(entry.filter(|entry| args.sel_type.is_none_or(|meant| meant == entry.sel_type)).as_ref().map(Entry::to_map))
}

fn port_add_policy(context: &Context, args: AddPolicy) -> CallResult {
    let port = Port::new(&args.name, args.protocol, args.port)?;
    Ok(returned(&semanage(&context.host, &port.arguments("add", Some(&args.sel_type), args.sel_range.as_deref()))?))
}

fn port_modify_policy(context: &Context, args: ModifyPolicy) -> CallResult {
    let port = Port::new(&args.name, args.protocol, args.port)?;
    let arguments = port.arguments("modify", args.sel_type.as_deref(), args.sel_range.as_deref());
    Ok(returned(&semanage(&context.host, &arguments)?))
}

fn port_delete_policy(context: &Context, args: DeletePolicy) -> CallResult {
    let port = Port::new(&args.name, args.protocol, args.port)?;
    Ok(returned(&semanage(&context.host, &port.arguments("delete", None, None))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_port_in_the_listing() {
        let listing = "http_port_t                    tcp      80, 443, 8008-8009\ndns_port_t   udp      53\n";
        let type_of = |name| Port::new(name, None, None).unwrap().find_in(listing).map(|entry| entry.sel_type);
        assert_eq!(type_of("tcp/8008-8009").as_deref(), Some("http_port_t"));
        assert_eq!([type_of("tcp/53"), type_of("tcp/44")], [None, None]);
        assert!(Port::new("web", Some("tcp".into()), Some("80 --deleteall".into())).is_err());
    }
}
