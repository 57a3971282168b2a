//! An interface in the shape that `network.interfaces` gives it.

use std::collections::HashSet;

use ipnet::IpNet;
use natron_host::network::{Address, Interface};
use natron_value::{Map, Value, map};

pub fn describe_interface(interface: &Interface) -> Map {
    let mut data = map! { "up" => interface.up };
    if let Some(hwaddr) = &interface.hwaddr {
        data.insert("hwaddr", hwaddr);
    }
    let mut networks = HashSet::new();
    for address in &interface.addresses {
        let mut entry = describe_address(address);
        let group = match address.net {
            IpNet::V6(_) => "inet6",
            IpNet::V4(net) if networks.insert(net.trunc()) => "inet",
            // The kernel calls a further address in the same network secondary.
            IpNet::V4(_) => {
                entry.insert("type", "inet");
                "secondary"
            }
        };
        if let Value::List(entries) = data.get_or_insert_with(group, || Value::List(Vec::new())) {
            entries.push(entry.into());
        }
    }
    data
}

fn describe_address(address: &Address) -> Map {
    match address.net {
        IpNet::V4(net) => map! {
            "address" => net.addr().to_string(),
            "netmask" => net.netmask().to_string(),
            "broadcast" => address.broadcast.map(|broadcast| broadcast.to_string()),
            "label" => &address.label,
        },
        IpNet::V6(net) => {
            let ip = net.addr();
            let scope = if ip.is_loopback() {
                "host"
            } else if ip.is_unicast_link_local() {
                "link"
            } else {
                "global"
            };
            map! {
                "address" => ip.to_string(),
                "prefixlen" => net.prefix_len().to_string(),
                "scope" => scope,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_further_address_in_one_network_is_secondary() {
        let address = |net: &str| Address { net: net.parse().unwrap(), broadcast: None, label: "eth0".into() };
        let addresses = ["10.0.0.1/24", "10.0.0.2/24", "10.0.1.1/24", "fe80::1/64"].map(address).into();
        let data = describe_interface(&Interface { addresses, ..Interface::default() });
        let found = ["inet:1:address", "secondary:0:address", "inet6:0:scope"].map(|path| data.lookup(path, ":"));
        assert_eq!(found.map(|value| value.unwrap().to_string()), ["10.0.1.1", "10.0.0.2", "link"]);
    }
}
