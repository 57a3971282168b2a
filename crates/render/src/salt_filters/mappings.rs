//! Filters on mappings. Where Salt changes one in place, the template engine writes the result back.

use natron_model::{CallError, CallResult, FromArgument, Registry, arguments};
use natron_value::{MAX_DEPTH, Map, Value, map};

use super::compare::equal;
use super::text::to_number;
use super::{Context, Items};

/// Declares the filters that change the value at the end of a path, creating the mappings on the way.
macro_rules! editors {
    ($($name:ident for $filter:literal => $edit:ident;)*) => {
        arguments! {$(
            struct $name for $filter {
                in_dict: Map,
                keys: String,
                value: Value,
                delimiter: String = ":",
                ordered_dict: bool = false,
            }
        )*}

        fn register_editors(registry: &mut Registry<Context>) {$(
            registry.add(|_, $name { mut in_dict, keys, value, delimiter, ordered_dict }| {
                slot(&mut in_dict, &keys, &delimiter, ordered_dict)
                    .and_then(|slot| $edit(slot, value, ordered_dict))
                    .map_err(|reason| CallError::failed(format!("{}('{keys}'): {reason}", $filter)))?;
                Ok(in_dict)
            });
        )*}
    };
}

editors! {
    Set for "set_dict_key_value" => set;
    Update for "update_dict_key_value" => update;
    Append for "append_dict_key_value" => append;
    Extend for "extend_dict_key_value" => extend;
}

arguments! {
    #[nature(carries_undefined, has_lookup_default)]
    struct Traverse for "traverse" { data: Value, key: Value, default: Value = (), delimiter: String = ":" }
    struct CompareDicts for "compare_dicts" { old: Option<Map>, new: Option<Map> }
    struct ToEntries for "to_entries" { data: Value }
    struct FromEntries for "from_entries" { entries: Vec<Map> }
    struct MysqlToDict for "mysql_to_dict" { data: Vec<String>, key: String }
    struct Encode for "json_encode_dict" | "json_decode_dict" | "json_encode_list" | "json_decode_list" { data: Value }
}

pub fn register(registry: &mut Registry<Context>) {
    register_editors(registry);
    registry
        .add(traverse)
        .add(compare)
        .add(to_entries)
        .add(|_, FromEntries { entries }| Ok(entries.iter().filter_map(from_entry).collect::<Map>()))
        .add(mysql_to_dict)
        .add(|_, Encode { data }| Ok(encoded(data)));
}

fn traverse(_: &Context, Traverse { data, key, default, delimiter }: Traverse) -> CallResult<Value> {
    let found = match &key {
        Value::Str(path) => path.split(&delimiter).try_fold(&data, Value::step),
        steps => steps.one_or_many().iter().try_fold(&data, |at, step| at.step(&step.to_string())),
    };
    Ok(found.cloned().unwrap_or(default))
}

fn empty(keeps_order: bool) -> Value {
    let mut map = Map::new();
    map.set_keeps_order(keeps_order);
    map.into()
}

/// The value at the end of a path. Whatever stands in the way is replaced by a mapping.
fn slot<'a>(map: &'a mut Map, path: &str, delimiter: &str, ordered: bool) -> Result<&'a mut Value, String> {
    if path.split(delimiter).count() > MAX_DEPTH {
        return Err(format!("a path may have at most {MAX_DEPTH} steps"));
    }
    let Some((first, rest)) = path.split_once(delimiter) else {
        return Ok(map.get_or_insert_with(path, Value::default));
    };
    let inner = map.get_or_insert_with(first, Value::default);
    if inner.as_map().is_none() {
        *inner = empty(ordered);
    }
    slot(inner.as_map_mut().expect("it was just made a mapping"), rest, delimiter, ordered)
}

fn set(slot: &mut Value, value: Value, _ordered: bool) -> Result<(), String> {
    *slot = value;
    Ok(())
}

fn update(slot: &mut Value, value: Value, ordered: bool) -> Result<(), String> {
    if slot.is_null() {
        *slot = empty(ordered);
    }
    match (slot, value) {
        (Value::Map(map), Value::Map(new)) => map.update(&new),
        (slot, value) => return Err(format!("cannot update {} with {}", slot.kind(), value.kind())),
    }
    Ok(())
}

fn append(slot: &mut Value, value: Value, ordered: bool) -> Result<(), String> {
    extend(slot, Value::List(vec![value]), ordered)
}

fn extend(slot: &mut Value, value: Value, _ordered: bool) -> Result<(), String> {
    let Items(new) = Items::from_value(value).map_err(|reason| format!("the value {reason}"))?;
    match slot {
        Value::Null => *slot = Value::List(new),
        Value::List(items) => items.extend(new),
        other => return Err(format!("the key holds {}, not a list", other.kind())),
    }
    Ok(())
}

fn compare(_: &Context, CompareDicts { old, new }: CompareDicts) -> CallResult<Map> {
    let old = old.unwrap_or_default();
    let new = new.unwrap_or_default();
    let change = |key: &Value| match (old.get(key), new.get(key)) {
        (Some(old), Some(new)) => (!equal(old, new)).then(|| map! { "old" => old, "new" => new }),
        (None, new) => Some(map! { "old" => "", "new" => new }),
        (old, None) => Some(map! { "new" => "", "old" => old }),
    };
    Ok(old.keys().chain(new.keys()).filter_map(|key| Some((key, change(key)?))).collect())
}

fn to_entries(_: &Context, ToEntries { data }: ToEntries) -> CallResult<Value> {
    let entry = |key: Value, value: Value| map! { "key" => key, "value" => value };
    match data {
        Value::Map(map) => Ok(map.into_iter().map(|(key, value)| entry(key, value)).collect()),
        Value::List(items) => {
            Ok(items.into_iter().enumerate().map(|(index, item)| entry(index.into(), item)).collect())
        }
        other => Err(CallError::arguments(format!("to_entries needs a mapping or a list, not {}", other.kind()))),
    }
}

fn from_entry(entry: &Map) -> Option<(&Value, Option<&Value>)> {
    let field = |name| entry.iter().find(|(key, _)| key.to_string().eq_ignore_ascii_case(name)).map(|(_, value)| value);
    Some((["key", "name"].into_iter().filter_map(field).find(|key| key.is_truthy())?, field("value")))
}

/// Reads the lines of a table that the `mysql` program drew.
fn mysql_to_dict(_: &Context, MysqlToDict { data, key }: MysqlToDict) -> CallResult<Map> {
    let mut rows = data.iter().filter(|line| line.contains('|')).map(|line| {
        let inside = line.trim().strip_prefix('|').and_then(|line| line.strip_suffix('|'));
        inside.unwrap_or(line).split('|').map(str::trim)
    });
    let headers: Vec<&str> = rows.next().into_iter().flatten().collect();
    let keyed = |row: Map| {
        let name =
            row.get(&key).cloned().ok_or_else(|| CallError::failed(format!("the table has no column '{key}'")))?;
        Ok((name, row))
    };
    rows.map(|cells| keyed(headers.iter().copied().zip(cells.map(to_number)).collect())).collect()
}

fn encoded(value: Value) -> Value {
    match value {
        Value::Str(text) => Value::Bytes(text.into()),
        Value::List(items) => items.into_iter().map(encoded).collect(),
        Value::Map(map) => Value::Map(map.into_iter().map(|(key, value)| (encoded(key), encoded(value))).collect()),
        other => other,
    }
}
