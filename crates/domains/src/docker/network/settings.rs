//! Translating Salt's arguments for a network into the API's fields, and comparing a network with them.

use natron_model::{FromArgument, ParameterKind};
use natron_value::{Map, Value, map};

use crate::docker::client::Document;
use crate::docker::input::{self, Given, Parsed, Translation, flag, invalid, labels, options, text};
use crate::docker::stamp::Stamp;

const FIELDS: [Translation; 8] = [
    ("attachable", "Attachable", flag),
    ("driver", "Driver", text),
    ("enable_ipv6", "EnableIPv6", flag),
    ("ingress", "Ingress", flag),
    ("internal", "Internal", flag),
    ("labels", "Labels", labels),
    ("options", "Options", options),
    ("scope", "Scope", text),
];
const ALIASES: &[(&str, &str)] = &[
    ("driver_opt", "options"),
    ("driver_opts", "options"),
    ("ipv6", "enable_ipv6"),
    ("ip_range", "iprange"),
    ("aux_address", "aux_addresses"),
];

/// The fields of `POST /networks/create`. One that asks for nothing is left out.
#[derive(Clone)]
pub struct Settings(Map);

impl FromArgument for Settings {
    const EXPECTS: &'static str = "any value";
    const KIND: ParameterKind = ParameterKind::Keywords;
    const OPTIONAL: bool = true;

    fn from_value(keywords: Value) -> Parsed<Settings> {
        let mut given = Given::new(keywords, ALIASES)?;
        let mut fields = map! { "Driver" => "bridge" };
        for (argument, field, convert) in FIELDS {
            if let Some(value) = given.take(argument, convert)?.filter(Value::is_truthy) {
                fields.insert(field, value);
            }
        }
        let ipam = address_management(&mut given)?;
        if !ipam.is_empty() {
            fields.insert("IPAM", ipam);
        }
        // Two networks of one name are never made, and no request here takes long.
        given.take("check_duplicate", flag)?;
        given.take("client_timeout", text)?;
        given.refuse_rest()?;
        Ok(Settings(fields))
    }
}

fn address_management(given: &mut Given) -> Parsed<Map> {
    let mut pools = Vec::from_iter(pool(given)?);
    for keywords in given.take("ipam_pools", |pools| Ok(pools.one_or_many().to_vec()))?.unwrap_or_default() {
        let keywords = input::mapping(&keywords).map_err(|reason| invalid("ipam_pools", &reason))?;
        let mut nested = given.nested(keywords.into(), ALIASES)?;
        pools.extend(pool(&mut nested)?);
        nested.refuse_rest()?;
    }
    let driver = given.take("ipam_driver", text)?.filter(|driver| driver.as_str() != Some("default"));
    let mut ipam = map! { "Driver" => driver, "Options" => given.take("ipam_opts", options)?, "Config" => pools };
    ipam.retain(|_, value| value.is_truthy());
    match given.take("ipam", input::mapping)? {
        Some(_) if !ipam.is_empty() => Err(invalid("ipam", "it cannot be mixed with the other IPAM arguments")),
        Some(whole) => Ok(whole),
        None => Ok(ipam),
    }
}

fn pool(given: &mut Given) -> Parsed<Option<Map>> {
    let mut pool = Map::new();
    for (argument, field) in [("subnet", "Subnet"), ("iprange", "IPRange")] {
        if let Some(subnet) = given.take(argument, text)? {
            given.check_subnet(argument, &subnet.to_string())?;
            pool.insert(field, subnet);
        }
    }
    if let Some(gateway) = given.take("gateway", text)? {
        given.check_address("gateway", &gateway.to_string())?;
        pool.insert("Gateway", gateway);
    }
    if let Some(Value::Map(addresses)) = given.take("aux_addresses", options)? {
        addresses.values().try_for_each(|address| given.check_address("aux_addresses", &address.to_string()))?;
        pool.insert("AuxiliaryAddresses", addresses);
    }
    if !pool.is_empty() && !pool.contains_key("Subnet") {
        return Err(invalid("subnet", "A subnet is required in each IPAM pool"));
    }
    Ok((!pool.is_empty()).then_some(pool))
}

impl Settings {
    pub fn request(&self) -> Map {
        let mut request = self.0.clone();
        request.insert("Labels", Stamp::of(&self.0).added_to(self.0.section("Labels")));
        request
    }

