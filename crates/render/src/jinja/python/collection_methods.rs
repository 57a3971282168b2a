//! The methods of mappings, sequences and bytes.

use minijinja::Value;

use super::convert::{from_key, to_key};
use super::{Args, Dict, Py, Seq, SeqKind, compare, items, none, print, view};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;

pub const OF_DICT: &[&str] =
    &["get", "items", "update", "keys", "values", "pop", "setdefault", "copy", "popitem", "clear", "fromkeys"];
pub const OF_LIST: &[&str] =
    &["append", "extend", "insert", "remove", "pop", "index", "count", "sort", "reverse", "copy", "clear"];

pub fn call(owner: Py, args: &Args) -> Result<Value> {
    match owner {
        Py::Dict(dict) => on_dict(dict, args),
        Py::Seq(seq) => on_seq(seq, args),
        Py::Bytes(bytes) if args.name == "hex" => Ok(hex::encode(bytes).into()),
        Py::Bytes(bytes) => super::text_methods::decode(bytes, args),
        other => fail!("{} has no method '{}'", other.kind(), args.name),
    }
}

/// Python's `dict.update`, and with it `dict()`.
pub fn update(dict: &Dict, args: &Args) -> Result<()> {
    let entries = match args.positional {
        [] => Vec::new(),
        [source] => match view(source)? {
            Py::Dict(source) => source.entries()?,
            Py::Seq(_) | Py::Str(_) | Py::Blank => {
                let entry = |pair: &Value| match items(pair)?.as_slice() {
                    [key, value] => Ok((to_key(key)?, value.clone())),
                    _ => fail!("{} needs a mapping, or pairs of a key and a value", args.name),
                };
                items(source)?.iter().map(entry).collect::<Result<_>>()?
            }
            other => fail!("{} needs a mapping, not {}", args.name, other.kind()),
        },
        _ => fail!("{} takes at most one mapping", args.name),
    };
    let keywords = args.keywords.iter().map(|(key, value)| (key.as_str().into(), value.clone()));
    dict.change(|held| held.extend(entries.into_iter().chain(keywords)));
    Ok(())
}

fn on_dict(dict: &Dict, args: &Args) -> Result<Value> {
    let view_of = |name, item: fn((Value, Value)) -> Value| {
        args.none()?;
        Ok(SeqKind::View(name).of(dict.pairs()?.into_iter().map(item).collect()))
    };
    match args.name {
        "items" => view_of("items", |(key, value)| Seq::tuple([key, value])),
        "keys" => view_of("keys", |(key, _)| key),
        "values" => view_of("values", |(_, value)| value),
        "update" => update(dict, args).map(|()| none()),
        "clear" => args.none().map(|()| dict.change(|entries| entries.clear())).map(Value::from),
        "copy" => {
            let copy = Dict::new(dict.keeps_order);
            let entries = args.none().and(dict.entries())?;
            copy.change(|held| held.extend(entries));
            Ok(copy.into())
        }
        "popitem" => {
            let last = args.one("last")?.flag_or(true)?;
            let entry = dict.change(|entries| if last { entries.pop() } else { entries.shift_remove_index(0) });
            let (key, value) = entry.ok_or_else(|| error("popitem: the mapping is empty"))?;
            Ok(Seq::tuple([from_key(&key), value]))
        }
        "fromkeys" => {
            let [keys, value] = args.bind(["iterable", "value"])?;
            let made = Dict::new(dict.keeps_order);
            for key in items(keys.get()?)? {
                made.insert(to_key(&key)?, value.or(()));
            }
            Ok(made.into())
        }
        _ => on_key(dict, args),
    }
}

/// `get`, `setdefault` and `pop`.
fn on_key(dict: &Dict, args: &Args) -> Result<Value> {
    let [key, default] = args.bind(["key", "default"])?;
    let key = to_key(key.get()?)?;
    match args.name {
        "get" => Ok(dict.get(&key).unwrap_or_else(|| default.or(()))),
        "setdefault" => Ok(dict.change(|entries| entries.entry(key).or_insert_with(|| default.or(())).clone())),
        _ => (dict.change(|entries| entries.shift_remove(&key)).or_else(|| default.value.cloned()))
            .ok_or_else(|| error(format!("pop: the mapping has no key {}", key.repr()))),
    }
}

fn on_seq(seq: &Seq, args: &Args) -> Result<Value> {
    let from_end = |index: i64| if index < 0 { index + seq.len() as i64 } else { index };
    let position = || {
        let wanted = args.one("value")?.get()?;
        match compare::position(seq, wanted)? {
            Some(index) => Ok(index),
            None => fail!("{}: {} is not in the list", args.name, print::repr(wanted)?),
        }
    };
    let take = |index: usize| seq.change(|held| (index < held.len()).then(|| held.remove(index)));
    let insert = |index: usize, added: Vec<Value>| {
        limits::check_items(seq.len() + added.len())?;
        let index = index.min(seq.len());
        limits::visit((seq.len() - index) / 16)?;
        seq.change(|held| drop(held.splice(index..index, added)));
        Ok(none())
    };
    match args.name {
        "append" => insert(usize::MAX, vec![args.one("object")?.get()?.clone()]),
        "extend" => insert(usize::MAX, items(args.one("iterable")?.get()?)?),
        "insert" => {
            let [index, object] = args.bind(["index", "object"])?;
            insert(from_end(index.int()?).max(0) as usize, vec![object.get()?.clone()])
        }
        "remove" => position().map(take).map(|_| none()),
        "index" => position().map(Value::from),
        "pop" => {
            let index = args.one("index")?.optional_int()?.unwrap_or(-1);
            let popped = usize::try_from(from_end(index)).ok().and_then(take);
            popped.ok_or_else(|| error(format!("pop: a list of {} items has no item {index}", seq.len())))
        }
        "count" => {
            let wanted = args.one("value")?.get()?;
            let counts = seq.items()?.into_iter().map(|item| compare::equal(&item, wanted).map(usize::from));
            counts.sum::<Result<usize>>().map(Value::from)
        }
        "sort" => {
            let keyed = seq.items()?.into_iter().map(|item| (item.clone(), item)).collect();
            let sorted = compare::sorted(keyed, args.one("reverse")?.flag_or(false)?)?;
            seq.change(|held| *held = sorted.into_iter().map(|(_, item)| item).collect());
            Ok(none())
        }
        "reverse" => {
            args.none().and(limits::visit(seq.len())).map(|()| seq.change(|held| held.reverse())).map(Value::from)
        }
        "clear" => args.none().map(|()| seq.change(Vec::clear)).map(Value::from),
        _ => args.none().and(seq.items()).map(Seq::list),
    }
}
