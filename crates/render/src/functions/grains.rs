//! Reading grains.

use natron_model::{CallError, CallResult, Registry, Rest, Scope, arguments, glob};
use natron_value::{Lists, Map, Value};

use super::Context;

arguments! {
    /// Returns one grain.
    #[nature(read_only, instant, has_lookup_default)]
    struct Get for "grains.get" | "grains.fetch" {
        /// The grain's name, or a path such as `ip4_interfaces:eth0:0`.
        key: String,
        /// What to return if there is no such grain.
        default: Value = "",
        /// What separates the steps of the path.
        delimiter: String = ":",
        /// Has no effect: mappings always keep their order.
        _ordered: bool = true,
    }

    /// Returns the named grains as a mapping.
    #[nature(read_only, instant)]
    struct Item for "grains.item" {
        /// Names or paths.
        keys: Rest<String>,
        /// What stands for a grain that does not exist.
        default: Value = "",
        /// What separates the steps of a path.
        delimiter: String = ":",
        /// Whether to hide host names and the serial number.
        sanitize: bool = false,
    }

    /// Returns all grains.
    #[nature(read_only, instant)]
    struct Items for "grains.items" {
        /// Whether to hide host names and the serial number.
        sanitize: bool = false,
    }

    /// Lists the names of all grains, sorted.
    #[nature(read_only, instant)]
    struct Names for "grains.ls" {}

    /// Tells whether a grain exists, even with an empty value.
    #[nature(read_only, instant)]
    struct HasValue for "grains.has_value" {
        /// A name or an `a:b` path.
        key: String,
    }

    /// Tells whether a grain prints the same as a value.
    #[nature(read_only, instant)]
    struct Equals for "grains.equals" {
        /// A name or an `a:b` path.
        key: String,
        /// The value to compare with.
        value: Value,
    }

    /// Picks the entry of a table whose key matches a grain.
    #[nature(read_only, carries_undefined)]
    struct FilterBy for "grains.filter_by" {
        /// The table. Its keys may be globs, and the first match wins.
        lookup_dict: Map,
        /// The grain's name or path. If the grain is a list, its items are tried in order.
        grain: String = "os_family",
        /// A mapping to merge over the entry.
        merge: Value = (),
        /// The key of the entry to use when none matches.
        default: Value = "default",
        /// The key of an entry to merge under the chosen one.
        base: Value = (),
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|inputs, get: Get| Ok(inputs.lookup(Scope::Grains, &get.key, &get.delimiter).unwrap_or(get.default)))
        .add(item)
        .add(|inputs, items: Items| Ok(sanitized_if(items.sanitize, inputs.all(Scope::Grains))))
        .add(names)
        .add(|inputs, has: HasValue| Ok(inputs.lookup(Scope::Grains, &has.key, ":").is_some()))
        .add(|inputs, Equals { key, value }| {
            Ok(inputs.lookup(Scope::Grains, &key, ":").unwrap_or("".into()).to_string() == value.to_string())
        })
        .add(|inputs, by: FilterBy| {
            let subject = inputs.lookup(Scope::Grains, &by.grain, ":");
            merged_over(choose(&by.lookup_dict, subject, &by.default, &by.base)?, by.merge, Lists::Replace)
        });
}

fn item(inputs: &Context, item: Item) -> CallResult<Map> {
    let find = |key| inputs.lookup(Scope::Grains, key, &item.delimiter).unwrap_or_else(|| item.default.clone());
    Ok(sanitized_if(item.sanitize, item.keys.0.iter().map(|key| (key, find(key))).collect()))
}

fn names(inputs: &Context, _: Names) -> CallResult<Vec<Value>> {
    let mut names: Vec<Value> = inputs.all(Scope::Grains).keys().cloned().collect();
    names.sort_by_cached_key(Value::to_string);
    Ok(names)
}

fn sanitized_if(sanitize: bool, mut grains: Map) -> Map {
    if !sanitize {
        return grains;
    }
    for (name, value) in grains.iter_mut() {
        *value = match name.as_str() {
            Some("id" | "fqdn") => "MINION.DOMAINNAME".into(),
            Some("host" | "localhost" | "nodename") => "MINION".into(),
            Some("domain") => "DOMAINNAME".into(),
            Some("serialnumber") => {
                let serial = value.to_string();
                let kept = serial.chars().count() * 3 / 4;
                serial.chars().enumerate().map(|(at, c)| if at < kept { c } else { 'X' }).collect::<String>().into()
            }
            _ => continue,
        };
    }
    grains
}

/// The entry of `table` for `subject`, or else the one named `default`, laid over the one named `base`.
pub fn choose(table: &Map, subject: Option<Value>, default: &Value, base: &Value) -> CallResult<Value> {
    let entry_for = |item: &Value| {
        let text = item.to_string();
        let (_, entry) = table.iter().find(|(key, _)| glob::matches(&key.to_string(), &text))?;
        (!entry.is_null()).then_some(entry)
    };
    let chosen = subject.iter().flat_map(Value::one_or_many).find_map(entry_for).or_else(|| table.get(default));
    match (table.get(base).filter(|_| base.is_truthy()), chosen.unwrap_or(&Value::Null)) {
        (Some(under), Value::Null) => Ok(under.clone()),
        (Some(Value::Map(under)), Value::Map(chosen)) => {
            Ok(super::merging::merged(under.clone(), chosen, false).into())
        }
        (Some(Value::Map(_)), other) => {
            Err(CallError::failed(format!("filter_by: the base is a mapping, but the entry is {}", other.kind())))
        }
        (_, chosen) => Ok(chosen.clone()),
    }
}

/// Applies the `merge` argument of a `filter_by`. It is often the empty text that a failed look-up gave.
pub fn merged_over(entry: Value, merge: Value, lists: Lists) -> CallResult<Value> {
    match (entry, merge) {
        (entry, merge) if !merge.is_truthy() => Ok(entry),
        (Value::Null, merge @ Value::Map(_)) => Ok(merge),
        (Value::Map(mut entry), Value::Map(merge)) => {
            entry.merge(&merge, lists);
            Ok(entry.into())
        }
        (entry, Value::Map(_)) => Err(CallError::failed(format!("filter_by: cannot merge into {}", entry.kind()))),
        (_, merge) => Err(CallError::arguments(format!("filter_by: 'merge' must be a mapping, not {}", merge.kind()))),
    }
}
