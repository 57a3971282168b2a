//! Filters on IP and MAC addresses.

use std::net::IpAddr;

use ipnet::IpNet;
use natron_model::{CallError, CallResult, FromArgument, Registry, arguments, did_you_mean, ip};
use natron_value::{Map, Value};

use super::Context;
use crate::functions::network::{Address, Network, addresses, host_bits, is_private, is_within, printed};

arguments! {
    struct IsIp for "is_ip" { ip_addr: Value, options: AddressFilter = "" }
    struct IsIpv4 for "is_ipv4" { ip_addr: Value, options: AddressFilter = "" }
    struct IsIpv6 for "is_ipv6" { ip_addr: Value, options: AddressFilter = "" }
    struct Ipv4 for "ipv4" { value: Value, options: AddressFilter = "" }
    struct Ipv6 for "ipv6" { value: Value, options: AddressFilter = "" }
    struct AnyIp for "ipaddr" { value: Value, options: AddressFilter = "" }
    struct Host for "ip_host" { value: Value, options: AddressFilter = "", version: Option<i64> }
    struct Hosts for "network_hosts" { value: Value, options: AddressFilter = "", version: Option<i64> }
    struct Size for "network_size" { value: Value, options: AddressFilter = "", version: Option<i64> }
    struct Wrap for "ipwrap" { data: Value }
    struct ByNetworks for "filter_by_networks" { values: Value, networks: Option<Vec<Network>> }
    struct MacBytes for "mac_str_to_bytes" { mac_str: String }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, IsIp { ip_addr, options }| Ok(options.select(&ip_addr, None).is_some()))
        .add(|_, IsIpv4 { ip_addr, options }| Ok(options.select(&ip_addr, Some(4)).is_some()))
        .add(|_, IsIpv6 { ip_addr, options }| Ok(options.select(&ip_addr, Some(6)).is_some()))
        .add(|_, Ipv4 { value, options }| options.each(&value, Some(4), Found::as_written))
        .add(|_, Ipv6 { value, options }| options.each(&value, Some(6), Found::as_written))
        .add(|_, AnyIp { value, options }| options.each(&value, None, Found::as_written))
        .add(|_, Host { value, options, version }| options.each(&value, version, Found::with_prefix).map(none_if_empty))
        .add(|_, Hosts { value, options, version }| options.each(&value, version, Found::hosts).map(none_if_empty))
        .add(|_, Size { value, options, version }| options.each(&value, version, Found::size).map(none_if_empty))
        .add(|_, Wrap { data }| Ok(bracketed(&data)))
        .add(by_networks)
        .add(|_, MacBytes { mac_str }| {
            let bytes = hex::decode(mac_str.replace([':', '-', '.'], "")).ok().filter(|bytes| bytes.len() == 6);
            bytes.map(Value::Bytes).ok_or_else(|| CallError::failed(format!("'{mac_str}' is not a MAC address")))
        });
}

type Property = fn(IpAddr) -> bool;

const PROPERTIES: [(&[&str], Property); 8] = [
    (&["global", "public"], |address| !is_private(address)),
    (&["private"], is_private),
    (&["link-local", "linklocal", "link_local", "ll"], |address| is_within(address, "169.254.0.0/16 fe80::/10")),
    (&["site-local", "site_local", "sl"], |address| is_within(address, "fec0::/10")),
    (&["loopback", "lo"], |address| address.is_loopback()),
    (&["multicast"], |address| address.is_multicast()),
    (&["unspecified"], |address| address.is_unspecified()),
    (&["reserved"], |address| {
        is_within(address, "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9")
    }),
];

/// The properties that an address must all have.
struct AddressFilter(Vec<Property>);

impl FromArgument for AddressFilter {
    const EXPECTS: &'static str = "kinds of address, separated by commas";

    fn from_value(value: Value) -> Result<AddressFilter, String> {
        let property = |name: &str| {
            PROPERTIES.iter().find(|(names, _)| names.contains(&name)).map(|(_, test)| *test).ok_or_else(|| {
                let hint = did_you_mean(name, PROPERTIES.iter().flat_map(|(names, _)| names.iter().copied()));
                format!("has '{name}', which is no kind of address.{hint}")
            })
        };
        let text = String::from_value(value)?;
        text.split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(property)
            .collect::<Result<_, _>>()
            .map(AddressFilter)
    }
}

