//! The names in extensions, such as `DNS:example.com` and `IP:10.0.0.1`.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use natron_value::Value;
use x509_cert::der::asn1::{Ia5String, OctetString};
use x509_cert::ext::pkix::name::GeneralName;

use super::name;
use super::values::{Checked, Invalid, convert, invalid, parse_oid, pretty_hex};

/// From `KIND:value`.
pub fn parse_text(text: &str) -> Checked<GeneralName> {
    match text.split_once(':') {
        Some((kind, value)) => parse(kind.trim(), &value.trim().into()),
        None => invalid(format!("'{text}' lacks a type, as in DNS:example.com")),
    }
}

/// Each item is `KIND:value`, or a mapping of kinds to values.
pub fn parse_all(items: &[Value]) -> Checked<Vec<GeneralName>> {
    let mut names = Vec::new();
    for item in items {
        match item {
            Value::Map(pairs) => {
                for (kind, value) in pairs {
                    names.push(parse(&kind.to_string(), value)?);
                }
            }
            other => names.push(parse_text(&other.to_string())?),
        }
    }
    Ok(names)
}

fn parse(kind: &str, value: &Value) -> Checked<GeneralName> {
    let text = || convert::<String>(kind, value);
    Ok(match kind.to_lowercase().as_str() {
        "dns" => {
            let text = text()?;
            check_domain(text.strip_prefix("*.").or(text.strip_prefix('.')).unwrap_or(&text))?;
            GeneralName::DnsName(ascii(&text)?)
        }
        "email" => {
            let text = text()?;
            check_domain(text.rsplit_once('@').map_or(text.trim_start_matches('.'), |(_, domain)| domain))?;
            GeneralName::Rfc822Name(ascii(&text)?)
        }
        "uri" => GeneralName::UniformResourceIdentifier(ascii(&text()?)?),
        "ip" => GeneralName::IpAddress(OctetString::new(address_bytes(&text()?)?)?),
        "rid" => GeneralName::RegisteredId(parse_oid(&text()?, &[])?),
        "dirname" => GeneralName::DirectoryName(name::parse(value)?),
        "othername" => return invalid("otherName is currently not implemented"),
        other => return invalid(format!("GeneralName type {other} is invalid")),
    })
}

pub fn ascii(text: &str) -> Checked<Ia5String> {
    let not_ascii = || format!("Natron does not encode international names. Write '{text}' in its ASCII (xn--) form");
    Ia5String::new(text).map_err(|_| Invalid(not_ascii()))
}

fn check_domain(domain: &str) -> Checked<()> {
    ascii(domain)?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let is_label = |label: &str| (1..=63).contains(&label.len()) && label.bytes().all(is_allowed);
    if domain.strip_suffix('.').unwrap_or(domain).split('.').all(is_label) {
        return Ok(());
    }
    invalid(format!("'{domain}' is not a domain name"))
}

/// An address, or a network's address and then its mask.
fn address_bytes(text: &str) -> Checked<Vec<u8>> {
    let octets = |address: IpAddr| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    match (text.parse::<IpAddr>(), parse_network(text)) {
        (Ok(address), _) => Ok(octets(address)),
        (_, Some(network)) if network == network.trunc() => {
            Ok([octets(network.addr()), octets(network.netmask())].concat())
        }
        _ => invalid(format!("Provided value {text} does not seem to be an IP address or network range.")),
    }
}

/// With the length of its prefix, or with its mask.
fn parse_network(text: &str) -> Option<IpNet> {
    let (address, mask) = text.split_once('/')?;
    match mask.parse() {
        Ok(mask) => IpNet::with_netmask(address.parse().ok()?, mask).ok(),
        Err(_) => text.parse().ok(),
    }
}

/// The kind and the value, as Salt shows them.
pub fn split(name: &GeneralName) -> (&'static str, String) {
    match name {
        GeneralName::DnsName(text) => ("DNS", text.to_string()),
        GeneralName::Rfc822Name(text) => ("mail", text.to_string()),
        GeneralName::UniformResourceIdentifier(text) => ("URI", text.to_string()),
        GeneralName::IpAddress(bytes) => ("IP", show_address(bytes.as_bytes())),
        GeneralName::RegisteredId(oid) => ("RID", oid.to_string()),
        GeneralName::DirectoryName(name) => ("dirName", name::show(name)),
        GeneralName::OtherName(other) => {
            ("otherName", format!("{};{}", other.type_id, pretty_hex(other.value.value())))
        }
        GeneralName::EdiPartyName(_) => ("ediPartyName", "<unsupported>".to_owned()),
    }
}

pub fn show_all<'a>(names: impl IntoIterator<Item = &'a GeneralName>) -> Vec<String> {
    names.into_iter().map(split).map(|(kind, value)| format!("{kind}:{value}")).collect()
}

fn show_address(bytes: &[u8]) -> String {
    match *bytes {
        [a, b, c, d] => Ipv4Addr::new(a, b, c, d).to_string(),
        _ if matches!(bytes.len(), 8 | 32) => {
            let (address, mask) = bytes.split_at(bytes.len() / 2);
            let prefix: u32 = mask.iter().map(|byte| byte.count_ones()).sum();
            format!("{}/{prefix}", show_address(address))
        }
        _ => Vec::from_iter(bytes.chunks(2).map(hex::encode)).join(":"),
    }
}
