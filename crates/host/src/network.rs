//! Interfaces, addresses and routes, as the kernel reports them.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

use crate::{HostError, HostResult};

#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub name: String,
    pub up: bool,
    pub hwaddr: Option<String>,
    /// IPv4 first.
    pub addresses: Vec<Address>,
}

#[derive(Clone, Debug)]
pub struct Address {
    /// The address itself, with the length of its network's prefix.
    pub net: IpNet,
    pub broadcast: Option<IpAddr>,
    /// The interface's name, or an alias such as `eth0:1`.
    pub label: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub destination: IpNet,
    /// The unspecified address for a directly attached network.
    pub gateway: IpAddr,
    pub interface: String,
    flags: u32,
}

pub fn hostname() -> String {
    nix::unistd::gethostname().map_or_else(|_| "localhost".to_owned(), |name| name.to_string_lossy().into_owned())
}

pub fn interfaces() -> HostResult<Vec<Interface>> {
    let entries = getifaddrs().map_err(|errno| HostError::other(format!("listing network interfaces: {errno}")))?;
    let mut interfaces: Vec<Interface> = Vec::new();
    let mut positions = std::collections::HashMap::new();
    for entry in entries {
        let name = entry.interface_name.split(':').next().unwrap_or_default().to_owned();
        let position = *positions.entry(name.clone()).or_insert_with(|| {
            interfaces.push(Interface { name, up: entry.flags.contains(InterfaceFlags::IFF_UP), ..Default::default() });
            interfaces.len() - 1
        });
        let interface = &mut interfaces[position];
        interface.addresses.extend(address(&entry));
        if let Some(link) = entry.address.as_ref().and_then(|address| address.as_link_addr()) {
            let octets = link.addr().filter(|_| link.halen() == 6);
            interface.hwaddr = octets.map(|octets| octets.map(|octet| format!("{octet:02x}")).join(":"));
        }
    }
    Ok(interfaces)
}

fn address(entry: &InterfaceAddress) -> Option<Address> {
    let ip = |storage: Option<SockaddrStorage>| {
        let storage = storage?;
        let v4 = storage.as_sockaddr_in().map(|address| IpAddr::from(address.ip()));
        v4.or_else(|| Some(storage.as_sockaddr_in6()?.ip().into()))
    };
    let net = IpNet::with_netmask(ip(entry.address)?, ip(entry.netmask)?).ok()?;
    // The C library repeats the address where no broadcast address is set.
    let broadcast = ip(entry.broadcast).filter(|broadcast| *broadcast != net.addr() && !broadcast.is_unspecified());
    Some(Address { net, broadcast, label: entry.interface_name.clone() })
}

/// The main IPv4 table, then the IPv6 tables.
pub fn routes() -> Vec<Route> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let v4 = read("/proc/net/route");
    let v6 = read("/proc/net/ipv6_route");
    v4.lines().filter_map(ipv4_route).chain(v6.lines().filter_map(ipv6_route)).collect()
}

fn ipv4_route(line: &str) -> Option<Route> {
    let ip = |digits| Some(IpAddr::from(Ipv4Addr::from(u32::from_str_radix(digits, 16).ok()?.to_ne_bytes())));
    let fields: Vec<&str> = line.split_whitespace().collect();
    let [interface, destination, gateway, flags, _, _, _, mask, ..] = fields[..] else { return None };
    Some(Route {
        destination: IpNet::with_netmask(ip(destination)?, ip(mask)?).ok()?,
        gateway: ip(gateway)?,
        interface: interface.to_owned(),
        flags: u32::from_str_radix(flags, 16).ok()?,
    })
}

fn ipv6_route(line: &str) -> Option<Route> {
    let ip = |digits| Some(IpAddr::from(Ipv6Addr::from(u128::from_str_radix(digits, 16).ok()?)));
    let fields: Vec<&str> = line.split_whitespace().collect();
    let [destination, prefix, _, _, gateway, _, _, _, flags, interface] = fields[..] else { return None };
    Some(Route {
        destination: IpNet::new(ip(destination)?, u8::from_str_radix(prefix, 16).ok()?).ok()?,
        gateway: ip(gateway)?,
        interface: interface.to_owned(),
        flags: u32::from_str_radix(flags, 16).ok()?,
    })
}

impl Route {
    const REJECT: u32 = 0x200;

    /// Whether it carries all traffic that no other route takes.
    pub fn is_default(&self) -> bool {
        self.destination.prefix_len() == 0 && self.flags & Route::REJECT == 0
    }

    /// The flags in `netstat`'s letters.
    pub fn flag_letters(&self) -> String {
        let letters = [(0x1, 'U'), (Route::REJECT, '!'), (0x2, 'G'), (0x4, 'H'), (0x20_0000, 'n')];
        letters.into_iter().filter(|(bit, _)| self.flags & bit != 0).map(|(_, letter)| letter).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn reads_the_kernels_route_tables() {
        let route = ipv4_route("eth0\t00000000\t010200C0\t0003\t0\t0\t0\t00000000\t0\t0\t0").unwrap();
        assert_eq!(
            (route.is_default(), &*route.gateway.to_string(), &*route.flag_letters()),
            (true, "192.0.2.1", "UG")
        );
        assert_eq!(ipv4_route("Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\tMTU"), None);
        let zero = "0".repeat(32);
        let refusal =
            ipv6_route(&format!("{zero} 00 {zero} 00 {zero} ffffffff 00000001 00000000 00200200 lo")).unwrap();
        assert_eq!((refusal.is_default(), &*refusal.flag_letters()), (false, "!n"));
    }

    #[test]
    fn finds_the_loopback_interface() {
        let interfaces = interfaces().unwrap();
        let loopback = interfaces.iter().find(|interface| interface.name == "lo").unwrap();
        assert_eq!(loopback.addresses[0].net.to_string(), "127.0.0.1/8");
    }
}
