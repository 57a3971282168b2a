//! The changes of grains that a function or a state asks for.

use natron_model::{Call, Chunk};
use natron_store::{GrainChange, GrainOrder};
use natron_value::{Map, Value};

/// What a job, or a template's call, does to the grains.
pub fn orders_of_call(call: &Call) -> Vec<GrainOrder> {
    if call.is_compound() {
        return call.parts().iter().flat_map(orders_of_call).collect();
    }
    let argument = |position: usize, name: &str| call.args.get(position).or(call.kwargs.get(name));
    let key = argument(0, "key").map(Value::to_string).unwrap_or_default();
    let path = |delimiter: Option<&Value>| split(&key, delimiter);
    let value = argument(1, "val").cloned();
    match call.function.as_str() {
        "grains.setval" => set(vec![key], value.unwrap_or_default()),
        "grains.setvals" => {
            let grains = argument(0, "grains").and_then(Value::as_map).into_iter().flatten();
            grains.flat_map(|(name, value)| set(vec![name.to_string()], value.clone())).collect()
        }
        "grains.set" => set(path(argument(4, "delimiter")), value.unwrap_or("".into())),
        "grains.append" => for_items(path(argument(3, "delimiter")), value.as_ref(), GrainChange::AddItem),
        "grains.remove" => for_items(path(argument(2, "delimiter")), value.as_ref(), GrainChange::RemoveItem),
        "grains.delval" | "grains.delkey" => set(path(None), Value::Null),
        "state.single" if call.asks_for_dry_run() => Vec::new(),
        "state.single" => match argument(0, "fun").zip(argument(1, "name")) {
            Some((function, name)) => orders_of_state(&function.to_string(), name, &call.kwargs),
            None => Vec::new(),
        },
        _ => Vec::new(),
    }
}

pub fn orders_of_chunk(chunk: &Chunk) -> Vec<GrainOrder> {
    match chunk.module.as_str() {
        "grains" | "module" => orders_of_state(&chunk.full_function(), &chunk.name, &chunk.args),
        _ => Vec::new(),
    }
}

fn orders_of_state(function: &str, name: &Value, arguments: &Map) -> Vec<GrainOrder> {
    if arguments.get("test").is_some_and(Value::is_truthy) {
        return Vec::new();
    }
    let path = split(&name.to_string(), arguments.get("delimiter"));
    let value = arguments.get("value");
    match function {
        "grains.present" => set(path, value.cloned().unwrap_or_default()),
        "grains.absent" => set(path, Value::Null),
        "grains.append" | "grains.list_present" => for_items(path, value, GrainChange::AddItem),
        "grains.list_absent" => for_items(path, value, GrainChange::RemoveItem),
        "module.run" | "module.wait" | "module.watch" => {
            let named = Call { kwargs: arguments.clone(), ..Call::new(name.to_string()) };
            let listed = arguments.iter().map(|(function, items)| listed_call(&function.to_string(), items));
            listed.chain([named]).flat_map(|call| orders_of_call(&call)).collect()
        }
        _ => Vec::new(),
    }
}

/// In `module.run`, a function may have a label after it, and the mappings among its arguments are keywords.
fn listed_call(key: &str, items: &Value) -> Call {
    let mut call = Call::new(key.split(':').next().unwrap_or(key));
    for item in items.one_or_many() {
        match item {
            Value::Map(keywords) => call.kwargs.update(keywords),
            positional => call.args.push(positional.clone()),
        }
    }
    call
}

fn split(key: &str, delimiter: Option<&Value>) -> Vec<String> {
    let delimiter = delimiter.and_then(Value::as_str).filter(|text| !text.is_empty()).unwrap_or(":");
    key.splitn(natron_value::MAX_DEPTH / 2, delimiter).map(str::to_owned).collect()
}

fn set(path: Vec<String>, value: Value) -> Vec<GrainOrder> {
    vec![GrainOrder { path, change: GrainChange::Set(value) }]
}

fn for_items(path: Vec<String>, items: Option<&Value>, change: fn(Value) -> GrainChange) -> Vec<GrainOrder> {
    let items = items.into_iter().flat_map(Value::one_or_many);
    items.map(|item| GrainOrder { path: path.clone(), change: change(item.clone()) }).collect()
}

fn look_up<'a>(grains: &'a Map, path: &[String]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(grains.step(first)?, |value, key| value.step(key))
}

/// Whether the grains are as the order wants them.
pub fn holds_in(order: &GrainOrder, grains: &Map) -> bool {
    let found = look_up(grains, &order.path).unwrap_or(&Value::Null);
    match &order.change {
        GrainChange::Set(value) => found == value,
        GrainChange::AddItem(item) => found.as_list().is_some_and(|items| items.contains(item)),
        GrainChange::RemoveItem(item) => !found.one_or_many().contains(item),
    }
}

/// Makes the ordered change, and no other that the minion may have made along with it.
pub fn apply(order: &GrainOrder, grains: &mut Map) {
    if holds_in(order, grains) {
        return;
    }
    let old = look_up(grains, &order.path).filter(|old| !old.is_null());
    let others = |item| old.into_iter().flat_map(Value::one_or_many).filter(move |other| *other != item).cloned();
    let new = match &order.change {
        GrainChange::Set(value) => value.clone(),
        GrainChange::AddItem(item) => others(item).chain([item.clone()]).collect(),
        GrainChange::RemoveItem(item) => others(item).collect(),
    };
    put(grains, &order.path, new);
}

fn put(data: &mut Map, path: &[String], value: Value) {
    match path {
        [] => {}
        [key] if value.is_null() => drop(data.remove(key.as_str())),
        [key] => drop(data.insert(key, value)),
        [key, rest @ ..] => {
            let mut inner = data.get(key.as_str()).and_then(Value::as_map).cloned().unwrap_or_default();
            put(&mut inner, rest, value);
            data.insert(key, inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use natron_value::yaml;

    use super::*;

    /// The approved grains after a call, if the minion then reports `claimed`.
    fn approved_after(call: Call, claimed: &str) -> String {
        let load = |text| yaml::load(text).unwrap().as_map().unwrap().clone();
        let mut approved = load("{roles: [web], site: {rack: 1}}");
        for order in orders_of_call(&call).iter().filter(|order| holds_in(order, &load(claimed))) {
            apply(order, &mut approved);
        }
        Value::from(approved).to_string()
    }

    #[test]
    fn an_order_approves_what_it_asks_for_and_nothing_beside_it() {
        let append = || Call::new("grains.append").arg("roles").arg("cache");
        assert_eq!(
            approved_after(append(), "{roles: [web, db, cache]}"),
            "{'roles': ['web', 'cache'], 'site': {'rack': 1}}"
        );
        assert_eq!(approved_after(append(), "{roles: [web, db]}"), "{'roles': ['web'], 'site': {'rack': 1}}");
        let set = Call::new("grains.set").arg("site|row").kwarg("val", 7).kwarg("delimiter", "|");
        assert_eq!(
            approved_after(set, "{site: {rack: 2, row: 7}}"),
            "{'roles': ['web'], 'site': {'rack': 1, 'row': 7}}"
        );
        assert_eq!(approved_after(Call::new("grains.delkey").arg("site"), "{}"), "{'roles': ['web']}");
        let single = || Call::new("state.single").arg("grains.list_absent").arg("roles").kwarg("value", "web");
        assert_eq!(approved_after(single(), "{roles: [db]}"), "{'roles': [], 'site': {'rack': 1}}");
        assert!(approved_after(single().kwarg("test", true), "{roles: []}").contains("web"));
    }
}
