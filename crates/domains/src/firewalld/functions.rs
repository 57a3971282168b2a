//! `firewalld.*`.

use natron_engine::Context;
use natron_model::{CallResult, Registry, arguments};
use natron_value::{Map, Value};

use super::client::{query, run};
use super::settings::{Settings, forwarding, forwarding_to_map};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(reload_rules).add(make_permanent).add(default_zone);
    registry.add(set_default_zone).add(list_zones).add(list_all).add(get_zones);
    registry.add(get_services).add(get_icmp_types).add(new_zone).add(delete_zone);
    registry.add(new_service).add(delete_service).add(list_services).add(list_ports);
    registry.add(list_icmp_block).add(get_interfaces).add(get_sources).add(get_rich_rules);
    registry.add(list_port_fwd).add(get_masquerade).add(get_service_ports).add(get_service_protocols);
    registry.add(add_service).add(add_service_port).add(add_service_protocol).add(add_masquerade);
    registry.add(add_port).add(add_port_fwd).add(block_icmp).add(add_interface);
    registry.add(add_source).add(add_rich_rule).add(remove_service).add(remove_service_port);
    registry.add(remove_service_protocol).add(remove_masquerade).add(remove_port).add(remove_port_fwd);
    registry.add(allow_icmp).add(remove_interface).add(remove_source).add(remove_rich_rule);
}

