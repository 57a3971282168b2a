//! Python's arithmetic.

use minijinja::Value;

use super::{Missing, Py, SeqKind, format, huge, int, items, view};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;

pub fn apply(left: &Value, operator: &str, right: &Value) -> Result<Value> {
    Missing::refuse(left)?;
    if let (Some(template), "%") = (left.as_str(), operator) {
        return format::percent(template, right).map(Value::from);
    }
    Missing::refuse(right)?;
    if huge::is_huge(left) || huge::is_huge(right) {
        return huge::apply(left, operator, right);
    }
    let a = view(left)?;
    let b = view(right)?;
    match (a, operator, b) {
        (Py::Str(a), "+", Py::Str(b)) => joined(a, b),
        (Py::Bytes(a), "+", Py::Bytes(b)) => {
            limits::check_text(a.len() + b.len())?;
            Ok(Value::from_bytes([a, b].concat()))
        }
        (Py::Seq(a), "+", Py::Seq(b)) if a.kind.is_tuple() == b.kind.is_tuple() => {
            limits::check_items(a.len() + b.len())?;
            let mut all = a.items()?;
            all.extend(b.items()?);
            Ok(if a.kind.is_tuple() { SeqKind::Tuple } else { SeqKind::List }.of(all))
        }
        (Py::Seq(seq), "-", Py::Seq(_) | Py::Dict(_)) if matches!(seq.kind, SeqKind::View(_)) => without(left, right),
        (Py::Str(_) | Py::Seq(_), "*", times) if let Some(times) = times.as_int() => repeated(a, times),
        (times, "*", Py::Str(_) | Py::Seq(_)) if let Some(times) = times.as_int() => repeated(b, times),
        _ => match (a.as_int().zip(b.as_int()), a.as_float().zip(b.as_float())) {
            (Some((a, b)), _) if operator != "/" && (operator != "**" || b >= 0) => on_integers(a, operator, b),
            (_, Some((a, b))) => on_floats(a, operator, b),
            _ => fail!("cannot apply '{operator}' to {} and {}", a.kind(), b.kind()),
        },
    }
}

pub fn negate(value: &Value) -> Result<Value> {
    match view(value)? {
        Py::Float(number) => Ok(Value::from(-number)),
        other if let Some(number) = other.as_int() => on_integers(0, "-", number),
        other => fail!("cannot apply '-' to {}", other.kind()),
    }
}

fn joined(left: &str, right: &str) -> Result<Value> {
    limits::check_text(left.len() + right.len())?;
    Ok([left, right].concat().into())
}

/// The difference of two views of mappings, which Python treats as sets.
fn without(left: &Value, right: &Value) -> Result<Value> {
    let mut kept = Vec::new();
    for item in items(left)? {
        if !super::compare::contains(right, &item)? {
            kept.push(item);
        }
    }
    Ok(SeqKind::List.of(kept))
}

fn repeated(value: Py, times: i128) -> Result<Value> {
    let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
    match value {
        Py::Str(text) => super::text::repeat(text, times).map(Value::from),
        Py::Seq(seq) => {
            let total = seq.len().saturating_mul(times);
            limits::check_items(total).and(limits::visit(total))?;
            Ok(seq.kind.of(seq.items()?.into_iter().cycle().take(total).collect()))
        }
        other => fail!("cannot repeat {}", other.kind()),
    }
}

fn on_integers(a: i128, operator: &str, b: i128) -> Result<Value> {
    // Python rounds a quotient down, where Rust rounds it towards zero.
    let rounded_up = || a.checked_rem(b).is_some_and(|rest| rest != 0 && (rest < 0) != (b < 0));
    let result = match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "**" => b.try_into().ok().and_then(|power| a.checked_pow(power)),
        _ if b == 0 => fail!("division by zero"),
        "//" => a.checked_div(b).map(|quotient| quotient - i128::from(rounded_up())),
        _ => a.checked_rem(b).map(|rest| if rounded_up() { rest + b } else { rest }),
    };
    result.map(int).ok_or_else(|| error("the result is past the limit of 128 bits for an integer"))
}

fn on_floats(a: f64, operator: &str, b: f64) -> Result<Value> {
    let rest = || if a % b != 0.0 && (a < 0.0) != (b < 0.0) { a % b + b } else { (a % b).copysign(b) };
    Ok(Value::from(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "**" if a != 0.0 || b >= 0.0 => a.powf(b),
        _ if b == 0.0 || operator == "**" => fail!("division by zero"),
        "/" => a / b,
        "//" => ((a - rest()) / b).round(),
        _ => rest(),
    }))
}