impl AddressFilter {
    fn select(&self, value: &Value, version: Option<i64>) -> Option<Found> {
        let found = Found::read(value)?;
        let is_wanted = version.is_none_or(|version| version == if found.net.addr().is_ipv4() { 4 } else { 6 });
        (is_wanted && self.0.iter().all(|has| has(found.net.addr()))).then_some(found)
    }

    /// Converts one address, or those of a list with the IPv4 ones first.
    fn each(&self, value: &Value, version: Option<i64>, convert: fn(&Found) -> CallResult<Value>) -> CallResult<Value> {
        let mut found: Vec<Found> = value.one_or_many().iter().filter_map(|item| self.select(item, version)).collect();
        found.sort_by_key(|found| found.net.addr().is_ipv6());
        match value {
            Value::List(_) => found.iter().map(convert).collect(),
            Value::Str(_) => found.first().map_or(Ok(Value::Null), convert),
            _ => Ok(Value::Null),
        }
    }
}

struct Found {
    net: IpNet,
    /// Empty, or such as `%eth0`.
    zone: String,
    has_prefix: bool,
}

impl Found {
    fn read(value: &Value) -> Option<Found> {
        let text = match value {
            Value::Int(number) => std::net::Ipv4Addr::from(u32::try_from(*number).ok()?).to_string(),
            other => other.as_str()?.to_owned(),
        };
        let zone = text.chars().skip_while(|c| *c != '%').take_while(|c| *c != '/').collect();
        Some(Found { net: ip::interface(&text)?, zone, has_prefix: text.contains('/') })
    }

    fn address(&self) -> String {
        printed(self.net.addr()) + &self.zone
    }

    fn as_written(&self) -> CallResult<Value> {
        if self.has_prefix { self.with_prefix() } else { Ok(self.address().into()) }
    }

    fn with_prefix(&self) -> CallResult<Value> {
        Ok(format!("{}/{}", self.address(), self.net.prefix_len()).into())
    }

    /// Leaves out the network's own address and an IPv4 broadcast address, except on a link of one or two.
    fn hosts(&self) -> CallResult<Value> {
        let all = addresses(self.net)?;
        let usable = if all.len() > 2 { &all[1..all.len() - usize::from(self.net.addr().is_ipv4())] } else { &all };
        Ok(usable.iter().copied().map(printed).collect())
    }

    fn size(&self) -> CallResult<Value> {
        let bits = host_bits(self.net);
        Ok(2_i64.checked_pow(bits).map_or(Value::Float(f64::from(bits).exp2()), Value::Int))
    }
}

fn none_if_empty(value: Value) -> Option<Value> {
    value.is_truthy().then_some(value)
}

fn bracketed(value: &Value) -> Value {
    match (value, Found::read(value)) {
        (Value::List(items), _) => items.iter().map(bracketed).collect(),
        (_, Some(found)) if found.net.addr().is_ipv6() && !found.has_prefix => format!("[{}]", found.address()).into(),
        _ => value.clone(),
    }
}

fn by_networks(_: &Context, ByNetworks { values, networks }: ByNetworks) -> CallResult<Value> {
    let Some(networks) = networks else { return Ok(values) };
    let within = |list: &Value| {
        let mut kept = Vec::new();
        for item in list.one_or_many() {
            let Address(address) = Address::from_value(item.clone())
                .map_err(|reason| CallError::failed(format!("filter_by_networks: an item {reason}")))?;
            kept.extend(networks.iter().filter(|network| network.0.contains(&address)).map(|_| item.clone()));
        }
        Ok(Value::List(kept))
    };
    match &values {
        Value::Map(map) => {
            map.iter().map(|(name, list)| Ok((name, within(list)?))).collect::<CallResult<Map>>().map(Value::Map)
        }
        list => within(list),
    }
}