arguments! {
    /// Returns the version of firewalld.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct Version for "firewalld.version" {}

    /// Replaces the running configuration with the permanent one.
    #[nature(needs_program("firewall-cmd"))]
    struct ReloadRules for "firewalld.reload_rules" {}

    /// Replaces the permanent configuration with the running one.
    #[nature(needs_program("firewall-cmd"))]
    struct MakePermanent for "firewalld.make_permanent" {}

    /// Returns the default zone.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct DefaultZone for "firewalld.default_zone" {}

    /// Sets the default zone.
    #[nature(needs_program("firewall-cmd"))]
    struct SetDefaultZone for "firewalld.set_default_zone" {
        /// The zone.
        zone: String,
    }

    /// Returns all that each zone holds.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct ListZones for "firewalld.list_zones" {
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns all that a zone holds.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct ListAll for "firewalld.list_all" {
        /// The zone. Without one, the default zone.
        zone: Option<String>,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns the names of all zones.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct GetZones for "firewalld.get_zones" {
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns the names of all services.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct GetServices for "firewalld.get_services" {
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns the names of all ICMP types.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct GetIcmpTypes for "firewalld.get_icmp_types" {
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Creates a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct NewZone for "firewalld.new_zone" {
        /// The zone.
        zone: String,
        /// Whether to reload firewalld afterwards.
        restart: bool = true,
    }

    /// Removes a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct DeleteZone for "firewalld.delete_zone" {
        /// The zone.
        zone: String,
        /// Whether to reload firewalld afterwards.
        restart: bool = true,
    }

    /// Creates a service.
    #[nature(needs_program("firewall-cmd"))]
    struct NewService for "firewalld.new_service" {
        /// The service.
        name: String,
        /// Whether to reload firewalld afterwards.
        restart: bool = true,
    }

    /// Removes a service.
    #[nature(needs_program("firewall-cmd"))]
    struct DeleteService for "firewalld.delete_service" {
        /// The service.
        name: String,
        /// Whether to reload firewalld afterwards.
        restart: bool = true,
    }

    /// Returns a zone's services.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct ListServices for "firewalld.list_services" {
        /// The zone. Without one, the default zone.
        zone: Option<String>,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns a zone's open ports.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct ListPorts for "firewalld.list_ports" {
        /// The zone.
        zone: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns a zone's blocked ICMP types.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct ListIcmpBlock for "firewalld.list_icmp_block" {
        /// The zone.
        zone: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns a zone's interfaces.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct GetInterfaces for "firewalld.get_interfaces" {
        /// The zone.
        zone: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns a zone's source addresses.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct GetSources for "firewalld.get_sources" {
        /// The zone.
        zone: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns a zone's rich rules.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct GetRichRules for "firewalld.get_rich_rules" {
        /// The zone.
        zone: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns a zone's forwarded ports.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct ListPortFwd for "firewalld.list_port_fwd" {
        /// The zone.
        zone: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Tells whether a zone masquerades.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct GetMasquerade for "firewalld.get_masquerade" {
        /// The zone. Without one, the default zone.
        zone: Option<String>,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Returns a service's ports.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct GetServicePorts for "firewalld.get_service_ports" {
        /// The service.
        service: String,
    }

    /// Returns a service's protocols.
    #[nature(read_only, needs_program("firewall-cmd"))]
    struct GetServiceProtocols for "firewalld.get_service_protocols" {
        /// The service.
        service: String,
    }

    /// Adds a service to a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct AddService for "firewalld.add_service" {
        /// The service.
        service: String,
        /// The zone. Without one, the default zone.
        zone: Option<String>,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Adds a port to a service.
    #[nature(needs_program("firewall-cmd"))]
    struct AddServicePort for "firewalld.add_service_port" {
        /// The service.
        service: String,
        /// The port, such as `80/tcp`.
        port: String,
    }

    /// Adds a protocol to a service.
    #[nature(needs_program("firewall-cmd"))]
    struct AddServiceProtocol for "firewalld.add_service_protocol" {
        /// The service.
        service: String,
        /// The protocol.
        protocol: String,
    }

    /// Turns a zone's masquerading on.
    #[nature(needs_program("firewall-cmd"))]
    struct AddMasquerade for "firewalld.add_masquerade" {
        /// The zone. Without one, the default zone.
        zone: Option<String>,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Opens a port in a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct AddPort for "firewalld.add_port" {
        /// The zone.
        zone: String,
        /// The port, such as `80/tcp`.
        port: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
        /// Whether to turn masquerading on too.
        force_masquerade: bool = false,
    }

    /// Forwards a port.
    #[nature(needs_program("firewall-cmd"))]
    struct AddPortFwd for "firewalld.add_port_fwd" {
        /// The zone.
        zone: String,
        /// The port that packets arrive at.
        src: String,
        /// The port to send them to.
        dest: String,
        /// The protocol.
        proto: String = "tcp",
        /// The address to send them to.
        dstaddr: String = "",
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
        /// Whether to turn masquerading on too.
        force_masquerade: bool = false,
    }

    /// Blocks an ICMP type in a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct BlockIcmp for "firewalld.block_icmp" {
        /// The zone.
        zone: String,
        /// The ICMP type.
        icmp: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Adds an interface to a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct AddInterface for "firewalld.add_interface" {
        /// The zone.
        zone: String,
        /// The interface.
        interface: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Adds a source address to a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct AddSource for "firewalld.add_source" {
        /// The zone.
        zone: String,
        /// The source address.
        source: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Adds a rich rule to a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct AddRichRule for "firewalld.add_rich_rule" {
        /// The zone.
        zone: String,
        /// The rich rule.
        rule: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Removes a service from a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct RemoveService for "firewalld.remove_service" {
        /// The service.
        service: String,
        /// The zone. Without one, the default zone.
        zone: Option<String>,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Removes a port from a service.
    #[nature(needs_program("firewall-cmd"))]
    struct RemoveServicePort for "firewalld.remove_service_port" {
        /// The service.
        service: String,
        /// The port, such as `80/tcp`.
        port: String,
    }

    /// Removes a protocol from a service.
    #[nature(needs_program("firewall-cmd"))]
    struct RemoveServiceProtocol for "firewalld.remove_service_protocol" {
        /// The service.
        service: String,
        /// The protocol.
        protocol: String,
    }

    /// Turns a zone's masquerading off.
    #[nature(needs_program("firewall-cmd"))]
    struct RemoveMasquerade for "firewalld.remove_masquerade" {
        /// The zone. Without one, the default zone.
        zone: Option<String>,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Closes a port in a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct RemovePort for "firewalld.remove_port" {
        /// The zone.
        zone: String,
        /// The port, such as `80/tcp`.
        port: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Stops forwarding a port.
    #[nature(needs_program("firewall-cmd"))]
    struct RemovePortFwd for "firewalld.remove_port_fwd" {
        /// The zone.
        zone: String,
        /// The port that packets arrive at.
        src: String,
        /// The port to send them to.
        dest: String,
        /// The protocol.
        proto: String = "tcp",
        /// The address to send them to.
        dstaddr: String = "",
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Unblocks an ICMP type in a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct AllowIcmp for "firewalld.allow_icmp" {
        /// The zone.
        zone: String,
        /// The ICMP type.
        icmp: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Removes an interface from a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct RemoveInterface for "firewalld.remove_interface" {
        /// The zone.
        zone: String,
        /// The interface.
        interface: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Removes a source address from a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct RemoveSource for "firewalld.remove_source" {
        /// The zone.
        zone: String,
        /// The source address.
        source: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }

    /// Removes a rich rule from a zone.
    #[nature(needs_program("firewall-cmd"))]
    struct RemoveRichRule for "firewalld.remove_rich_rule" {
        /// The zone.
        zone: String,
        /// The rich rule.
        rule: String,
        /// Whether to work on the permanent configuration. Otherwise it is the running one.
        permanent: bool = true,
    }
}

/// The options that say which part of which configuration a command is about.
struct Scope(Vec<String>);

impl Scope {
    fn new(zone: Option<String>, permanent: bool) -> Scope {
        let zone = zone.filter(|zone| !zone.is_empty()).map(|zone| format!("--zone={zone}"));
        Scope(zone.into_iter().chain(permanent.then(|| "--permanent".to_owned())).collect())
    }

    fn zone(zone: String, permanent: bool) -> Scope {
        Scope::new(Some(zone), permanent)
    }

    fn service(service: &str) -> Scope {
        Scope(vec![format!("--service={service}"), "--permanent".to_owned()])
    }

    fn with<'a>(&'a self, option: &'a str) -> Vec<&'a str> {
        self.0.iter().map(String::as_str).chain([option]).collect()
    }

    fn query(&self, context: &Context, option: &str) -> CallResult<String> {
        query(&context.host, &self.with(option))
    }

    fn words(&self, context: &Context, option: &str) -> CallResult<Value> {
        Ok(self.query(context, option)?.split_whitespace().collect())
    }

    fn listing(&self, context: &Context, option: &str) -> CallResult<Map> {
        let zones = Settings::parse_all(&self.query(context, option)?);
        Ok(zones.iter().map(|(heading, settings)| (heading, settings.to_map())).collect())
    }

    fn run(&self, context: &Context, option: &str) -> CallResult<String> {
        run(&context.host, &self.with(option))
    }

    fn edit(&self, context: &Context, option: &str, item: &str) -> CallResult<String> {
        self.run(context, &format!("--{option}={item}"))
    }

    fn masquerading_if(self, context: &Context, is_wanted: bool) -> CallResult<Scope> {
        if is_wanted {
            self.run(context, "--add-masquerade")?;
        }
        Ok(self)
    }
}

/// Creates or removes a zone or a service.
fn define(context: &Context, option: &str, name: &str, reloads: bool) -> CallResult<String> {
    let printed = Scope::new(None, true).edit(context, option, name)?;
    if reloads { run(&context.host, &["--reload"]) } else { Ok(printed) }
}

fn version(context: &Context, _: Version) -> CallResult<String> {
    query(&context.host, &["--version"])
}

fn reload_rules(context: &Context, _: ReloadRules) -> CallResult<String> {
    run(&context.host, &["--reload"])
}

fn make_permanent(context: &Context, _: MakePermanent) -> CallResult<String> {
    run(&context.host, &["--runtime-to-permanent"])
}

fn default_zone(context: &Context, _: DefaultZone) -> CallResult<String> {
    query(&context.host, &["--get-default-zone"])
}

fn set_default_zone(context: &Context, args: SetDefaultZone) -> CallResult<String> {
    run(&context.host, &[format!("--set-default-zone={}", args.zone)])
}

fn list_zones(context: &Context, args: ListZones) -> CallResult<Map> {
    Scope::new(None, args.permanent).listing(context, "--list-all-zones")
}

fn list_all(context: &Context, args: ListAll) -> CallResult<Map> {
    Scope::new(args.zone, args.permanent).listing(context, "--list-all")
}

fn get_zones(context: &Context, args: GetZones) -> CallResult<Value> {
    Scope::new(None, args.permanent).words(context, "--get-zones")
}

fn get_services(context: &Context, args: GetServices) -> CallResult<Value> {
    Scope::new(None, args.permanent).words(context, "--get-services")
}

fn get_icmp_types(context: &Context, args: GetIcmpTypes) -> CallResult<Value> {
    Scope::new(None, args.permanent).words(context, "--get-icmptypes")
}

fn new_zone(context: &Context, args: NewZone) -> CallResult<String> {
    define(context, "new-zone", &args.zone, args.restart)
}

fn delete_zone(context: &Context, args: DeleteZone) -> CallResult<String> {
    define(context, "delete-zone", &args.zone, args.restart)
}

fn new_service(context: &Context, args: NewService) -> CallResult<String> {
    define(context, "new-service", &args.name, args.restart)
}

fn delete_service(context: &Context, args: DeleteService) -> CallResult<String> {
    define(context, "delete-service", &args.name, args.restart)
}

fn list_services(context: &Context, args: ListServices) -> CallResult<Value> {
    Scope::new(args.zone, args.permanent).words(context, "--list-services")
}

fn list_ports(context: &Context, args: ListPorts) -> CallResult<Value> {
    Scope::zone(args.zone, args.permanent).words(context, "--list-ports")
}

fn list_icmp_block(context: &Context, args: ListIcmpBlock) -> CallResult<Value> {
    Scope::zone(args.zone, args.permanent).words(context, "--list-icmp-blocks")
}

fn get_interfaces(context: &Context, args: GetInterfaces) -> CallResult<Value> {
    Scope::zone(args.zone, args.permanent).words(context, "--list-interfaces")
}

fn get_sources(context: &Context, args: GetSources) -> CallResult<Value> {
    Scope::zone(args.zone, args.permanent).words(context, "--list-sources")
}

fn get_rich_rules(context: &Context, args: GetRichRules) -> CallResult<Value> {
    Ok(Scope::zone(args.zone, args.permanent).query(context, "--list-rich-rules")?.lines().collect())
}

fn list_port_fwd(context: &Context, args: ListPortFwd) -> CallResult<Value> {
    let listing = Scope::zone(args.zone, args.permanent).query(context, "--list-forward-ports")?;
    Ok(listing.split_whitespace().map(forwarding_to_map).collect())
}

fn get_masquerade(context: &Context, args: GetMasquerade) -> CallResult<bool> {
    let listing = Scope::new(args.zone, args.permanent).query(context, "--list-all")?;
    Ok(Settings::parse_all(&listing).values().any(Settings::masquerades))
}

fn get_service_ports(context: &Context, args: GetServicePorts) -> CallResult<Value> {
    Scope::service(&args.service).words(context, "--get-ports")
}

fn get_service_protocols(context: &Context, args: GetServiceProtocols) -> CallResult<Value> {
    Scope::service(&args.service).words(context, "--get-protocols")
}

fn add_service(context: &Context, args: AddService) -> CallResult<String> {
    Scope::new(args.zone, args.permanent).edit(context, "add-service", &args.service)
}

fn add_service_port(context: &Context, args: AddServicePort) -> CallResult<String> {
    Scope::service(&args.service).edit(context, "add-port", &args.port)
}

fn add_service_protocol(context: &Context, args: AddServiceProtocol) -> CallResult<String> {
    Scope::service(&args.service).edit(context, "add-protocol", &args.protocol)
}

fn add_masquerade(context: &Context, args: AddMasquerade) -> CallResult<String> {
    Scope::new(args.zone, args.permanent).run(context, "--add-masquerade")
}

fn add_port(context: &Context, args: AddPort) -> CallResult<String> {
    let zone = Scope::zone(args.zone, args.permanent).masquerading_if(context, args.force_masquerade)?;
    zone.edit(context, "add-port", &args.port)
}

fn add_port_fwd(context: &Context, args: AddPortFwd) -> CallResult<String> {
    let zone = Scope::zone(args.zone, args.permanent).masquerading_if(context, args.force_masquerade)?;
    zone.edit(context, "add-forward-port", &forwarding(&args.src, &args.dest, &args.proto, &args.dstaddr))
}

fn block_icmp(context: &Context, args: BlockIcmp) -> CallResult<String> {
    Scope::zone(args.zone, args.permanent).edit(context, "add-icmp-block", &args.icmp)
}

fn add_interface(context: &Context, args: AddInterface) -> CallResult<String> {
    Scope::zone(args.zone, args.permanent).edit(context, "add-interface", &args.interface)
}

fn add_source(context: &Context, args: AddSource) -> CallResult<String> {
    Scope::zone(args.zone, args.permanent).edit(context, "add-source", &args.source)
}

fn add_rich_rule(context: &Context, args: AddRichRule) -> CallResult<String> {
    Scope::zone(args.zone, args.permanent).edit(context, "add-rich-rule", &args.rule)
}

fn remove_service(context: &Context, args: RemoveService) -> CallResult<String> {
    Scope::new(args.zone, args.permanent).edit(context, "remove-service", &args.service)
}

fn remove_service_port(context: &Context, args: RemoveServicePort) -> CallResult<String> {
    Scope::service(&args.service).edit(context, "remove-port", &args.port)
}

fn remove_service_protocol(context: &Context, args: RemoveServiceProtocol) -> CallResult<String> {
    Scope::service(&args.service).edit(context, "remove-protocol", &args.protocol)
}

fn remove_masquerade(context: &Context, args: RemoveMasquerade) -> CallResult<String> {
    Scope::new(args.zone, args.permanent).run(context, "--remove-masquerade")
}

fn remove_port(context: &Context, args: RemovePort) -> CallResult<String> {
    let zone = Scope::zone(args.zone, args.permanent);
    zone.edit(context, "remove-port", &args.port)
}

fn remove_port_fwd(context: &Context, args: RemovePortFwd) -> CallResult<String> {
    let zone = Scope::zone(args.zone, args.permanent);
    zone.edit(context, "remove-forward-port", &forwarding(&args.src, &args.dest, &args.proto, &args.dstaddr))
}

fn allow_icmp(context: &Context, args: AllowIcmp) -> CallResult<String> {
    Scope::zone(args.zone, args.permanent).edit(context, "remove-icmp-block", &args.icmp)
}

fn remove_interface(context: &Context, args: RemoveInterface) -> CallResult<String> {
    Scope::zone(args.zone, args.permanent).edit(context, "remove-interface", &args.interface)
}

fn remove_source(context: &Context, args: RemoveSource) -> CallResult<String> {
    Scope::zone(args.zone, args.permanent).edit(context, "remove-source", &args.source)
}

fn remove_rich_rule(context: &Context, args: RemoveRichRule) -> CallResult<String> {
    Scope::zone(args.zone, args.permanent).edit(context, "remove-rich-rule", &args.rule)
}
