//! Arithmetic on IP addresses and networks.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv4AddrRange, Ipv6AddrRange};
use natron_model::{CallError, CallResult, FromArgument, OneOrMany, Registry, arguments, ip};
use natron_value::{Value, map};

use super::{Context, check_size};

arguments! {
    /// Tells whether an address is in a network. A network with host bits set contains nothing.
    #[nature(read_only)]
    struct InSubnet for "network.ip_in_subnet" {
        /// An address, or a list of which any may be in the network.
        ip_addr: OneOrMany<Address>,
        /// A network such as `192.0.2.0/24`.
        cidr: String,
    }

    /// Returns the network that an address is in, with its prefix length.
    #[nature(read_only)]
    struct CalcNet for "network.calc_net" {
        /// An address, with or without a prefix length.
        ip_addr: String,
        /// A netmask or a prefix length.
        netmask: Option<String>,
    }

    /// Returns a network's address, netmask and broadcast address.
    #[nature(read_only)]
    struct ConvertCidr for "network.convert_cidr" {
        /// A network such as `192.0.2.0/24`.
        cidr: Network,
    }

    /// Tells whether an address is set aside for private or special use.
    #[nature(read_only)]
    struct IsPrivate for "network.is_private" {
        /// The address.
        ip_addr: Address,
    }

    /// Tells whether an address is a loopback address.
    #[nature(read_only)]
    struct IsLoopback for "network.is_loopback" {
        /// The address.
        ip_addr: Address,
    }

    /// Returns the name of an address's PTR record.
    #[nature(read_only)]
    struct ReverseIp for "network.reverse_ip" {
        /// The address.
        ip_addr: Address,
    }

    /// Lists every address of a network.
    #[nature(read_only)]
    struct List for "netaddress.list_cidr_ips" {
        /// A network such as `192.0.2.0/24`.
        cidr: Network,
    }

    /// Lists every address of a network, with IPv4 addresses mapped to IPv6.
    #[nature(read_only)]
    struct ListAsIpv6 for "netaddress.list_cidr_ips_ipv6" {
        /// A network such as `192.0.2.0/24`.
        cidr: Network,
    }

    /// Returns a network's netmask.
    #[nature(read_only)]
    struct Netmask for "netaddress.cidr_netmask" {
        /// A network such as `192.0.2.0/24`.
        cidr: Network,
    }

    /// Returns a network's broadcast address.
    #[nature(read_only)]
    struct Broadcast for "netaddress.cidr_broadcast" {
        /// A network such as `192.0.2.0/24`.
        cidr: Network,
    }
}

pub struct Address(pub IpAddr);

impl FromArgument for Address {
    const EXPECTS: &'static str = "an IP address";

    fn from_value(value: Value) -> Result<Address, String> {
        value
            .as_str()
            .and_then(ip::address)
            .map(Address)
            .ok_or_else(|| format!("is not an IP address: {}", value.repr()))
    }
}

/// Host bits are dropped.
pub struct Network(pub IpNet);

impl FromArgument for Network {
    const EXPECTS: &'static str = "an IP network";

    fn from_value(value: Value) -> Result<Network, String> {
        let network = value.as_str().and_then(ip::interface).map(|net| Network(net.trunc()));
        network.ok_or_else(|| format!("is not an IP network: {}", value.repr()))
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|inputs, InSubnet { ip_addr, cidr }| {
            let network = ip::network(&cidr);
            if network.is_none() {
                crate::warn(
                    inputs,
                    &format!("network.ip_in_subnet: '{cidr}' is not a network, so it contains nothing"),
                );
            }
            Ok(network.is_some_and(|network| ip_addr.0.iter().any(|address| network.contains(&address.0))))
        })
        .add(|_, CalcNet { ip_addr, netmask }| {
            let text = netmask.map(|mask| format!("{ip_addr}/{mask}")).unwrap_or(ip_addr);
            let net =
                ip::interface(&text).ok_or_else(|| CallError::failed(format!("'{text}' is not an IP network")))?;
            Ok(format!("{}/{}", printed(net.network()), net.prefix_len()))
        })
        .add(|_, ConvertCidr { cidr: Network(net) }| {
            let [network, netmask, broadcast] = [net.network(), net.netmask(), net.broadcast()].map(printed);
            Ok(map! { "network" => network, "netmask" => netmask, "broadcast" => broadcast })
        })
        .add(|_, IsPrivate { ip_addr }| Ok(is_private(ip_addr.0)))
        .add(|_, IsLoopback { ip_addr }| Ok(ip_addr.0.is_loopback()))
        .add(|_, ReverseIp { ip_addr }| Ok(reverse_pointer(ip_addr.0)))
        .add(|_, List { cidr }| Ok(addresses(cidr.0)?.iter().map(IpAddr::to_string).collect::<Value>()))
        .add(|_, ListAsIpv6 { cidr }| {
            let mapped = |address| if let IpAddr::V4(v4) = address { v4.to_ipv6_mapped().into() } else { address };
            Ok(addresses(cidr.0)?.into_iter().map(|address| mapped(address).to_string()).collect::<Value>())
        })
        .add(|_, Netmask { cidr }| Ok(cidr.0.netmask().to_string()))
        .add(|_, Broadcast { cidr: Network(net) }| {
            let has_none = net.addr().is_ipv4() && net.prefix_len() >= 31;
            Ok(if has_none { "None".to_owned() } else { net.broadcast().to_string() })
        });
}

/// As Python prints it, which never ends an IPv6 address in dotted form.
pub fn printed(address: IpAddr) -> String {
    match address {
        IpAddr::V6(v6) if v6.to_ipv4_mapped().is_some() => {
            format!("::ffff:{:x}:{:x}", v6.segments()[6], v6.segments()[7])
        }
        _ => address.to_string(),
    }
}

/// How many addresses a network has, as a power of two.
pub fn host_bits(network: IpNet) -> u32 {
    u32::from(network.max_prefix_len() - network.prefix_len())
}

pub fn addresses(network: IpNet) -> CallResult<Vec<IpAddr>> {
    check_size(2_u128.saturating_pow(host_bits(network)), "addresses")?;
    Ok(match network {
        IpNet::V4(net) => Ipv4AddrRange::new(net.network(), net.broadcast()).map(IpAddr::V4).collect(),
        IpNet::V6(net) => Ipv6AddrRange::new(net.network(), net.broadcast()).map(IpAddr::V6).collect(),
    })
}

/// Whether an address is in any of some networks, which are separated by spaces.
pub fn is_within(address: IpAddr, networks: &str) -> bool {
    networks.split_whitespace().filter_map(ip::network).any(|network| network.contains(&address))
}

pub fn is_private(address: IpAddr) -> bool {
    const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 \
        192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
        ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
    is_within(address.to_canonical(), PRIVATE)
}

fn reverse_pointer(address: IpAddr) -> String {
    match address {
        IpAddr::V4(v4) => {
            v4.octets().iter().rev().map(|octet| format!("{octet}.")).collect::<String>() + "in-addr.arpa"
        }
        IpAddr::V6(v6) => {
            hex::encode(v6.octets()).chars().rev().flat_map(|digit| [digit, '.']).collect::<String>() + "ip6.arpa"
        }
    }
}
