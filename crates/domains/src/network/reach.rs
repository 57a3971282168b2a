//! The `network` functions for other machines: neighbours, the way to one, its name, and waking it.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::time::Duration;

use natron_engine::Context;
use natron_host::{Command, View, network};
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, map};

use crate::support::fields::said;
use crate::support::procfs;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get_route).add(traceroute).add(dig).add(fqdns).add(wol);
    registry.add(|context, Arp {}| Ok(arp(&procfs::read(&context.host, "/proc/net/arp")?)));
    registry.add(|context, IpNeighs {}| neighbours(&context.host, "-4"));
    registry.add(|context, IpNeighs6 {}| neighbours(&context.host, "-6"));
}

arguments! {
    /// Returns the IPv4 address of each neighbour in the ARP table, by its hardware address.
    #[nature(read_only, varies)]
    struct Arp for "network.arp" {}

    /// Returns the IPv4 address of each neighbour, by its hardware address.
    #[nature(read_only, varies)]
    struct IpNeighs for "network.ip_neighs" | "network.ipneighs" {}

    /// Returns the IPv6 address of each neighbour, by its hardware address.
    #[nature(read_only, varies)]
    struct IpNeighs6 for "network.ip_neighs6" | "network.ipneighs6" {}

    /// Returns the `gateway`, `interface` and `source` that packets to an address would have.
    #[nature(read_only)]
    struct GetRoute for "network.get_route" {
        /// The address.
        ip: String,
    }

    /// Lists the hops on the way to a host. It fails after two minutes.
    #[nature(read_only, varies, needs_program("traceroute"))]
    struct Traceroute for "network.traceroute" {
        /// The name or address.
        host: String,
    }

    /// Returns what `dig` prints for a name.
    #[nature(read_only, varies, needs_program("dig"))]
    struct Dig for "network.dig" {
        /// The name.
        host: String,
    }

    /// Looks up the names of this machine's addresses, and returns them as `fqdns`.
    #[nature(read_only, varies)]
    struct Fqdns for "network.fqdns" {}

    /// Sends a packet that wakes a machine.
    struct Wol for "network.wol" {
        /// Its hardware address, such as `08:00:27:13:69:77`.
        mac: String,
        /// Where to send the packet.
        bcast: String = "255.255.255.255",
        /// The UDP port.
        destport: u16 = 9,
    }
}

fn arp(table: &str) -> Map {
    let entry = |line| match str::split_whitespace(line).collect::<Vec<_>>()[..] {
        // An entry without flags has had no answer.
        [ip, _, flags, hardware, ..] if flags != "0x0" => Some((hardware, ip)),
        _ => None,
    };
    table.lines().skip(1).filter_map(entry).collect()
}

/// The value of a keyword in a line of `ip`.
fn word_after<'t>(line: &'t str, keyword: &str) -> Option<&'t str> {
    line.split_whitespace().skip_while(|word| *word != keyword).nth(1)
}

fn neighbours(view: &View, family: &str) -> CallResult<Map> {
    let listing = view.query_tool("ip", &[family, "neigh", "show"])?;
    Ok(listing.lines().filter_map(|line| word_after(line, "lladdr").zip(line.split(' ').next())).collect())
}

fn get_route(context: &Context, GetRoute { ip }: GetRoute) -> CallResult<Map> {
    if ip.split('/').next().unwrap_or_default().parse::<IpAddr>().is_err() {
        return Err(CallError::arguments(format!("network.get_route: '{ip}' is not an IP address")));
    }
    let route = context.host.query_tool("ip", &["route", "get", &ip])?;
    // A gateway of the other family has that family's name before it.
    let gateway = word_after(&route, "inet6").or(word_after(&route, "via"));
    Ok(map! {
        "destination" => &ip,
        "gateway" => gateway,
        "interface" => word_after(&route, "dev"),
        "source" => word_after(&route, "src"),
    })
}

fn traceroute(context: &Context, Traceroute { host }: Traceroute) -> CallResult<Vec<Map>> {
    let command = Command::tool("traceroute").args(["--", &host]).timeout(Duration::from_secs(120));
    Ok(context.host.query(&command)?.checked()?.lines().filter_map(hop).collect())
}

