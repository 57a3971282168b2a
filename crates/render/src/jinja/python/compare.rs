//! Python's equality, order and membership.

use std::cmp::Ordering;

use minijinja::Value;
use minijinja::value::DynObject;

use super::convert::to_key;
use super::{Py, Seq, SeqKind, view};
use crate::jinja::error::{Result, fail};
use crate::jinja::limits::{self, Depth};

/// Python's `is`, for the values of which it can be known.
pub fn same(left: &Value, right: &Value) -> bool {
    match (view(left), view(right)) {
        (Ok(Py::Seq(a)), Ok(Py::Seq(b))) => std::ptr::eq(a, b),
        (Ok(Py::Dict(a)), Ok(Py::Dict(b))) => std::ptr::eq(a, b),
        (Ok(Py::Other), Ok(Py::Other)) => left.to_string() == right.to_string(),
        (Ok(a), Ok(b)) => std::mem::discriminant(&a) == std::mem::discriminant(&b) && left == right,
        _ => false,
    }
}

pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    equal_at(left, right, Depth::default())
}

/// Equality for `loop.changed`, where minijinja's own would never end on a value that holds itself.
pub(super) fn for_minijinja(left: impl Into<DynObject>, right: &DynObject) -> Option<Ordering> {
    let is_equal = equal(&Value::from_dyn_object(left), &Value::from_dyn_object(right.clone())).unwrap_or(false);
    Some(if is_equal { Ordering::Equal } else { Ordering::Less })
}

fn equal_at(left: &Value, right: &Value, depth: Depth) -> Result<bool> {
    Ok(match (view(left)?, view(right)?) {
        (Py::Blank, Py::Blank) | (Py::None, Py::None) => true,
        (Py::Str(a), Py::Str(b)) => a == b,
        (Py::Bytes(a), Py::Bytes(b)) => a == b,
        (Py::Seq(_), Py::Seq(_)) | (Py::Dict(_), Py::Dict(_)) | (Py::Other, Py::Other) if same(left, right) => true,
        (Py::Other, Py::Other) => super::huge::are_equal(left, right),
        (Py::Seq(a), Py::Seq(b)) if alike(a, b) && a.len() == b.len() => {
            if matches!(a.kind, SeqKind::View("keys" | "items")) {
                return all(a.items()?, |item| contains(right, &item));
            }
            let depth = depth.deeper()?;
            all(a.items()?.into_iter().zip(b.items()?), |(a, b)| equal_at(&a, &b, depth))?
        }
        (Py::Dict(a), Py::Dict(b)) if a.len() == b.len() => {
            let depth = depth.deeper()?;
            all(a.entries()?, |(key, value)| b.get(&key).map_or(Ok(false), |other| equal_at(&value, &other, depth)))?
        }
        (a, b) => order_numbers(a, b) == Some(Some(Ordering::Equal)),
    })
}

fn alike(a: &Seq, b: &Seq) -> bool {
    a.kind == b.kind || a.kind.is_tuple() && b.kind.is_tuple()
}

fn all<T>(items: impl IntoIterator<Item = T>, mut holds: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    items.into_iter().map(&mut holds).find(|held| !matches!(held, Ok(true))).unwrap_or(Ok(true))
}

/// `None` unless both are numbers, and `Some(None)` if one is NaN.
fn order_numbers(left: Py, right: Py) -> Option<Option<Ordering>> {
    match (left.as_int(), right.as_int()) {
        (Some(a), Some(b)) => Some(Some(a.cmp(&b))),
        _ => Some(left.as_float()?.partial_cmp(&right.as_float()?)),
    }
}

fn order(left: &Value, right: &Value, depth: Depth) -> Result<Option<Ordering>> {
    match (view(left)?, view(right)?) {
        (Py::Str(a), Py::Str(b)) => Ok(Some(a.cmp(b))),
        (Py::Bytes(a), Py::Bytes(b)) => Ok(Some(a.cmp(b))),
        (Py::Seq(a), Py::Seq(b)) if alike(a, b) => {
            let depth = depth.deeper()?;
            for (a, b) in a.items()?.iter().zip(&b.items()?) {
                if !equal_at(a, b, depth)? {
                    return order(a, b, depth);
                }
            }
            Ok(Some(a.len().cmp(&b.len())))
        }
        (a, b) => match order_numbers(a, b) {
            Some(ordering) => Ok(ordering),
            None => fail!("cannot compare {} with {}", a.kind(), b.kind()),
        },
    }
}

/// Applies a comparison operator such as `<=` or `not in`.
pub fn holds(left: &Value, operator: &str, right: &Value) -> Result<bool> {
    let ordered = |wanted: fn(Ordering) -> bool| Ok(order(left, right, Depth::default())?.is_some_and(wanted));
    match operator {
        "==" => equal(left, right),
        "!=" => Ok(!equal(left, right)?),
        "<" => ordered(Ordering::is_lt),
        "<=" => ordered(Ordering::is_le),
        ">" => ordered(Ordering::is_gt),
        ">=" => ordered(Ordering::is_ge),
        "in" => contains(right, left),
        _ => Ok(!contains(right, left)?),
    }
}

pub fn contains(container: &Value, item: &Value) -> Result<bool> {
    match view(container)? {
        Py::Blank => Ok(false),
        Py::Seq(seq) => Ok(position(seq, item)?.is_some()),
        Py::Dict(dict) => Ok(dict.get(&to_key(item)?).is_some()),
        Py::Str(text) => match view(item)? {
            Py::Str(part) => limits::visit_text(text).map(|()| text.contains(part)),
            other => fail!("cannot look for {} in text", other.kind()),
        },
        other => fail!("cannot look for anything in {}", other.kind()),
    }
}

pub fn position(seq: &Seq, wanted: &Value) -> Result<Option<usize>> {
    for (index, item) in (0..).map_while(|index| seq.get(index)).enumerate() {
        limits::visit(1)?;
        if equal(&item, wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Python's `sorted` over pairs of a key and an item.
pub fn sorted(mut keyed: Vec<(Value, Value)>, reverse: bool) -> Result<Vec<(Value, Value)>> {
    // A merge sort, because the standard ones cannot stop at an error and may panic on a partial order.
    if keyed.len() < 2 {
        return Ok(keyed);
    }
    let mut merged = Vec::with_capacity(keyed.len());
    let mut later = sorted(keyed.split_off(keyed.len() / 2), reverse)?.into_iter().peekable();
    for earlier in sorted(keyed, reverse)? {
        while let Some((key, _)) = later.peek()
            && holds(key, if reverse { ">" } else { "<" }, &earlier.0)?
        {
            merged.extend(later.next());
        }
        merged.push(earlier);
    }
    merged.extend(later);
    Ok(merged)
}
