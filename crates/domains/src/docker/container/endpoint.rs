//! A container's connection to one network.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use natron_engine::fail;
use natron_model::CallResult;
use natron_value::{Map, Value, map};

use crate::docker::client::Document;
use crate::docker::input::{self, Given, Parsed};
use crate::docker::names::{Name, SHORT_ID};

/// By network.
pub type Endpoints = BTreeMap<Name, Endpoint>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Endpoint {
    /// The addresses that were asked for. They are empty where the engine chooses.
    ipv4_address: String,
    ipv6_address: String,
    link_local_ips: Vec<String>,
    aliases: Vec<String>,
    links: Vec<String>,
    /// The addresses that it has while it runs.
    assigned: Vec<String>,
}

/// podman reports as `podman` the network that its API also calls `bridge`.
pub fn usual_name(network: Name, is_podman: bool) -> Name {
    if is_podman && network.as_str() == "podman" { Name::default_network() } else { network }
}

/// The argument `networks`: names, each alone or with its settings.
pub fn parse_networks(value: &Value, given: &Given) -> Parsed<Endpoints> {
    let mut networks = Endpoints::new();
    for item in input::items(value) {
        let named = item.as_map().cloned().unwrap_or_else(|| map! { &item => Value::Null });
        for (network, settings) in &named {
            let settings = if settings.is_truthy() { input::mapping(settings) } else { Ok(Map::new()) };
            let endpoint = settings.and_then(|settings| Endpoint::parse(given.nested(settings.into(), &[])?));
            let endpoint = endpoint.map_err(|reason| format!("the network '{network}' {reason}"))?;
            networks.insert(Name::parse(&network.to_string())?, endpoint);
        }
    }
    Ok(networks)
}

fn sorted(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts.dedup();
    texts
}

impl Endpoint {
    pub fn parse(mut given: Given) -> Parsed<Endpoint> {
        let mut address = |name: &str| -> Parsed<String> {
            let Some(text) = given.take(name, |value| Ok(value.to_string()))? else { return Ok(String::new()) };
            given.check_address(name, &text)?;
            Ok(text.parse::<IpAddr>().map_or(text, |address| address.to_string()))
        };
        let endpoint = Endpoint {
            ipv4_address: address("ipv4_address")?,
            ipv6_address: address("ipv6_address")?,
            link_local_ips: sorted(given.take("link_local_ips", input::words)?.unwrap_or_default()),
            aliases: sorted(given.take("aliases", input::words)?.unwrap_or_default()),
            links: given.take("links", input::links)?.unwrap_or_default(),
            assigned: Vec::new(),
        };
        given.refuse_rest()?;
        Ok(endpoint)
    }

    pub fn reported(details: &Value, container_id: &str) -> Endpoint {
        let addresses = details.section("IPAMConfig");
        let is_short_id = |alias: &String| alias.len() == SHORT_ID && container_id.starts_with(alias);
        let assigned = ["IPAddress", "GlobalIPv6Address"].map(|field| details.text(field));
        Endpoint {
            ipv4_address: addresses.text("IPv4Address"),
            ipv6_address: addresses.text("IPv6Address"),
            link_local_ips: sorted(addresses.texts("LinkLocalIPs")),
            aliases: sorted(details.texts("Aliases").into_iter().filter(|alias| !is_short_id(alias)).collect()),
            links: sorted(details.texts("Links")),
            assigned: assigned.into_iter().filter(|address| !address.is_empty()).collect(),
        }
    }

    pub fn with_automatic_addresses(&self) -> Endpoint {
        Endpoint { ipv4_address: String::new(), ipv6_address: String::new(), ..self.clone() }
    }

    /// Refuses a static address that lies in none of a network's subnets.
    pub fn check_subnets(&self, name: &Name, network: &Map) -> CallResult<()> {
        let pools = network.section("IPAM").items("Config");
        let subnets: Vec<IpNet> = pools.iter().filter_map(|pool| pool.text("Subnet").parse().ok()).collect();
        for address in self.static_addresses() {
            let mut of_its_kind =
                subnets.iter().filter(|subnet| subnet.addr().is_ipv6() == address.is_ipv6()).peekable();
            if of_its_kind.peek().is_some() && !of_its_kind.any(|subnet| subnet.contains(&address)) {
                return fail(format!("The address {address} is in no subnet of the network '{name}'"));
            }
        }
        Ok(())
    }

