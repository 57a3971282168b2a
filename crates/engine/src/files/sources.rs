//! Where a state takes content from.

use natron_model::FromArgument;
use natron_value::Value;

/// A `source` argument: one source, or a list of which the first that exists is taken.
#[derive(Clone, Debug)]
pub enum Sources {
    One(String),
    /// Each may bring its own `source_hash`.
    FirstOf(Vec<(String, Option<String>)>),
}

impl From<&str> for Sources {
    fn from(url: &str) -> Sources {
        Sources::One(url.to_owned())
    }
}

impl Sources {
    /// Whether nothing was named, as with `source: ''`.
    pub fn is_empty(&self) -> bool {
        match self {
            Sources::One(url) => url.is_empty(),
            Sources::FirstOf(list) => list.is_empty(),
        }
    }
}

impl FromArgument for Sources {
    const EXPECTS: &'static str = "a URL or path, or a list of them";

    fn from_value(value: Value) -> Result<Sources, String> {
        let candidate = |item: &Value| match (item.as_str(), item.as_map().and_then(|pair| pair.first())) {
            (Some(url), _) => Some((url.to_owned(), None)),
            (_, Some((url, hash))) => Some((url.to_string(), hash.is_truthy().then(|| hash.to_string()))),
            _ => None,
        };
        match value {
            Value::Str(url) => Ok(Sources::One(url)),
            Value::Bool(false) => Ok(Sources::FirstOf(Vec::new())),
            Value::List(items) => Ok(Sources::FirstOf(items.iter().filter_map(candidate).collect())),
            other => Self::mismatch(&other),
        }
    }
}
