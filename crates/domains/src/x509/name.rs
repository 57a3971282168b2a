//! Distinguished names: the subject and the issuer.

use std::collections::BTreeSet;

use natron_value::{Map, Value};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::asn1::{BmpString, Ia5String, ObjectIdentifier, PrintableString};
use x509_cert::der::{Any, Encode, Tag, Tagged};
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};

use super::values::{Checked, Invalid, convert, invalid, oid, oid_name, parse_oid, pretty_hex};

const COMMON_NAME: ObjectIdentifier = oid("2.5.4.3");

/// The arguments that make up a subject, in the order in which they do.
pub const ATTRIBUTES: [(&str, ObjectIdentifier); 12] = [
    ("C", oid("2.5.4.6")),
    ("ST", oid("2.5.4.8")),
    ("L", oid("2.5.4.7")),
    ("STREET", oid("2.5.4.9")),
    ("O", oid("2.5.4.10")),
    ("OU", oid("2.5.4.11")),
    ("CN", COMMON_NAME),
    ("MAIL", oid("1.2.840.113549.1.9.1")),
    ("SN", oid("2.5.4.4")),
    ("GN", oid("2.5.4.42")),
    ("UID", oid("0.9.2342.19200300.100.1.1")),
    ("SERIALNUMBER", oid("2.5.4.5")),
];

const DOMAIN_COMPONENT: (&str, ObjectIdentifier) = ("DC", oid("0.9.2342.19200300.100.1.25"));

/// From text as in RFC 4514, a list of its parts, or a mapping with some of the [`ATTRIBUTES`].
pub fn parse(value: &Value) -> Checked<Name> {
    match value {
        Value::Str(text) => parse_text(text),
        Value::List(parts) => Ok(RdnSequence(parts.iter().map(parse_part).collect::<Checked<_>>()?)),
        Value::Map(attributes) => of_attributes(attributes),
        _ => invalid("Need string, list or dict to parse distinguished names"),
    }
}

fn parse_text(text: &str) -> Checked<Name> {
    let keys = text.split([',', '+']).filter_map(|attribute| Some(attribute.split_once('=')?.0));
    for dotted in keys.filter(|key| key.starts_with(|first: char| first.is_ascii_digit())) {
        parse_oid(dotted, &[])?;
    }
    let parsed: Name = text.parse().map_err(|_| Invalid(format!("Failed parsing rfc4514 dirName string: {text}")))?;
    // The parser checks no value, and gives an e-mail address the wrong type.
    let check = |attribute: &AttributeTypeAndValue| match std::str::from_utf8(attribute.value.value()) {
        Ok(text) => new_attribute(attribute.oid, text),
        Err(_) => invalid(format!("A value in {text} is not UTF-8")),
    };
    let mut parts = Vec::new();
    for part in &parsed.0 {
        let attributes: Vec<_> = part.0.iter().map(check).collect::<Checked<_>>()?;
        parts.push(RelativeDistinguishedName(attributes.try_into()?));
    }
    Ok(RdnSequence(parts))
}

/// One relative name, such as `OU=a+CN=b`.
pub fn parse_part(value: &Value) -> Checked<RelativeDistinguishedName> {
    match <[_; 1]>::try_from(parse_text(&convert::<String>("A part of a name", value)?)?.0) {
        Ok([part]) => Ok(part),
        Err(_) => invalid("Specified string is not a Relative Distinguished Name, but a Distinguished Name."),
    }
}

/// It passes over other keys.
pub fn of_attributes(attributes: &Map) -> Checked<Name> {
    let mut parts = Vec::new();
    for (key, oid) in ATTRIBUTES {
        if let Some(value) = attributes.get(key).filter(|value| !value.is_null()) {
            // YAML reads Norway's code as a boolean.
            if value.as_bool().is_some() {
                return invalid(format!("{key} must be text, not a boolean. Put it in quotes"));
            }
            let attribute = new_attribute(oid, &convert::<String>(key, value)?)?;
            parts.push(RelativeDistinguishedName(vec![attribute].try_into()?));
        }
    }
    Ok(RdnSequence(parts))
}