    /// Refuses a static address that a container cannot have. The engine would too, but podman then keeps half a
    /// connection, and can no longer inspect the container.
    pub fn check_addresses(&self, name: &Name, network: &Map, container_id: &str) -> CallResult<()> {
        self.check_subnets(name, network)?;
        let mut others = network.section("Containers");
        others.remove(container_id);
        let mut taken = Vec::from_iter(network.section("IPAM").items("Config").iter().map(|pool| pool.text("Gateway")));
        taken.extend(others.values().flat_map(|other| [other.text("IPv4Address"), other.text("IPv6Address")]));
        let taken: Vec<IpAddr> = taken.iter().filter_map(|text| text.split('/').next()?.parse().ok()).collect();
        match self.static_addresses().find(|address| taken.contains(address)) {
            Some(address) => fail(format!("The address {address} is already in use on the network '{name}'")),
            None => Ok(()),
        }
    }

    fn static_addresses(&self) -> impl Iterator<Item = IpAddr> {
        [&self.ipv4_address, &self.ipv6_address].into_iter().filter_map(|address| address.parse().ok())
    }

    fn addresses(&self) -> Value {
        let mut addresses = map! {
            "IPv4Address" => &self.ipv4_address,
            "IPv6Address" => &self.ipv6_address,
            "LinkLocalIPs" => self.link_local_ips.clone(),
        };
        addresses.retain(|_, value| value.is_truthy());
        (!addresses.is_empty()).then_some(addresses).into()
    }

    /// The API's `EndpointSettings`.
    pub fn request(&self) -> Map {
        let mut request =
            map! { "IPAMConfig" => self.addresses(), "Aliases" => self.aliases.clone(), "Links" => self.links.clone() };
        request.retain(|_, value| value.is_truthy());
        request
    }

    /// Fills in what podman does not report. Its static addresses only show while the container runs, so they are
    /// taken on trust only if it is to stay stopped.
    pub fn completed_from(&self, wanted: &Endpoint, stays_stopped: bool) -> Endpoint {
        let address = |reported: &String, wanted: &String| {
            let is_met = self.assigned.contains(wanted) || (self.assigned.is_empty() && stays_stopped);
            if reported.is_empty() && is_met { wanted.clone() } else { reported.clone() }
        };
        Endpoint {
            ipv4_address: address(&self.ipv4_address, &wanted.ipv4_address),
            ipv6_address: address(&self.ipv6_address, &wanted.ipv6_address),
            link_local_ips: wanted.link_local_ips.clone(),
            links: wanted.links.clone(),
            ..self.clone()
        }
    }

    /// Docker adds a container's host name as an alias, unasked.
    pub fn without_alias(&self, alias: &str) -> Endpoint {
        Endpoint { aliases: self.aliases.iter().filter(|other| *other != alias).cloned().collect(), ..self.clone() }
    }
}

/// What differs, in Salt's terms. `None` is a network that the container is not connected to.
pub fn changes(old: Option<&Endpoint>, new: Option<&Endpoint>) -> Map {
    let mut changes = Map::new();
    let requests = [old, new].map(|endpoint| endpoint.map(Endpoint::request).unwrap_or_default());
    for field in ["Aliases", "Links", "IPAMConfig"] {
        let [old, new] = requests.each_ref().map(|request| request.field(field));
        if old != new {
            changes.insert(field, map! { "old" => old, "new" => new });
        }
    }
    let [old, new] = [old, new].map(|endpoint| match endpoint {
        None => "not connected",
        Some(endpoint) if endpoint.addresses().is_null() => "automatic",
        Some(_) => "static",
    });
    if old != new && [old, new].contains(&"automatic") {
        changes.insert("IPConfiguration", map! { "old" => old, "new" => new });
    }
    changes
}
