//! The forms in which Salt takes the settings of containers and networks.

use std::net::IpAddr;

use natron_model::FromArgument;
use natron_value::{Map, Value};

/// An error is the reason why a value cannot be used.
pub type Parsed<T = Value> = Result<T, String>;

/// An argument, the API's field for it, and how its value is converted.
pub type Translation = (&'static str, &'static str, fn(&Value) -> Parsed);

/// The keywords of one call, under their proper names and without those that are `None`.
pub struct Given {
    values: Map,
    validates_addresses: bool,
}

impl Given {
    /// `aliases` pairs each other name with the proper one.
    pub fn new(keywords: Value, aliases: &[(&str, &str)]) -> Parsed<Given> {
        let mut values = Map::from_value(keywords)?;
        values.retain(|name, value| !value.is_null() && !name.to_string().starts_with("__"));
        // Every setting is understood both in Salt's form and in the one that `skip_translate` is for.
        values.remove("skip_translate");
        let ignores_collisions = values.remove("ignore_collisions").map_or(Ok(false), bool::from_value)?;
        let validates_addresses = values.remove("validate_ip_addrs").map_or(Ok(true), bool::from_value)?;
        for (alias, name) in aliases {
            let Some(value) = values.remove(*alias) else { continue };
            if !values.contains_key(*name) {
                values.insert(*name, value);
            } else if !ignores_collisions {
                return Err(format!("has a collision: '{alias}' is an alias for '{name}', they cannot both be used"));
            }
        }
        Ok(Given { values, validates_addresses })
    }

    /// Takes one keyword out, and converts it.
    pub fn take<T>(&mut self, name: &str, convert: impl FnOnce(&Value) -> Parsed<T>) -> Parsed<Option<T>> {
        let converted = self.values.remove(name).map(|value| convert(&value));
        converted.transpose().map_err(|reason| invalid(name, &reason))
    }

    pub fn check_address(&self, name: &str, address: &str) -> Parsed<()> {
        if self.validates_addresses && address.parse::<IpAddr>().is_err() {
            return Err(invalid(name, &format!("'{address}' is not a valid IP address")));
        }
        Ok(())
    }

    pub fn check_subnet(&self, name: &str, subnet: &str) -> Parsed<()> {
        if self.validates_addresses && subnet.parse::<ipnet::IpNet>().is_err() {
            return Err(invalid(name, &format!("'{subnet}' is not a valid subnet")));
        }
        Ok(())
    }

    /// The same rules for the keywords inside one argument.
    pub fn nested(&self, keywords: Value, aliases: &[(&str, &str)]) -> Parsed<Given> {
        Ok(Given { validates_addresses: self.validates_addresses, ..Given::new(keywords, aliases)? })
    }

    /// The keywords that nothing has taken.
    pub fn rest(&self) -> Vec<String> {
        self.values.keys().map(Value::to_string).collect()
    }

    pub fn refuse_rest(&self) -> Parsed<()> {
        self.rest().first().map_or(Ok(()), |name| Err(format!("has '{name}', which Natron does not support")))
    }
}

pub fn invalid(name: &str, reason: &str) -> String {
    format!("has an invalid '{name}': {reason}")
}

pub fn flag(value: &Value) -> Parsed {
    bool::from_value(value.clone()).map(Value::from)
}

pub fn text(value: &Value) -> Parsed {
    Ok(value.to_string().into())
}

pub fn number(value: &Value) -> Parsed<i64> {
    i64::from_value(value.clone()).map_err(|_| format!("'{value}' is not an integer"))
}

pub fn integer(value: &Value) -> Parsed {
    number(value).map(Value::from)
}

/// A number of bytes, or text such as `512m` or `1.5GB`.
pub fn size(value: &Value) -> Parsed {
    if let Ok(bytes) = integer(value) {
        return Ok(bytes);
    }
    let written = value.to_string().to_lowercase();
    let written = written.strip_suffix('b').unwrap_or(&written);
    let units = [('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30)];
    let with_unit = units.into_iter().find_map(|(letter, unit)| Some((written.strip_suffix(letter)?, unit)));
    let (digits, unit) = with_unit.unwrap_or((written, 1));
    match digits.trim().parse::<f64>().map(|count| count * f64::from(unit)) {
        Ok(bytes) if (0.0..i64::MAX as f64).contains(&bytes) => Ok(Value::Int(bytes as i64)),
        _ => Err(format!("'{value}' is not a size such as 512m")),
    }
}

/// A list, or text with commas.
pub fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::Str(text) => text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Value::from).collect(),
        other => other.one_or_many().to_vec(),
    }
}

pub fn words(value: &Value) -> Parsed<Vec<String>> {
    items(value)
        .into_iter()
        .map(|item| String::from_value(item).map_err(|reason| format!("an item {reason}")))
        .collect()
}

pub fn list(value: &Value) -> Parsed {
    words(value).map(Value::from)
}

/// A mapping, or a list of mappings as an SLS writes one.
pub fn mapping(value: &Value) -> Parsed<Map> {
    let parts: Option<Vec<&Map>> = value.one_or_many().iter().map(Value::as_map).collect();
    let parts = parts.ok_or_else(|| format!("it must be a mapping, not {}", value.kind()))?;
    Ok(parts.into_iter().flatten().map(|(key, value)| (key.to_string(), value)).collect())
}

/// Whether it is one that [`mapping`] takes, and not an empty list.
pub fn is_mapping(value: &Value) -> bool {
    value.is_truthy() && value.one_or_many().iter().all(|item| item.as_map().is_some())
}

/// Keys with their values, from mappings and from texts like `key=value`. A text without the delimiter gets `bare`.
/// An error quotes no value, which could be a secret.
pub fn pairs(value: &Value, delimiter: char, bare: Option<&str>) -> Parsed<Map> {
    let mut pairs = Map::new();
    for (index, item) in items(value).iter().enumerate() {
        if item.as_map().is_some() {
            pairs.update(&mapping(item)?);
            continue;
        }
        let item = item.to_string();
        let pair = item.split_once(delimiter).or(bare.map(|bare| (item.as_str(), bare)));
        let (key, value) = pair.ok_or_else(|| format!("item {} is not a key{delimiter}value pair", index + 1))?;
        pairs.insert(key.trim(), value.trim());
    }
    Ok(pairs)
}

/// The API takes only text as the values of options and labels.
pub fn with_text_values(pairs: Map) -> Value {
    let text = |value: Value| if value.is_null() { String::new() } else { value.to_string() };
    pairs.into_iter().map(|(key, value)| (key, text(value))).collect::<Map>().into()
}

pub fn options(value: &Value) -> Parsed {
    pairs(value, '=', None).map(with_text_values)
}

pub fn labels(value: &Value) -> Parsed {
    pairs(value, '=', Some("")).map(with_text_values)
}

/// Gives `name:alias` for each, in order.
pub fn links(value: &Value) -> Parsed<Vec<String>> {
    let link =
        |(name, alias): (Value, Value)| if alias.is_truthy() { format!("{name}:{alias}") } else { name.to_string() };
    let mut links: Vec<String> = pairs(value, ':', Some(""))?.into_iter().map(link).collect();
    links.sort();
    Ok(links)
}