fn new_attribute(oid: ObjectIdentifier, text: &str) -> Checked<AttributeTypeAndValue> {
    let key = key_of(oid);
    let value = match key.as_str() {
        "C" if text.len() != 2 => return invalid("Country name must be a 2 character country code"),
        "CN" if !(1..=64).contains(&text.chars().count()) => return invalid("CN must have 1 to 64 characters"),
        "C" | "SERIALNUMBER" => PrintableString::new(text).and_then(|text| Any::encode_from(&text)),
        "MAIL" | "DC" => Ia5String::new(text).and_then(|text| Any::encode_from(&text)),
        _ => Any::new(Tag::Utf8String, text.as_bytes()),
    };
    let value = value.map_err(|_| Invalid(format!("{key} cannot hold all the characters of '{text}'")))?;
    Ok(AttributeTypeAndValue { oid, value })
}

fn key_of(oid: ObjectIdentifier) -> String {
    if oid == DOMAIN_COMPONENT.1 { DOMAIN_COMPONENT.0.to_owned() } else { oid_name(oid, &ATTRIBUTES) }
}

fn text_of(attribute: &AttributeTypeAndValue) -> String {
    match attribute.value.decode_as::<BmpString>() {
        Ok(wide) if attribute.value.tag() == Tag::BmpString => wide.to_string(),
        _ => String::from_utf8_lossy(attribute.value.value()).into_owned(),
    }
}

/// Every attribute in order, as its key and its text.
pub fn attributes(name: &Name) -> impl Iterator<Item = (String, String)> {
    name.0.iter().flat_map(|part| part.0.iter()).map(|attribute| (key_of(attribute.oid), text_of(attribute)))
}

/// The type of string that holds a value does not count.
pub fn is_same(one: &Name, other: &Name) -> bool {
    let content = |part: &RelativeDistinguishedName| -> BTreeSet<_> {
        part.0.iter().map(|attribute| (attribute.oid, text_of(attribute))).collect()
    };
    one.0.iter().map(content).eq(other.0.iter().map(content))
}

pub fn common_name(name: &Name) -> Option<String> {
    attributes(name).find(|(key, _)| key == "CN").map(|(_, text)| text)
}

/// The first value of each of the [`ATTRIBUTES`].
pub fn describe(name: &Name) -> Map {
    let first = |(key, _): (&'static str, _)| Some((key, attributes(name).find(|(found, _)| found == key)?.1));
    ATTRIBUTES.into_iter().filter_map(first).collect()
}

/// As in RFC 4514, which has words only for some attributes.
pub fn show(name: &Name) -> String {
    Vec::from_iter(name.0.iter().rev().map(show_part)).join(",")
}

pub fn show_part(part: &RelativeDistinguishedName) -> String {
    let show_attribute = |attribute: &AttributeTypeAndValue| {
        let key = match key_of(attribute.oid) {
            key if ["MAIL", "SN", "GN", "SERIALNUMBER"].contains(&key.as_str()) => attribute.oid.to_string(),
            key => key,
        };
        format!("{key}={}", escape(&text_of(attribute)))
    };
    Vec::from_iter(part.0.iter().map(show_attribute)).join("+")
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (index, character) in text.char_indices() {
        let is_special = match character {
            '#' => index == 0,
            ' ' => index == 0 || index + 1 == text.len(),
            _ => "\"+,;<>\\".contains(character),
        };
        if is_special {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Salt's short hash of a name. It is not the one of `openssl x509 -hash`.
pub fn short_hash(name: &Name) -> Checked<String> {
    let mut start = digest(&SHA1_FOR_LEGACY_USE_ONLY, &name.to_der()?).as_ref()[..4].to_vec();
    start.reverse();
    Ok(pretty_hex(&start))
}
