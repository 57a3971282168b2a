//! How a stack's files are merged. The key `__` of a mapping, or of a list's first item, names another strategy.

use natron_value::{Map, Value};

const MARK: &str = "__";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    MergeLast,
    MergeFirst,
    Remove,
    Overwrite,
}

impl Strategy {
    fn named(name: Option<&Value>) -> Result<Strategy, String> {
        let Some(name) = name else { return Ok(Strategy::MergeLast) };
        match name.as_str() {
            Some("merge-last") => Ok(Strategy::MergeLast),
            Some("merge-first") => Ok(Strategy::MergeFirst),
            Some("remove") => Ok(Strategy::Remove),
            Some("overwrite") => Ok(Strategy::Overwrite),
            _ => Err(format!("the strategy {} is none of merge-last, merge-first, remove and overwrite", name.repr())),
        }
    }
}

pub fn mappings(mut stack: Map, mut new: Map) -> Result<Map, String> {
    let strategy = Strategy::named(new.remove(MARK).as_ref())?;
    if strategy == Strategy::Overwrite {
        return Ok(without_marks(new.into()).as_map().cloned().unwrap_or_default());
    }
    for (key, value) in &new {
        if strategy == Strategy::Remove {
            stack.remove(key);
            continue;
        }
        let value = value.clone();
        match stack.get_mut(key) {
            None => drop(stack.insert_from(&new, key, without_marks(value))),
            Some(old) if strategy == Strategy::MergeFirst => *old = values(without_marks(value), std::mem::take(old))?,
            Some(old) => {
                let merged = values(std::mem::take(old), value)?;
                stack.insert_from(&new, key, merged);
            }
        }
    }
    Ok(stack)
}

fn values(weak: Value, strong: Value) -> Result<Value, String> {
    Ok(match (weak, strong) {
        (Value::Map(weak), Value::Map(strong)) => mappings(weak, strong)?.into(),
        (Value::List(weak), Value::List(strong)) => lists(weak, strong)?.into(),
        (_, strong) => without_marks(strong),
    })
}

fn lists(mut stack: Vec<Value>, mut new: Vec<Value>) -> Result<Vec<Value>, String> {
    let strategy = Strategy::named(take_mark(&mut new).as_ref())?;
    match strategy {
        Strategy::MergeLast => stack.append(&mut new),
        Strategy::MergeFirst => drop(stack.splice(..0, new)),
        Strategy::Remove => {
            let unwanted: foldhash::HashSet<&Value> = new.iter().collect();
            stack.retain(|item| !unwanted.contains(item));
        }
        Strategy::Overwrite => stack = new,
    }
    Ok(stack)
}

/// Takes out the item that names a list's strategy, and gives the name.
fn take_mark(items: &mut Vec<Value>) -> Option<Value> {
    let name = items.first()?.get(MARK)?.clone();
    items.remove(0);
    Some(name)
}

fn without_marks(mut value: Value) -> Value {
    match &mut value {
        Value::Map(data) => {
            data.remove(MARK);
            data.iter_mut().for_each(|(_, inner)| *inner = without_marks(std::mem::take(inner)));
        }
        Value::List(items) => drop(take_mark(items)),
        _ => {}
    }
    value
}
