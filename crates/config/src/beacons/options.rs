//! Reading a mapping of a beacon's settings, of which each must be known.

use natron_model::{FromArgument, did_you_mean};
use natron_value::{Map, Value};

/// An error continues the sentence about the key that held the value.
pub type Parsed<T> = Result<T, String>;

pub struct Options(Map);

impl Options {
    /// Nothing counts as an empty mapping.
    pub fn new(value: Value, known: &[&str]) -> Parsed<Options> {
        let settings = Option::<Map>::from_value(value)?.unwrap_or_default();
        let unknown = settings.keys().map(Value::to_string).find(|key| !known.contains(&key.as_str()));
        match unknown {
            Some(key) => Err(format!("has no setting '{key}'.{}", did_you_mean(&key, known.iter().copied()))),
            None => Ok(Options(settings)),
        }
    }

    pub fn parsed<T>(&self, key: &str, parse: impl FnOnce(Value) -> Parsed<T>) -> Parsed<Option<T>> {
        let value = self.0.get(key).filter(|value| !value.is_null()).cloned();
        value.map(parse).transpose().map_err(|reason| under(key, &reason))
    }

    pub fn required<T>(&self, key: &str, parse: impl FnOnce(Value) -> Parsed<T>) -> Parsed<T> {
        self.parsed(key, parse)?.ok_or_else(|| format!("needs '{key}'"))
    }

    pub fn optional<T: FromArgument>(&self, key: &str) -> Parsed<Option<T>> {
        self.parsed(key, T::from_value)
    }

    pub fn switch(&self, key: &str) -> Parsed<Option<bool>> {
        self.parsed(key, |value| value.as_bool().ok_or_else(|| format!("must be True or False, not {}", value.kind())))
    }
}

fn under(key: &str, reason: &str) -> String {
    format!("has '{key}', which {reason}")
}

/// Reads each entry of a mapping that must have some.
pub fn entries<T>(value: Value, parse: impl Fn(String, Value) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mapping = Map::from_value(value)?;
    if mapping.is_empty() {
        return Err("is empty".to_owned());
    }
    let parse_entry = |(key, value): (Value, Value)| {
        let key = key.to_string();
        parse(key.clone(), value).map_err(|reason| under(&key, &reason))
    };
    mapping.into_iter().map(parse_entry).collect()
}

/// Reads a list whose items are each a name, or a name with its settings.
pub fn named_items<T>(value: Value, parse: impl Fn(String, Value) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mut items = Vec::new();
    for item in Vec::<Value>::from_value(value)? {
        let named = if item.as_map().is_some() { item } else { natron_value::map! { item => () }.into() };
        items.extend(entries(named, &parse)?);
    }
    Ok(items)
}