/// Reads a line such as `2  gw (10.0.0.1)  0.4 ms *  0.3 ms`. If several routers answered, the first is named.
fn hop(line: &str) -> Option<Map> {
    let words: Vec<_> = line.split_whitespace().collect();
    let mut hop = map! { "count" => words.first()?.parse::<u32>().ok()?, "hostname" => "*" };
    if let Some(router) = words.windows(2).find(|pair| pair[1].starts_with('(')) {
        hop.insert("hostname", router[0]);
        hop.insert("ip", router[1].trim_matches(['(', ')']));
    }
    let times = words.windows(2).filter(|pair| pair[1] == "ms").filter_map(|pair| pair[0].parse::<f64>().ok());
    hop.update(&["ms1", "ms2", "ms3"].into_iter().zip(times).collect());
    Some(hop)
}

fn dig(context: &Context, Dig { host }: Dig) -> CallResult<String> {
    // To `dig` these signs begin an option or name a server.
    if host.is_empty() || host.starts_with(['-', '+', '@', '%']) {
        return Err(CallError::arguments(format!("network.dig: '{host}' is not the name of a host")));
    }
    said(context.host.query(&Command::tool("dig").arg(&host))?)
}

fn fqdns(context: &Context, _: Fqdns) -> CallResult<Map> {
    let addresses = network::interfaces()?.into_iter().flat_map(|interface| interface.addresses);
    let addresses: BTreeSet<IpAddr> = addresses.map(|address| address.net.addr()).collect();
    let mut names = BTreeSet::new();
    for ip in addresses.iter().filter(|ip| !ip.is_loopback()) {
        let output = context.host.query(&Command::tool("getent").arg("hosts").arg(ip.to_string()))?;
        // It exits with 2 for an address without a name.
        if output.code != 2 {
            let entry = output.checked()?;
            let known: Vec<_> = entry.lines().next().unwrap_or_default().split_whitespace().skip(1).collect();
            let fullest = known.iter().find(|name| name.contains('.')).or(known.first());
            names.extend(fullest.map(|name| (*name).to_owned()));
        }
    }
    Ok(map! { "fqdns" => names.into_iter().collect::<Vec<_>>() })
}

fn wol(_: &Context, Wol { mac, bcast, destport }: Wol) -> CallResult<bool> {
    let Some(address) = hex::decode(mac.replace([':', '-', '.'], "")).ok().filter(|bytes| bytes.len() == 6) else {
        return Err(CallError::arguments(format!("network.wol: '{mac}' is not a hardware address")));
    };
    let packet = [vec![0xff; 6], address.repeat(16)].concat();
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.set_broadcast(true)?;
    let sent = socket.send_to(&packet, (bcast.as_str(), destport));
    sent.map_err(|error| CallError::failed(format!("Cannot send to {bcast}: {error}")))?;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use natron_model::{Call, Functions};

    use super::*;
    use crate::testing::TestMinion;

    #[test]
    fn a_wake_up_packet_repeats_the_address() {
        let receiver = UdpSocket::bind("127.0.0.1:0").unwrap();
        receiver.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let port = receiver.local_addr().unwrap().port();
        let wake =
            |mac: &str| TestMinion::default().call(&Call::new("network.wol").arg(mac).arg("127.0.0.1").arg(port));
        assert!(wake("08:00:27").unwrap_err().is_refusal());
        wake("08-00-27-13-69-7f").unwrap();
        let mut packet = [0; 200];
        let length = receiver.recv(&mut packet).unwrap();
        assert_eq!(hex::encode(&packet[..length]), "ff".repeat(6) + &"08002713697f".repeat(16));
    }

    #[test]
    fn reads_hops_with_lost_probes() {
        let partly = map! { "count" => 2, "hostname" => "gw", "ip" => "10.0.0.1", "ms1" => 0.4, "ms2" => 0.3 };
        assert_eq!(hop(" 2  * gw (10.0.0.1)  0.400 ms  0.300 ms"), Some(partly));
        assert_eq!(hop(" 3  * * *"), Some(map! { "count" => 3, "hostname" => "*" }));
        assert_eq!(hop("traceroute to gw (10.0.0.1), 30 hops max"), None);
    }

    #[test]
    fn a_neighbour_that_never_answered_is_left_out() {
        let table = "IP address HW type Flags HW address Mask Device\n\
                     10.0.0.1 0x1 0x2 02:00:00:00:00:01 * eth0\n\
                     10.0.0.2 0x1 0x0 00:00:00:00:00:00 * eth0\n";
        assert_eq!(arp(table), map! { "02:00:00:00:00:01" => "10.0.0.1" });
    }
}
