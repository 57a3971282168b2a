//! Working out a grain's new value. The functions save it, and a dry run only remembers it.
//!
//! An error here is Salt's message for a change that it refuses.

use natron_value::{MAX_DEPTH, Map, Value, map};

/// Sets a grain at any depth.
pub struct GrainAssignment<'a> {
    pub key: &'a str,
    pub delimiter: &'a str,
    pub value: &'a Value,
    /// Whether a list or a mapping may replace a value, or be replaced.
    pub force: bool,
    /// Whether the value `None` removes the grain.
    pub destructive: bool,
}

impl GrainAssignment<'_> {
    /// The top-level grain to save, or `None` if there is nothing to do.
    pub fn changes(&self, grains: &Map) -> Result<Option<Map>, String> {
        let GrainAssignment { key, value, .. } = *self;
        let removes = self.destructive && value.is_null();
        let refusal = match grains.lookup(key, self.delimiter) {
            Some(old) if old == value && !removes => return Ok(None),
            Some(old) if !self.force && old.is_collection() => "exists but is a dict or a list",
            Some(old) if !self.force && !old.is_null() && value.is_collection() => {
                "exists and the given value is a dict or a list"
            }
            _ => return self.top_level_grain(grains).map(Some),
        };
        Err(format!("The key '{key}' {refusal}. Use 'force=True' to overwrite."))
    }

    /// Works outwards from the value, putting each level into a copy of the one that holds it.
    pub fn top_level_grain(&self, grains: &Map) -> Result<Map, String> {
        if self.delimiter.is_empty() || self.key.matches(self.delimiter).count() >= MAX_DEPTH {
            return Err(format!("A grain's key needs a delimiter, and fewer than {MAX_DEPTH} levels."));
        }
        let mut key = self.key;
        let mut value = self.value.clone();
        while let Some((outer, name)) = key.rsplit_once(self.delimiter) {
            let holder = grains.lookup(outer, self.delimiter).cloned().unwrap_or_else(|| Map::new().into());
            let removes = self.destructive && value.is_null();
            value = match holder {
                Value::Map(mut map) => {
                    if removes {
                        map.remove(name);
                    } else {
                        map.insert(name, value);
                    }
                    map.into()
                }
                Value::List(items) if removes => remove_from_list(items, name).into(),
                Value::List(items) => set_in_list(items, name, value).into(),
                old if self.force || old.as_str() == Some(name) => map! { name => value }.into(),
                old => {
                    return Err(format!(
                        "The key '{outer}' value is '{old}', which is different from the provided key '{name}'. \
                         Use 'force=True' to overwrite."
                    ));
                }
            };
            key = outer;
        }
        Ok(map! { key => value })
    }
}

/// In a list, a key is an item of that name or a key of a mapping among the items.
fn set_in_list(mut items: Vec<Value>, name: &str, value: Value) -> Vec<Value> {
    match items.iter_mut().find(|item| item.as_str() == Some(name) || item.get(name).is_some()) {
        Some(Value::Map(map)) => {
            map.insert(name, value);
        }
        Some(item) => *item = map! { name => value }.into(),
        None => items.push(map! { name => value }.into()),
    }
    items
}

/// Takes a key out of the mappings in a list. A mapping that had nothing else goes too.
fn remove_from_list(mut items: Vec<Value>, name: &str) -> Vec<Value> {
    items.retain_mut(|item| match item {
        Value::Map(map) => map.remove(name).is_none() || !map.is_empty(),
        _ => true,
    });
    items
}

/// The list `current` with one more item, or with those of a list. `convert` makes a list of a single value.
pub fn list_with(key: &str, current: Option<&Value>, added: &Value, convert: bool) -> Result<Value, String> {
    let mut items = match current {
        Some(Value::Null) if convert => Vec::new(),
        Some(single) if convert && single.as_list().is_none() => vec![single.clone()],
        _ => items_of(key, current)?,
    };
    if items.contains(added) {
        return Err(format!("The val {added} was already in the list {key}"));
    }
    items.extend_from_slice(added.one_or_many());
    Ok(items.into())
}

/// The list `current` without the first item that equals `removed`.
pub fn list_without(key: &str, current: Option<&Value>, removed: &Value) -> Result<Value, String> {
    let mut items = items_of(key, current)?;
    let Some(position) = items.iter().position(|item| item == removed) else {
        return Err(format!("The val {removed} was not in the list {key}"));
    };
    items.remove(position);
    Ok(items.into())
}

fn items_of(key: &str, current: Option<&Value>) -> Result<Vec<Value>, String> {
    match current {
        None => Ok(Vec::new()),
        Some(Value::List(items)) => Ok(items.clone()),
        Some(_) => Err(format!("The key {key} is not a valid list")),
    }
}

#[cfg(test)]
mod tests {
    use natron_value::yaml;

    use super::*;

    fn changes(key: &str, value: impl Into<Value>, destructive: bool) -> String {
        let grains = yaml::load("{app: {port: 80}, roles: [web, {db: 1}], note: text}").unwrap();
        let assignment = GrainAssignment { key, delimiter: ":", value: &value.into(), force: false, destructive };
        match assignment.changes(grains.as_map().unwrap()) {
            Ok(changes) => Value::from(changes).to_string(),
            Err(refusal) => refusal,
        }
    }

    #[test]
    fn sets_keys_inside_mappings_and_lists() {
        assert_eq!(changes("app:tls:on", true, false), "{'app': {'port': 80, 'tls': {'on': True}}}");
        assert_eq!(changes("app:port", 80, false), "None");
        assert_eq!(changes("app:port", (), true), "{'app': {}}");
        assert_eq!(changes("roles:web", 2, false), "{'roles': [{'web': 2}, {'db': 1}]}");
        assert_eq!(changes("roles:db", 2, false), "{'roles': ['web', {'db': 2}]}");
        assert_eq!(changes("roles:db", (), true), "{'roles': ['web']}");
        assert!(changes("note:a", 1, false).starts_with("The key 'note' value is 'text'"));
        assert!(changes("app", 1, false).starts_with("The key 'app' exists but is a dict or a list"));
        assert!(changes(&"a:".repeat(100_000), 1, false).contains("fewer than 128 levels"));
    }
}
