//! `ports` and `port_bindings`.

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use natron_value::{Map, Value, map};

use crate::docker::input::{self, Parsed};

fn range(text: &str) -> Parsed<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        (Ok(first), Ok(last)) => {
            Err(format!("Start of port range ({first}) cannot be greater than end of port range ({last})"))
        }
        _ => Err(format!("'{text}' is non-numeric or an invalid port range")),
    }
}

/// `80-81/udp` gives `80/udp` and `81/udp`.
fn container_ports(text: &str) -> Parsed<Vec<String>> {
    let (numbers, protocol) = text.split_once('/').unwrap_or((text, "tcp"));
    let protocol = protocol.to_lowercase();
    if !["tcp", "udp", "sctp"].contains(&protocol.as_str()) {
        return Err(format!("'{text}' is not a valid port definition"));
    }
    Ok(range(numbers)?.map(|number| format!("{number}/{protocol}")).collect())
}

/// The API's `ExposedPorts`.
pub fn exposed(value: &Value) -> Parsed {
    let mut exposed = Map::new();
    for item in input::items(value) {
        let text = match item.as_list() {
            Some([number, protocol]) => format!("{number}/{protocol}"),
            _ => item.to_string(),
        };
        for port in container_ports(&text)? {
            exposed.insert(port, Map::new());
        }
    }
    Ok(exposed.into())
}

/// The API's `PortBindings`, from texts like `127.0.0.1:8080:80`, or a mapping of the container's ports to the host's.
pub fn bindings(value: &Value) -> Parsed {
    let mut bindings: IndexMap<String, Vec<Value>> = IndexMap::new();
    for item in input::items(value) {
        let pairs = match item.as_map() {
            Some(ports) => from_mapping(ports)?,
            None => from_text(&item.to_string())?,
        };
        for (port, binding) in pairs {
            bindings.entry(port).or_default().push(binding);
        }
    }
    Ok(bindings.into_iter().collect::<Map>().into())
}

/// An empty address means all, and an empty port any that is free.
fn binding(address: &str, port: impl ToString) -> Value {
    map! { "HostIp" => address, "HostPort" => port.to_string() }.into()
}

fn from_text(text: &str) -> Parsed<Vec<(String, Value)>> {
    let parts: Vec<&str> = text.rsplitn(3, ':').map(str::trim).collect();
    let (address, outer, inner) = match parts[..] {
        [_, ""] => return Err(format!("Empty host port in port binding definition '{text}'")),
        ["", ..] => return Err(format!("Empty container port in port binding definition '{text}'")),
        [inner, outer, address] => (address.trim_start_matches('[').trim_end_matches(']'), outer, inner),
        [inner, outer] => ("", outer, inner),
        _ => ("", "", text),
    };
    let ports = container_ports(inner)?;
    if outer.is_empty() {
        return Ok(ports.into_iter().map(|port| (port, binding(address, ""))).collect());
    }
    let host_ports = range(outer)?;
    if host_ports.len() != ports.len() {
        return Err(format!(
            "Host port range ({outer}) does not have the same number of ports as the container port range ({inner})"
        ));
    }
    Ok(ports.into_iter().zip(host_ports.map(|port| binding(address, port))).collect())
}

fn from_mapping(ports: &Map) -> Parsed<Vec<(String, Value)>> {
    let mut pairs = Vec::new();
    for (inner, outer) in ports {
        // A list is an address with its port, or else several bindings.
        let is_address = |first: &Value| first.as_str().is_some_and(|text| text.contains(['.', ':']));
        let several = outer.as_list().filter(|items| !items.first().is_some_and(is_address));
        let targets = several.unwrap_or(std::slice::from_ref(outer));
        for port in container_ports(&inner.to_string())? {
            for target in targets {
                pairs.push((port.clone(), target_of(target)?));
            }
        }
    }
    Ok(pairs)
}

fn target_of(target: &Value) -> Parsed {
    let (address, port) = match target {
        Value::Map(given) => (given.get("HostIp"), given.get("HostPort")),
        Value::List(items) => (items.first(), items.get(1)),
        port => (None, Some(port)),
    };
    let [address, port] = [address, port].map(|part| part.filter(|part| part.is_truthy()).map(Value::to_string));
    if let Some(port) = &port {
        range(port)?;
    }
    Ok(binding(&address.unwrap_or_default(), port.unwrap_or_default()))
}
