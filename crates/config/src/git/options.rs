//! Salt's way to give options to a remote: a list of mappings with one key each.

use natron_model::{FromArgument, OneOrMany, SaltUrl, did_you_mean};
use natron_value::{Map, Value};

/// The items of a list, each a name or a name with options under it. No error quotes a name, which may hold a password.
pub(super) fn entries(list: Value) -> Result<Vec<(String, Map)>, String> {
    let mut entries = Vec::new();
    for item in OneOrMany::<Value>::from_value(list)?.0 {
        match item {
            Value::Str(name) => entries.push((name, Map::new())),
            Value::Map(named) => {
                for (name, listed) in named {
                    let mut options = Map::new();
                    for option in listed.one_or_many().iter().filter(|option| !option.is_null()) {
                        options.update(option.as_map().ok_or("has an option that is not written as `- name: value`")?);
                    }
                    entries.push((name.to_string(), options));
                }
            }
            other => return Err(format!("has an item that is {}, not text or a mapping", other.kind())),
        }
    }
    Ok(entries)
}

/// A remote's own options, over the global ones.
pub(super) struct Options {
    own: Map,
    defaults: Map,
    asked: Vec<&'static str>,
}

impl Options {
    pub fn new(own: Map, defaults: Map) -> Options {
        Options { own, defaults, asked: Vec::new() }
    }

    pub fn get<T: FromArgument>(&mut self, name: &'static str) -> Result<Option<T>, String> {
        self.asked.push(name);
        let value = self.own.get(name).or(self.defaults.get(name)).filter(|value| !value.is_null());
        value.cloned().map(T::from_value).transpose().map_err(|reason| format!("'{name}' {reason}"))
    }

    /// Empty text counts as none. A number is text too, since a tag may be called 1.2.
    pub fn text(&mut self, name: &'static str) -> Result<Option<String>, String> {
        match self.get::<Value>(name)? {
            Some(value) if value.is_collection() => Err(format!("'{name}' must be text, not {}", value.kind())),
            value => Ok(value.map(|value| value.to_string()).filter(|text| !text.is_empty())),
        }
    }

    pub fn list(&mut self, name: &'static str) -> Result<Vec<String>, String> {
        Ok(self.get::<OneOrMany<String>>(name)?.map(|list| list.0).unwrap_or_default())
    }

    /// A folder of a repository or of the tree, in a manifest's form.
    pub fn folder(&mut self, name: &'static str) -> Result<Option<String>, String> {
        let Some(text) = self.get::<String>(name)? else { return Ok(None) };
        let path = SaltUrl::normalise(text.strip_prefix("salt://").unwrap_or(&text));
        if path.split('/').next() == Some("..") {
            Err(format!("'{name}' leads out of the tree"))
        } else {
            Ok(Some(path))
        }
    }

    /// Refuses the options that nobody asked for.
    pub fn finish(self) -> Result<(), String> {
        match self.own.keys().map(Value::to_string).find(|name| !self.asked.contains(&name.as_str())) {
            Some(name) => Err(format!("'{name}' is not an option.{}", did_you_mean(&name, self.asked.iter().copied()))),
            None => Ok(()),
        }
    }
}
