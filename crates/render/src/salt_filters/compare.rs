//! Python's `==` and `<`, under which `1`, `1.0` and `True` are the same.

use std::cmp::Ordering;
use std::collections::HashSet;

use natron_model::{CallError, CallResult};
use natron_value::Value;

pub fn as_number(value: &Value) -> Option<f64> {
    value.as_number().or(value.as_bool().map(f64::from))
}

/// The form in which values that Python calls equal are equal.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Bool(flag) => Value::Int(i64::from(*flag)),
        Value::Float(number) if (*number as i64) as f64 == *number => Value::Int(*number as i64),
        Value::List(items) => items.iter().map(canonical).collect(),
        Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (canonical(key), canonical(value))).collect()),
        other => other.clone(),
    }
}

pub fn equal(a: &Value, b: &Value) -> bool {
    canonical(a) == canonical(b)
}

pub fn order(a: &Value, b: &Value) -> CallResult<Ordering> {
    Ok(match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Str(a), Value::Str(b)) => a.cmp(b),
        (Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
        (Value::List(a), Value::List(b)) => match a.iter().zip(b).find(|(a, b)| !equal(a, b)) {
            Some((a, b)) => order(a, b)?,
            None => a.len().cmp(&b.len()),
        },
        _ => match (as_number(a), as_number(b)) {
            (Some(a), Some(b)) => a.partial_cmp(&b).unwrap_or(Ordering::Equal),
            _ => return Err(CallError::failed(format!("cannot compare {} with {}", a.kind(), b.kind()))),
        },
    })
}

/// A set of any values, mappings included.
#[derive(Default)]
pub struct Members(HashSet<String>);

impl Members {
    pub fn of(items: &[Value]) -> Members {
        Members(items.iter().map(fingerprint).collect())
    }

    pub fn contains(&self, value: &Value) -> bool {
        self.0.contains(&fingerprint(value))
    }

    /// Whether the value is new.
    pub fn insert(&mut self, value: &Value) -> bool {
        self.0.insert(fingerprint(value))
    }
}

/// A mapping hashes by its size alone, which would make a set of records quadratic.
fn fingerprint(value: &Value) -> String {
    match value {
        Value::List(items) => format!("[{}]", items.iter().map(fingerprint).collect::<Vec<_>>().join(",")),
        Value::Map(map) => {
            let mut entries: Vec<_> =
                map.iter().map(|(key, value)| fingerprint(key) + ":" + &fingerprint(value)).collect();
            entries.sort_unstable();
            format!("{{{}}}", entries.join(","))
        }
        scalar => canonical(scalar).repr(),
    }
}