    /// How a network differs, as Salt reports it.
    pub fn changes(&self, network: &Map) -> Map {
        let mut actual = network.clone();
        let mut labels = network.section("Labels");
        let stamp = Stamp::take_from(&mut labels);
        actual.insert("Labels", labels);

        let mut changes = Map::new();
        for field in FIELDS.iter().map(|(_, field, _)| *field).chain(["IPAM"]) {
            let wanted = self.0.get(field);
            let is_right = match &stamp {
                Some(stamp) if stamp.holds(field, wanted) => true,
                Some(_) => wanted.is_some() && self.looks_right(field, &actual),
                None => self.looks_right(field, &actual),
            };
            if is_right {
                continue;
            }
            let change = match field {
                "IPAM" | "Options" => changes_within(&actual.section(field), &self.0.section(field)),
                _ => map! { "old" => actual.field(field), "new" => self.0.field(field) },
            };
            changes.insert(field, change);
        }
        changes
    }

    /// It allows for what the engine fills in.
    fn looks_right(&self, field: &str, actual: &Map) -> bool {
        let wanted = self.0.field(field);
        let actual = actual.field(field);
        match field {
            "Scope" => wanted.is_null() || wanted == actual,
            "IPAM" => has_addresses(&actual, &wanted),
            "Options" => {
                const FILLED_IN: [&str; 3] = [
                    "com.docker.network.enable_ipv4",
                    "com.docker.network.enable_ipv6",
                    "com.docker.network.driver.overlay.vxlanid_list",
                ];
                let wanted = wanted.as_map().cloned().unwrap_or_default();
                let mut actual = actual.as_map().cloned().unwrap_or_default();
                actual.retain(|name, _| wanted.contains_key(name) || !FILLED_IN.contains(&name.to_string().as_str()));
                actual == wanted
            }
            _ => wanted == actual || !(wanted.is_truthy() || actual.is_truthy()),
        }
    }
}

/// The engine chooses a gateway where none is given, and a pool for each kind of address that has none.
fn has_addresses(actual: &Value, wanted: &Value) -> bool {
    let driver = |ipam: &Value| Some(ipam.text("Driver")).filter(|driver| !driver.is_empty() && driver != "default");
    let options = actual.section("Options");
    let has_options = wanted.section("Options").iter().all(|(name, value)| options.get(name) == Some(value));

    let is_ipv6 = |pool: &Value| pool.text("Subnet").contains(':');
    let matches = |actual: &Value, wanted: &Value| {
        let is_same = |field| actual.field(field) == wanted.field(field) || !(actual.flag(field) || wanted.flag(field));
        ["Subnet", "IPRange", "AuxiliaryAddresses"].into_iter().all(is_same)
            && (!wanted.flag("Gateway") || is_same("Gateway"))
    };
    let actual_pools = actual.items("Config");
    let wanted_pools = wanted.items("Config");
    let is_present = |wanted: &Value| actual_pools.iter().any(|actual| matches(actual, wanted));
    let is_explained = |actual: &Value| {
        let mut of_its_kind = wanted_pools.iter().filter(|wanted| is_ipv6(wanted) == is_ipv6(actual)).peekable();
        of_its_kind.peek().is_none() || of_its_kind.any(|wanted| matches(actual, wanted))
    };
    driver(actual) == driver(wanted)
        && has_options
        && wanted_pools.iter().all(is_present)
        && actual_pools.iter().all(is_explained)
}

fn changes_within(old: &Map, new: &Map) -> Map {
    let is_usual_driver =
        |key: &&Value| key.as_str() == Some("Driver") && old.text("Driver") == "default" && !new.flag("Driver");
    let keys = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key) && !is_usual_driver(key));
    keys.map(|key| (key, map! { "old" => old.get(key), "new" => new.get(key) })).collect()
}

/// The request that creates a network like this one.
pub fn request_for_like(network: &Map) -> Map {
    let mut request: Map = FIELDS.iter().map(|(_, field, _)| (*field, network.field(field))).collect();
    let mut ipam = network.section("IPAM");
    // podman writes `<nil>` for the gateway of a network that has none.
    let usable = |pool: &Value| {
        let mut pool = pool.as_map().cloned().unwrap_or_default();
        pool.retain(|_, value| value.is_truthy() && value.as_str() != Some("<nil>"));
        pool
    };
    ipam.insert("Config", ipam.items("Config").iter().map(usable).collect::<Value>());
    request.insert("IPAM", ipam);
    request
}
