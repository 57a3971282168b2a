//! Jinja's tests and Salt's, as in `value is defined`.

use minijinja::{State, Value};

use super::bridge;
use crate::jinja::error::{Result, unknown};
use crate::jinja::python::{self, Args, Py, SeqKind, compare, operators, print, text, view};

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "defined", "undefined", "none", "boolean", "true", "false", "integer", "float", "number", "string", "mapping",
    "list", "sequence", "iterable", "callable", "escaped", "lower", "upper", "odd", "even", "divisibleby", "sameas",
    "in", "eq", "equalto", "==", "ne", "!=", "lt", "lessthan", "<", "le", "<=", "gt", "greaterthan", ">", "ge", ">=",
    "match", "filter", "test",
];

/// Applies the test that `args` names.
pub fn test(state: &mut State, value: &Value, args: &Args) -> Result<bool> {
    let compared = |operator| compare::holds(value, operator, args.one("other")?.get()?);
    let leaves = |divisor: &Value, rest: i32| compare::equal(&operators::apply(value, "%", divisor)?, &rest.into());
    match args.name {
        "eq" | "equalto" | "==" => compared("=="),
        "ne" | "!=" => compared("!="),
        "lt" | "lessthan" | "<" => compared("<"),
        "le" | "<=" => compared("<="),
        "gt" | "greaterthan" | ">" => compared(">"),
        "ge" | ">=" => compared(">="),
        "in" => {
            let container = args.one("seq")?.get()?;
            bridge::salt_has(container, value).unwrap_or_else(|| compare::contains(container, value))
        }
        "sameas" => Ok(compare::same(value, args.one("other")?.get()?)),
        "divisibleby" => leaves(args.one("num")?.get()?, 0),
        "match" => {
            let args = Args { name: "regex_match", positional: args.positional, keywords: args.keywords.clone() };
            Ok(!super::filter(state, value, &args)?.is_none())
        }
        name if !NAMES.contains(&name) => {
            Err(unknown(format!("there is no test '{name}'"), name, NAMES.iter().copied()))
        }
        "odd" => args.none().and(leaves(&2.into(), 1)),
        "even" => args.none().and(leaves(&2.into(), 0)),
        name => args.none().and_then(|()| is_a(value, name)),
    }
}

fn is_a(value: &Value, name: &str) -> Result<bool> {
    let seen = view(value).ok();
    Ok(match name {
        "defined" => bridge::is_defined(value)?,
        "undefined" => !bridge::is_defined(value)?,
        "none" => value.is_none(),
        "boolean" => matches!(seen, Some(Py::Bool(_))),
        "true" => matches!(seen, Some(Py::Bool(true))),
        "false" => matches!(seen, Some(Py::Bool(false))),
        "integer" => matches!(seen, Some(Py::Int(_))),
        "float" => matches!(seen, Some(Py::Float(_))),
        "number" => seen.and_then(Py::as_float).is_some(),
        "string" => matches!(seen, Some(Py::Str(_))),
        "mapping" => matches!(seen, Some(Py::Dict(_))),
        "list" => matches!(seen, Some(Py::Seq(seq)) if seq.kind == SeqKind::List),
        "sequence" => match seen {
            Some(Py::Seq(seq)) => !matches!(seq.kind, SeqKind::View(_) | SeqKind::Generator),
            other => matches!(other, Some(Py::Str(_) | Py::Bytes(_) | Py::Dict(_) | Py::Blank)),
        },
        "iterable" => matches!(view(value)?, Py::Str(_) | Py::Bytes(_) | Py::Seq(_) | Py::Dict(_) | Py::Blank),
        "callable" => {
            matches!(seen, None | Some(Py::Other)) && value.downcast_object_ref::<python::Namespace>().is_none()
        }
        "escaped" => value.is_safe(),
        "lower" => text::is_lower(&print::text(value)?),
        "upper" => text::is_upper(&print::text(value)?),
        "filter" => super::filter_names().any(|name| Some(name) == value.as_str()),
        _ => NAMES.iter().any(|name| Some(*name) == value.as_str()),
    })
}
