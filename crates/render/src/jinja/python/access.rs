//! Attributes, items, slices and calls.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};
use minijinja::{ErrorKind, State, Value};

use super::convert::to_key;
use super::{Args, Missing, Py, SeqKind, collection_methods, items, text_methods, view};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::trail;

/// The names of a type's methods.
pub(super) fn methods(value: Py) -> &'static [&'static str] {
    match value {
        Py::Str(_) => text_methods::NAMES,
        Py::Bytes(_) => &["decode", "hex"],
        Py::Dict(_) => collection_methods::OF_DICT,
        Py::Seq(seq) if seq.kind == SeqKind::List => collection_methods::OF_LIST,
        Py::Seq(_) => &["count", "index"],
        _ => &[],
    }
}

pub fn has_method(owner: &Value, name: &Value) -> bool {
    matches!(find_method(owner, name.as_str().unwrap_or_default()), Ok(Some(_)))
}

fn find_method(owner: &Value, name: &str) -> Result<Option<Value>> {
    let name = methods(view(owner)?).iter().find(|method| **method == name);
    Ok(name.map(|name| Value::from_object(Method { owner: owner.clone(), name })))
}

fn find_item(owner: &Value, key: &Value) -> Result<Option<Value>> {
    let index = |length: usize| {
        let index = view(key)?.as_int().map(|index| if index < 0 { index + length as i128 } else { index });
        Result::Ok(index.and_then(|index| usize::try_from(index).ok()))
    };
    Ok(match view(owner)? {
        Py::Dict(dict) => match view(key)? {
            Py::Str(key) => dict.get_str(key),
            _ => to_key(key).ok().and_then(|key| dict.get(&key)),
        },
        Py::Seq(seq) => match (seq.kind, key.as_str()) {
            (SeqKind::Group, Some("grouper")) => seq.get(0),
            (SeqKind::Group, Some("list")) => seq.get(1),
            _ => index(seq.len())?.and_then(|index| seq.get(index)),
        },
        Py::Str(text) => index(text.chars().count())?.and_then(|index| text.chars().nth(index)).map(Value::from),
        Py::Bytes(bytes) => index(bytes.len())?.and_then(|index| bytes.get(index)).map(|byte| Value::from(*byte)),
        Py::Other => {
            view(key).and_then(|_| owner.get_item(key)).map(|found| (!found.is_undefined()).then_some(found))?
        }
        _ => None,
    })
}

fn or_missing(found: Option<Value>, owner: &Value, key: &Value) -> Value {
    found.unwrap_or_else(|| Missing::Member { owner: owner.clone(), key: key.clone() }.into())
}

/// `owner.name`, for which a method comes before an item.
pub fn attribute(owner: &Value, name: &Value) -> Result<Value> {
    Missing::refuse(owner)?;
    match find_method(owner, name.as_str().unwrap_or_default())? {
        Some(method) => Ok(method),
        None => Ok(or_missing(find_item(owner, name)?, owner, name)),
    }
}

/// `owner[key]`, for which an item comes before a method.
pub fn item(owner: &Value, key: &Value) -> Result<Value> {
    Missing::refuse(owner)?;
    match find_item(owner, key)? {
        Some(item) => Ok(item),
        None => Ok(or_missing(find_method(owner, key.as_str().unwrap_or_default())?, owner, key)),
    }
}

/// `owner[start:stop:step]`.
pub fn slice(owner: &Value, args: &Args) -> Result<Value> {
    let [start, stop, step] = args.bind(["start", "stop", "step"])?;
    let bounds = (start.optional_int()?, stop.optional_int()?, step.optional_int()?.unwrap_or(1));
    match view(owner)? {
        Py::Str(text) => Ok(sliced(&text.chars().collect::<Vec<_>>(), bounds)?.iter().collect::<String>().into()),
        Py::Bytes(bytes) => sliced(bytes, bounds).map(Value::from_bytes),
        Py::Seq(seq) => Ok(seq.kind.of(sliced(&items(owner)?, bounds)?)),
        other => fail!("cannot take a slice of {}", other.kind()),
    }
}

pub(super) fn sliced<T: Clone>(all: &[T], (start, stop, step): (Option<i64>, Option<i64>, i64)) -> Result<Vec<T>> {
    if step == 0 {
        fail!("the step of a slice cannot be zero");
    }
    // Going backwards, the range is the one after `stop` up to and including `start`.
    let length = all.len() as i64;
    let shift = i64::from(step < 0);
    let place = |index: i64| if index < 0 { index + length } else { index }.saturating_add(shift).clamp(0, length);
    let (low, high) = if step < 0 { (stop, start) } else { (start, stop) };
    let range = all.get(low.map_or(0, place) as usize..high.map_or(length, place) as usize).unwrap_or_default();
    let stride = step.unsigned_abs() as usize;
    Ok(match step {
        ..0 => range.iter().rev().step_by(stride).cloned().collect(),
        _ => range.iter().step_by(stride).cloned().collect(),
    })
}

pub fn call(state: &mut State, callee: &Value, args: &[Value]) -> Result<Value> {
    Missing::refuse(callee)?;
    match view(callee)? {
        // An error that has a place already comes from a macro's body. Wrapping it records the call's place too.
        Py::Other => callee.call(state, args).map_err(|inner| match inner.line() {
            Some(_) => minijinja::Error::new(ErrorKind::EvalBlock, "called").with_source(inner),
            None if inner.kind() == ErrorKind::TooManyArguments => {
                error(format!("{callee}: {}", inner.detail().unwrap_or("too many arguments")))
            }
            None => inner,
        }),
        other => fail!("{} cannot be called", other.kind()),
    }
}

/// `owner.name(args)`.
pub fn call_method(state: &mut State, owner: &Value, name: &Value, values: &[Value]) -> Result<Value> {
    let seen = view(owner)?;
    let method = name.as_str().unwrap_or_default();
    if methods(seen).contains(&method) {
        let args = Args::new(method, values)?;
        let result = match seen {
            Py::Str(text) => text_methods::call(text, &args)?,
            _ => collection_methods::call(seen, &args)?,
        };
        match (method, values.first()) {
            ("get", Some(key)) => trail::look_up(state, key, &result)?,
            _ => trail::conversion(state, method, owner, values, &result)?,
        }
        return Ok(result);
    }
    match seen {
        Py::Other => match attribute(owner, name)? {
            // minijinja's `loop.cycle()` divides by the number of its arguments.
            absent if super::is_undefined(&absent) && (method != "cycle" || !values.is_empty()) => {
                owner.call_method(state, method, values).or_else(|error| match error.kind() {
                    ErrorKind::UnknownMethod => call(state, &absent, values),
                    _ => Err(error),
                })
            }
            callee => call(state, &callee, values),
        },
        _ => call(state, &attribute(owner, name)?, values),
    }
}

/// A method that was taken from its value without being called.
#[derive(Debug)]
struct Method {
    owner: Value,
    name: &'static str,
}

impl Object for Method {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, state: &mut State, args: &[Value]) -> Result<Value> {
        call_method(state, &self.owner, &self.name.into(), args)
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<built-in method {}>", self.name)
    }
}
