//! `network.*`.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use ipnet::IpNet;
use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::Command;
use natron_host::network::{self, Interface, Route};
use natron_model::{CallError, CallResult, FromArgument, Registry, Returned, arguments, glob};
use natron_value::{Map, Value, map};

use super::describe::describe_interface;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(interfaces).add(interface).add(interface_ip).add(hw_addr).add(ip_addrs).add(ip_addrs6);
    registry.add(subnets).add(subnets6).add(in_subnet).add(routes).add(default_route);
    registry.add(|_, GetHostname {}| Ok(network::hostname())).add(|_, GetFqdn {}| Ok(natron_host::grains::fqdn()));
    registry.add(dns_check).add(ping).add(ifacestartswith).add(iphexval).add(ip_networks).add(ip_networks6);
}

arguments! {
    /// Returns every interface with its state and addresses.
    #[nature(read_only)]
    struct Interfaces for "network.interfaces" {}

    /// Returns the IPv4 addresses of an interface, with their netmasks.
    #[nature(read_only)]
    struct OneInterface for "network.interface" {
        /// The interface.
        iface: String,
    }

    /// Returns the first IPv4 address of an interface.
    #[nature(read_only)]
    struct InterfaceIp for "network.interface_ip" {
        /// The interface.
        iface: String,
    }

    /// Returns the first address of a name that takes a connection, or else its first. IPv6 comes in brackets.
    #[nature(read_only)]
    struct DnsCheck for "network.dns_check" {
        /// The name.
        addr: String,
        /// The TCP port to try.
        port: u16 = 80,
        /// Makes no difference.
        safe: bool = false,
        /// True to prefer IPv6, and false for only IPv4.
        ipv6: Option<bool>,
    }

    /// Returns the hardware address of an interface.
    #[nature(read_only)]
    struct HwAddr for "network.hw_addr" | "network.hwaddr" {
        /// The interface.
        iface: String,
    }

    /// Lists this machine's IPv4 addresses.
    #[nature(read_only)]
    struct IpAddrs for "network.ip_addrs" | "network.ipaddrs" {
        /// Only those of these interfaces, which may be globs.
        interface: CommaList<String>,
        /// Whether to include loopback addresses.
        include_loopback: bool = false,
        /// Only those in this network.
        cidr: Option<Cidr>,
        /// Only the `public` or the `private` ones.
        r#type: Option<String>,
    }

    /// Lists this machine's IPv6 addresses.
    #[nature(read_only)]
    struct IpAddrs6 for "network.ip_addrs6" | "network.ipaddrs6" {
        /// Only those of these interfaces, which may be globs.
        interface: CommaList<String>,
        /// Whether to include the loopback address.
        include_loopback: bool = false,
        /// Only those in this network.
        cidr: Option<Cidr>,
    }

    /// Lists the IPv4 networks that this machine is in.
    #[nature(read_only)]
    struct Subnets for "network.subnets" {
        /// Only those of these interfaces.
        interfaces: CommaList<String>,
    }

    /// Lists the IPv6 networks that this machine is in.
    #[nature(read_only)]
    struct Subnets6 for "network.subnets6" {}

    /// Lists the IPv4 networks of this machine's interfaces.
    #[nature(read_only)]
    struct IpNetworks for "network.ip_networks" {
        /// Only those of these interfaces, which may be globs.
        interface: CommaList<String>,
        /// Whether to include the loopback network.
        include_loopback: bool = false,
        /// Whether to return each with its `address`, `netmask`, `prefixlen` and `num_addresses`.
        verbose: bool = false,
    }

    /// Lists the IPv6 networks of this machine's interfaces.
    #[nature(read_only)]
    struct IpNetworks6 for "network.ip_networks6" {
        /// Only those of these interfaces, which may be globs.
        interface: CommaList<String>,
        /// Whether to include the loopback network.
        include_loopback: bool = false,
        /// Whether to return each with its `address`, `netmask`, `prefixlen` and `num_addresses`.
        verbose: bool = false,
    }

    /// Tells whether this machine has an address in a network.
    #[nature(read_only)]
    struct InSubnet for "network.in_subnet" {
        /// The network, such as `10.0.0.0/8`.
        cidr: Cidr,
    }

    /// Lists the routes.
    #[nature(read_only)]
    struct Routes for "network.routes" {
        /// Only those of `inet` or `inet6`.
        family: Option<String>,
    }

    /// Lists the default routes.
    #[nature(read_only)]
    struct DefaultRoute for "network.default_route" {
        /// Only those of `inet` or `inet6`.
        family: Option<String>,
    }

    /// Returns the host name.
    #[nature(read_only)]
    struct GetHostname for "network.get_hostname" | "system.get_computer_name" {}

    /// Returns the host name in the full form that `/etc/hosts` gives it.
    #[nature(read_only)]
    struct GetFqdn for "network.get_fqdn" {}

    /// Lists the interfaces that have an IPv4 address which starts with some text.
    #[nature(read_only)]
    struct IfaceStartsWith for "network.ifacestartswith" {
        /// The text, such as `10.0`.
        cidr: String,
    }

    /// Returns an IPv4 address in hexadecimal.
    #[nature(read_only)]
    struct IpHexVal for "network.iphexval" {
        /// The address.
        ip: String,
    }

    /// Sends four pings, and returns what `ping` printed.
    #[nature(read_only, varies)]
    struct Ping for "network.ping" {
        /// The name or address.
        host: String,
        /// How many seconds to wait for each answer.
        timeout: Value = false,
        /// Whether to return only if the host answered.
        return_boolean: bool = false,
    }
}

