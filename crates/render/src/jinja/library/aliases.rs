//! Where Salt's functions return a part of their argument, or of grains or pillar, and not a copy. Templates
//! change data through such results.

use minijinja::Value;
use natron_model::{Call, Scope};
use natron_value::{Map, Value as Data, yaml};

use crate::jinja::error::Result;
use crate::jinja::python::convert::write_back;
use crate::jinja::python::{Args, Dict, Py, view};
use crate::jinja::scopes::Holder;
use crate::{Renderer, functions};

/// Answers a plain `pillar.get` or `grains.get`. `None` leaves the call to the function.
pub fn scope_look_up(renderer: &Renderer, args: &Args) -> Option<Value> {
    let scope = match args.name {
        "pillar.get" => Scope::Pillar,
        "grains.get" => Scope::Grains,
        _ => return None,
    };
    look_up(&renderer.scopes().get(renderer.inputs(), Holder::Functions, scope), args)
}

/// Follows the `a:b:c` path in `args` for as long as it leads through mappings.
pub fn look_up(root: &Value, args: &Args) -> Option<Value> {
    let [key, default, delimiter] =
        args.bind(["key", "default", "delimiter"]).ok().filter(|_| args.positional.len() <= 2)?;
    let delimiter = Some(delimiter.optional_text().ok()?.unwrap_or(":")).filter(|delimiter| !delimiter.is_empty())?;
    let mut reached = root.clone();
    for step in key.text().ok()?.split(delimiter) {
        let dict = reached.downcast_object_ref::<Dict>()?;
        let typed =
            || Some(yaml::resolve_plain(step)).filter(|key| key.as_str().is_none()).and_then(|key| dict.get(&key));
        match dict.get_str(step).or_else(typed) {
            Some(found) => reached = found,
            None => return default.value.cloned(),
        }
    }
    Some(reached)
}

/// The value that a finished call would have returned in Salt, after making in it the changes that `result` shows.
pub fn of_result(renderer: &Renderer, args: &Args, call: &Call, result: &Data) -> Result<Option<Value>> {
    let given = |position: usize, name: &str| call.args.get(position).or(call.kwargs.get(name));
    let first = |name: &str| args.positional.first().or(args.keyword(name)).zip(given(0, name));
    Ok(match args.name {
        "slsutil.update" => first("dest").and_then(|(dest, before)| changed(dest, before, result)),
        "defaults.merge" | "defaults.update" if given(3, "in_place").is_none_or(Data::is_truthy) => {
            first("dest").and_then(|(dest, before)| changed(dest, before, result))
        }
        "grains.filter_by" | "pillar.filter_by" => match first("lookup_dict") {
            Some((table, Data::Map(before))) if let Py::Dict(table) = view(table)? => {
                let base = given(4, "base").filter(|base| before.contains_key(*base));
                // An entry that is laid over the base is a copy.
                let key = picked_key(renderer, call, before).filter(|key| base.is_none_or(|base| base == key));
                key.and_then(|key| changed(&table.get(&key)?, before.get(&key)?, result))
            }
            _ => None,
        },
        "config.get" if result.is_collection() => given(0, "key").and_then(Data::as_str).and_then(|key| {
            let holds = |scope: &Scope| renderer.inputs().lookup(*scope, key, ":").as_ref() == Some(result);
            let scope = [Scope::Grains, Scope::Pillar].into_iter().find(holds)?;
            let key = Args { name: args.name, positional: &[key.into()], keywords: Vec::new() };
            look_up(&renderer.scopes().get(renderer.inputs(), Holder::Functions, scope), &key)
        }),
        _ => None,
    })
}

/// `mapping`, which held `before`, changed to hold `after`.
pub fn changed(mapping: &Value, before: &Data, after: &Data) -> Option<Value> {
    write_back(mapping.downcast_object_ref()?, before.as_map()?, after.as_map()?);
    Some(mapping.clone())
}

/// Which entry a `filter_by` call picks, found by asking it again with a table that maps each key to itself.
fn picked_key(renderer: &Renderer, call: &Call, table: &Map) -> Option<Data> {
    let keys: Map = table.iter().map(|(key, entry)| (key.clone(), (!entry.is_null()).then(|| key.clone()))).collect();
    let mut call = call.clone();
    for (position, name, value) in [(0, "lookup_dict", Data::Map(keys)), (2, "merge", Data::Null)] {
        match call.args.get_mut(position) {
            Some(argument) => *argument = value,
            None => _ = call.kwargs.insert(name, value),
        }
    }
    functions::registry().call(renderer.inputs(), &call).ok().map(|returned| returned.value)
}
