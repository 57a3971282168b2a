//! Host names, addresses, gateways and resolver settings.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::Path;

use natron_value::{Map, Value, map};

use super::Root;
use crate::network::{self, Interface, Route};

/// The lines of `/etc/hosts`: an address, then its canonical name and aliases.
struct Hosts(Vec<(IpAddr, Vec<String>)>);

impl Hosts {
    fn read(root: Root) -> Hosts {
        let entry = |line: &str| {
            let mut words = line.split('#').next()?.split_whitespace();
            Some((words.next()?.parse().ok()?, words.map(str::to_owned).collect()))
        };
        Hosts(root.text("/etc/hosts").lines().filter_map(entry).collect())
    }

    fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a (IpAddr, Vec<String>)> {
        self.0.iter().filter(move |(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    fn canonical<'a>(&'a self, name: &'a str) -> &'a str {
        self.named(name).find_map(|(_, names)| names.first()).map_or(name, String::as_str)
    }
}

/// The host name, in the full form that `/etc/hosts` gives it.
pub fn fqdn() -> String {
    Hosts::read(Root(Path::new("/"))).canonical(&network::hostname()).to_owned()
}

pub(super) fn grains(root: Root) -> Map {
    let interfaces = network::interfaces().unwrap_or_default();
    let own: BTreeSet<IpAddr> = interfaces.iter().flat_map(addresses).collect();
    let mut grains = host_names(&Hosts::read(root), &network::hostname(), &own);
    grains.update(&address_grains(&interfaces, &own));
    grains.update(&gateways(&network::routes()));
    // `/etc/resolv.conf` names only systemd's local stub.
    if let Some(text) = root.read("/run/systemd/resolve/resolv.conf").or_else(|| root.read("/etc/resolv.conf")) {
        grains.insert("dns", resolver(&text));
    }
    grains
}

fn addresses(interface: &Interface) -> impl Iterator<Item = IpAddr> {
    interface.addresses.iter().map(|address| address.net.addr())
}

fn texts(addresses: impl IntoIterator<Item = IpAddr>, keep: fn(&IpAddr) -> bool) -> Value {
    addresses.into_iter().filter(keep).map(|address| address.to_string()).collect()
}

fn host_names(hosts: &Hosts, hostname: &str, own: &BTreeSet<IpAddr>) -> Map {
    let fqdn = hosts.canonical(hostname);
    let (host, domain) = fqdn.split_once('.').unwrap_or((fqdn, ""));
    let mut resolved: BTreeSet<IpAddr> = hosts.named(fqdn).map(|(address, _)| *address).collect();
    if resolved.is_empty() {
        // The best guess at what DNS would answer.
        let is_link_local = |address: &IpAddr| matches!(address, IpAddr::V6(v6) if v6.is_unicast_link_local());
        resolved.extend(own.iter().filter(|address| !address.is_loopback() && !is_link_local(address)));
    }
    let own_entries = hosts.0.iter().filter(|(address, _)| own.contains(address) && !address.is_loopback());
    let fqdns: BTreeSet<_> = own_entries.flat_map(|(_, names)| names).filter(|name| name.contains('.')).collect();
    map! {
        "localhost" => hostname,
        "fqdn" => fqdn,
        "host" => host,
        "domain" => domain,
        "fqdns" => fqdns.into_iter().collect::<Value>(),
        "fqdn_ip4" => texts(resolved.clone(), IpAddr::is_ipv4),
        "fqdn_ip6" => texts(resolved, IpAddr::is_ipv6),
    }
}

fn address_grains(interfaces: &[Interface], own: &BTreeSet<IpAddr>) -> Map {
    let by_interface =
        |keep| -> Map { interfaces.iter().map(|one| (&one.name, texts(addresses(one), keep))).collect() };
    let hwaddrs: Map = interfaces.iter().filter_map(|one| Some((&one.name, one.hwaddr.as_ref()?))).collect();
    map! {
        "ipv4" => texts(own.clone(), IpAddr::is_ipv4),
        "ipv6" => texts(own.clone(), IpAddr::is_ipv6),
        "ip_interfaces" => by_interface(|_| true),
        "ip4_interfaces" => by_interface(IpAddr::is_ipv4),
        "ip6_interfaces" => by_interface(IpAddr::is_ipv6),
        "hwaddr_interfaces" => hwaddrs,
    }
}

/// Each is the gateway's address, `True` for a default route without one, or `False`.
fn gateways(routes: &[Route]) -> Map {
    let gateway = |is_family: fn(&IpAddr) -> bool| match routes
        .iter()
        .find(|route| route.is_default() && is_family(&route.gateway))
    {
        Some(route) if !route.gateway.is_unspecified() => Value::from(route.gateway.to_string()),
        found => Value::from(found.is_some()),
    };
    map! {
        "ip_gw" => routes.iter().any(Route::is_default),
        "ip4_gw" => gateway(IpAddr::is_ipv4),
        "ip6_gw" => gateway(IpAddr::is_ipv6),
    }
}

fn resolver(text: &str) -> Map {
    let settings = |keyword: &'static str| {
        let lines = text.lines().map(|line| line.split(['#', ';']).next().unwrap_or_default().split_whitespace());
        lines.filter_map(move |mut words| (words.next() == Some(keyword)).then_some(words))
    };
    let servers = || settings("nameserver").filter_map(|mut words| words.next()?.split('%').next()?.parse().ok());
    map! {
        "nameservers" => texts(servers(), |_| true),
        "ip4_nameservers" => texts(servers(), IpAddr::is_ipv4),
        "ip6_nameservers" => texts(servers(), IpAddr::is_ipv6),
        "sortlist" => settings("sortlist").flatten().collect::<Value>(),
        "domain" => settings("domain").flatten().next_back().unwrap_or_default(),
        "search" => settings("search").next_back().into_iter().flatten().collect::<Value>(),
        "options" => settings("options").flatten().collect::<Value>(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{sample, show};
    use super::*;

    #[test]
    fn the_full_name_comes_from_the_hosts_file() {
        let file = "127.0.0.1 localhost\n# 10.0.0.9 old.example.com web1\n10.0.0.5\tweb1.example.com web1 # us\n";
        let hosts = sample(&[("/etc/hosts", file)], Hosts::read);
        let own = ["127.0.0.1", "10.0.0.5", "fe80::1"].map(|address| address.parse().unwrap()).into();
        let shown = |hostname| show(&host_names(&hosts, hostname, &own), "fqdn host domain fqdn_ip4 fqdn_ip6");
        assert_eq!(shown("web1"), "web1.example.com|web1|example.com|['10.0.0.5']|[]");
        assert_eq!(shown("db"), "db|db||['10.0.0.5']|[]");
    }

    #[test]
    fn reads_the_resolver_settings() {
        let text = "search old\nsearch a.example b.example\nnameserver 10.0.0.1 # main\nnameserver ::1\noptions edns0";
        assert_eq!(
            show(&resolver(text), "nameservers ip6_nameservers search options domain"),
            "['10.0.0.1', '::1']|['::1']|['a.example', 'b.example']|['edns0']|"
        );
    }
}