struct Cidr(IpNet);

impl FromArgument for Cidr {
    const EXPECTS: &'static str = "a network such as 10.0.0.0/8";

    fn from_value(value: Value) -> Result<Cidr, String> {
        let text = value.to_string();
        let network = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        network.map(Cidr).ok_or_else(|| format!("must be {}, not '{text}'", Self::EXPECTS))
    }
}

fn interfaces(_: &Context, _: Interfaces) -> CallResult<Map> {
    Ok(network::interfaces()?.iter().map(|interface| (&interface.name, describe_interface(interface))).collect())
}

/// A part of one interface's description, or empty text if it has none. An unknown interface fails the job,
/// but gives templates Salt's text.
fn part_of(name: &str, path: &str) -> CallResult {
    let all = network::interfaces()?;
    let Some(interface) = all.iter().find(|interface| interface.name == name) else {
        let names = all.iter().map(|interface| &*interface.name).collect::<Vec<_>>().join("\", \"");
        let value = format!("Interface \"{name}\" not in available interfaces: \"{names}\"").into();
        return Ok(Returned { value, retcode: 1 });
    };
    Ok(describe_interface(interface).lookup(path, ":").cloned().unwrap_or_else(|| "".into()).into())
}

fn interface(_: &Context, args: OneInterface) -> CallResult {
    part_of(&args.iface, "inet")
}

fn interface_ip(_: &Context, args: InterfaceIp) -> CallResult {
    part_of(&args.iface, "inet:0:address")
}

fn hw_addr(_: &Context, args: HwAddr) -> CallResult {
    part_of(&args.iface, "hwaddr")
}

/// The addresses of the interfaces that match a pattern, or of all if there is none.
fn addresses(patterns: &[String], loopback: bool) -> CallResult<impl Iterator<Item = IpNet>> {
    let chosen = |one: &Interface| patterns.is_empty() || patterns.iter().any(|glob| glob::matches(glob, &one.name));
    let interfaces = network::interfaces()?.into_iter().filter(chosen);
    let nets = interfaces.flat_map(|interface| interface.addresses).map(|address| address.net);
    Ok(nets.filter(move |net| loopback || !net.addr().is_loopback()))
}

fn sorted<T: Ord + ToString>(items: impl Iterator<Item = T>) -> Value {
    items.collect::<BTreeSet<_>>().iter().map(T::to_string).collect()
}

fn within(cidr: Option<&Cidr>, ip: &IpAddr) -> bool {
    cidr.is_none_or(|cidr| cidr.0.contains(ip))
}

fn ip_addrs(_: &Context, args: IpAddrs) -> CallResult<Value> {
    let wants_private = match args.r#type.as_deref() {
        None => None,
        Some(kind @ ("private" | "public")) => Some(kind == "private"),
        Some(_) => return Err(CallError::arguments("network.ip_addrs: 'type' must be 'public' or 'private'")),
    };
    let is_wanted = |ip: &IpAddr| {
        let IpAddr::V4(v4) = ip else { return false };
        let is_private = v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_documentation();
        within(args.cidr.as_ref(), ip) && wants_private.is_none_or(|wanted| wanted == is_private)
    };
    let all = addresses(&args.interface.0, args.include_loopback)?.map(|net| net.addr());
    Ok(sorted(all.filter(is_wanted)))
}

fn ip_addrs6(_: &Context, args: IpAddrs6) -> CallResult<Value> {
    let all = addresses(&args.interface.0, args.include_loopback)?.map(|net| net.addr());
    Ok(sorted(all.filter(|ip| ip.is_ipv6() && within(args.cidr.as_ref(), ip))))
}

fn subnets(_: &Context, args: Subnets) -> CallResult<Value> {
    let nets = addresses(&args.interfaces.0, false)?.filter(|net| net.addr().is_ipv4());
    Ok(sorted(nets.map(|net| net.trunc())))
}

fn subnets6(_: &Context, _: Subnets6) -> CallResult<Value> {
    let nets = addresses(&[], false)?.filter(|net| net.addr().is_ipv6());
    Ok(sorted(nets.map(|net| net.trunc())))
}

