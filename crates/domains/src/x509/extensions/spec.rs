//! An extension as a user writes it: in OpenSSL's notation, as a list, or as a mapping.

use natron_model::FromArgument;
use natron_value::{Map, Value};

use crate::x509::values::{Checked, convert, invalid};

const CRITICAL: &str = "critical";

pub struct Spec {
    pub is_critical: bool,
    /// The parts between commas, the items of a list, or one mapping.
    pub items: Vec<Value>,
}

impl Spec {
    pub fn of(value: &Value) -> Spec {
        let mut is_critical = false;
        let mut items: Vec<Value> = match value {
            Value::Str(text) => {
                // Old trees have no comma after the word.
                let rest = text.trim().strip_prefix("critical ");
                is_critical = rest.is_some();
                rest.unwrap_or(text)
                    .split(',')
                    .map(str::trim)
                    .filter(|item| !item.is_empty())
                    .map(Value::from)
                    .collect()
            }
            Value::Map(map) => {
                let mut map = map.clone();
                is_critical = map.remove(CRITICAL).is_some_and(|flag| bool::from_value(flag) == Ok(true));
                vec![map.into()]
            }
            other => other.one_or_many().to_vec(),
        };
        let is_mark = |item: &Value| item.as_str() == Some(CRITICAL);
        is_critical |= items.iter().any(is_mark);
        items.retain(|item| !is_mark(item));
        Spec { is_critical, items }
    }

    /// The items as text.
    pub fn words(&self) -> Checked<Vec<String>> {
        self.items.iter().map(|item| convert("an item", item)).collect()
    }

    /// The only item.
    pub fn single(&self) -> Checked<&Value> {
        match &self.items[..] {
            [item] => Ok(item),
            _ => invalid("it takes exactly one value"),
        }
    }

    /// The items as keys with values. Text is split at `separator`, and a bare word has the value `True`.
    pub fn pairs(&self, separator: char) -> Vec<(String, Value)> {
        let mut pairs = Vec::new();
        for item in &self.items {
            if let Value::Map(map) = item {
                pairs.extend(map.iter().map(|(key, value)| (key.to_string(), value.clone())));
                continue;
            }
            let text = item.to_string();
            pairs.push(match text.split_once(separator) {
                Some((key, value)) => (key.trim().to_owned(), value.trim().into()),
                None => (text, true.into()),
            });
        }
        pairs
    }

    /// The items as `key:value` settings. Keys may be in any case, and are given as `known` spells them.
    pub fn settings(&self, known: &[&str]) -> Checked<Map> {
        let mut settings = Map::new();
        for (key, value) in self.pairs(':') {
            let Some(key) = known.iter().find(|known| known.eq_ignore_ascii_case(&key)) else {
                return invalid(format!("'{key}' is none of {}", known.join(", ")));
            };
            settings.insert(*key, value);
        }
        Ok(settings)
    }
}

/// One of [`Spec::settings`], or `None` if it is not set.
pub fn setting<T: FromArgument>(settings: &Map, key: &str) -> Checked<Option<T>> {
    convert(key, settings.get(key).unwrap_or(&Value::Null))
}
