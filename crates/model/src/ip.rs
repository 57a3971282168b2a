//! IP addresses, written as Python's `ipaddress` module accepts them.

use std::net::IpAddr;

use ipnet::IpNet;

/// An address, without the zone of a link-local one such as `fe80::1%eth0`.
pub fn address(text: &str) -> Option<IpAddr> {
    match text.split_once('%') {
        Some((address, zone)) if !zone.is_empty() && !zone.contains('/') => address.parse().map(IpAddr::V6).ok(),
        _ => text.parse().ok(),
    }
}

/// An address, optionally with a prefix length, a netmask or a host mask. Its host bits are kept.
pub fn interface(text: &str) -> Option<IpNet> {
    let Some((host, mask)) = text.split_once('/') else { return address(text).map(IpNet::from) };
    let host = address(host)?;
    match mask.parse::<std::net::Ipv4Addr>() {
        Ok(mask) if host.is_ipv4() => {
            IpNet::with_netmask(host, mask.into()).or(IpNet::with_netmask(host, (!mask).into()))
        }
        _ if mask.bytes().all(|byte| byte.is_ascii_digit()) => IpNet::new(host, mask.parse().ok()?),
        _ => return None,
    }
    .ok()
}

/// An [`interface`] with no host bits set.
pub fn network(text: &str) -> Option<IpNet> {
    interface(text).filter(|net| *net == net.trunc())
}