fn ip_networks(_: &Context, args: IpNetworks) -> CallResult<Value> {
    let nets = addresses(&args.interface.0, args.include_loopback)?;
    Ok(networks(nets.filter(|net| net.addr().is_ipv4()), args.verbose))
}

fn ip_networks6(_: &Context, args: IpNetworks6) -> CallResult<Value> {
    let nets = addresses(&args.interface.0, args.include_loopback)?;
    Ok(networks(nets.filter(|net| net.addr().is_ipv6()), args.verbose))
}

fn networks(addresses: impl Iterator<Item = IpNet>, is_verbose: bool) -> Value {
    let nets = addresses.map(|net| net.trunc());
    if !is_verbose {
        return sorted(nets);
    }
    let describe = |net: IpNet| {
        let host_bits = net.max_prefix_len() - net.prefix_len();
        // An IPv6 network has more addresses than an integer holds. As text, the number keeps every digit.
        let digits = format!("{:.0}", 2_f64.powi(host_bits.into()));
        let count = digits.parse::<i64>().map_or_else(|_| Value::from(&digits), Value::from);
        map! {
            "address" => net.addr().to_string(),
            "netmask" => net.netmask().to_string(),
            "num_addresses" => count,
            "prefixlen" => u16::from(net.prefix_len()),
        }
    };
    nets.map(|net| (net.to_string(), describe(net))).collect::<Map>().into()
}

fn in_subnet(_: &Context, args: InSubnet) -> CallResult<bool> {
    Ok(addresses(&[], false)?.any(|net| args.cidr.0.contains(&net.addr())))
}

fn routes(_: &Context, args: Routes) -> CallResult<Value> {
    routes_of(args.family.as_deref(), |_| true)
}

fn default_route(_: &Context, args: DefaultRoute) -> CallResult<Value> {
    routes_of(args.family.as_deref(), Route::is_default)
}

fn routes_of(family: Option<&str>, keep: fn(&Route) -> bool) -> CallResult<Value> {
    if let Some(other) = family.filter(|family| !matches!(*family, "inet" | "inet6")) {
        return Err(CallError::arguments(format!("Invalid address family {other}")));
    }
    let describe = |route: Route| {
        let (name, destination, netmask) = match route.destination {
            IpNet::V4(net) => ("inet", net.addr().to_string(), net.netmask().to_string()),
            IpNet::V6(net) => ("inet6", net.to_string(), String::new()),
        };
        family.is_none_or(|family| family == name).then(|| {
            map! {
                "addr_family" => name,
                "destination" => destination,
                "gateway" => route.gateway.to_string(),
                "netmask" => netmask,
                "flags" => route.flag_letters(),
                "interface" => &route.interface,
            }
        })
    };
    Ok(network::routes().into_iter().filter(keep).filter_map(describe).collect())
}

fn ifacestartswith(_: &Context, args: IfaceStartsWith) -> CallResult<Vec<Value>> {
    let mut names = Vec::new();
    for interface in network::interfaces()? {
        let description = describe_interface(&interface);
        let addresses = description.get("inet").and_then(Value::as_list).unwrap_or_default();
        let has_start = |entry: &&Value| entry.get("address").is_some_and(|ip| ip.to_string().starts_with(&args.cidr));
        let label = |entry: &Value| entry.get("label").cloned().unwrap_or_else(|| interface.name.as_str().into());
        names.extend(addresses.iter().filter(has_start).map(label));
    }
    Ok(names)
}

fn iphexval(_: &Context, args: IpHexVal) -> CallResult<String> {
    Ok(hex::encode_upper(args.ip.parse::<Ipv4Addr>()?.octets()))
}

fn ping(context: &Context, Ping { host, timeout, return_boolean }: Ping) -> CallResult<Value> {
    let wait = timeout.is_truthy().then(|| format!("-W{timeout}"));
    let ping = Command::tool("ping").args(wait).args(["-c", "4", "--", &host]).merge_stderr(true);
    let output = context.host.query(&ping)?;
    Ok(if return_boolean { output.success().into() } else { output.stdout.trim_end().into() })
}

fn dns_check(_: &Context, DnsCheck { addr, port, safe: _, ipv6 }: DnsCheck) -> CallResult<String> {
    const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
    let mut found = natron_nss::addresses(&addr, port).unwrap_or_default();
    let has_ipv6 = found.iter().any(SocketAddr::is_ipv6);
    if let Some(prefers_ipv6) = ipv6 {
        found.retain(|address| address.is_ipv6() == (prefers_ipv6 && has_ipv6));
    }
    let reached = found.iter().find(|address| TcpStream::connect_timeout(address, CONNECT_TIMEOUT).is_ok());
    match reached.or(found.first()).map(SocketAddr::ip) {
        Some(IpAddr::V6(ip)) => Ok(format!("[{ip}]")),
        Some(ip) => Ok(ip.to_string()),
        None => Err(CallError::failed(format!("Unable to resolve {addr}"))),
    }
}
