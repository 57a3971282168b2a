//! Python's values and what can be done with them, on top of minijinja's `Value`.
//!
//! No lock is held while another value is touched, so values that hold themselves cannot deadlock.

pub mod access;
mod arguments;
mod collection_methods;
pub mod compare;
pub mod convert;
mod dict;
pub mod format;
pub mod huge;
mod missing;
pub mod operators;
pub mod print;
mod seq;
pub mod text;
mod text_methods;

use std::cell::RefCell;

use minijinja::Value;
use minijinja::value::ValueKind;

pub use arguments::{Arg, Args};
pub use collection_methods::update;
pub use dict::{Dict, Namespace};
pub use missing::Missing;
pub use seq::{Seq, SeqKind};

use super::error::{Result, fail};
use super::limits;

/// A value by its Python type.
#[derive(Clone, Copy)]
pub enum Py<'a> {
    /// An undefined value of the forgiving sort, such as `x if false` gives.
    Blank,
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(&'a str),
    Bytes(&'a [u8]),
    Seq(&'a Seq),
    Dict(&'a Dict),
    /// A macro, function, module, namespace or loop.
    Other,
}

/// Looks at a value, which is an error if it is undefined.
pub fn view(value: &Value) -> Result<Py<'_>> {
    Ok(match value.kind() {
        ValueKind::Undefined => Py::Blank,
        ValueKind::None => Py::None,
        ValueKind::Bool => Py::Bool(value.is_true()),
        ValueKind::Number if value.is_integer() => Py::Int(value.clone().try_into()?),
        ValueKind::Number => Py::Float(value.clone().try_into()?),
        ValueKind::String => Py::Str(value.as_str().unwrap_or_default()),
        ValueKind::Bytes => Py::Bytes(value.as_bytes().unwrap_or_default()),
        _ => {
            if let Some(dict) = value.downcast_object_ref() {
                Py::Dict(dict)
            } else if let Some(seq) = value.downcast_object_ref() {
                Py::Seq(seq)
            } else if let Some(missing) = value.downcast_object_ref::<Missing>() {
                missing.tolerate()?;
                Py::Blank
            } else {
                Py::Other
            }
        }
    })
}

impl Py<'_> {
    /// The type with its article, for messages.
    pub fn kind(self) -> &'static str {
        match self {
            Py::Blank => "an undefined value",
            Py::None => "None",
            Py::Bool(_) => "a boolean",
            Py::Int(_) => "an integer",
            Py::Float(_) => "a number",
            Py::Str(_) => "text",
            Py::Bytes(_) => "binary data",
            Py::Seq(seq) if seq.kind.is_tuple() => "a tuple",
            Py::Seq(_) => "a list",
            Py::Dict(_) => "a mapping",
            Py::Other => "an object",
        }
    }

    pub fn as_int(self) -> Option<i128> {
        match self {
            Py::Bool(flag) => Some(flag.into()),
            Py::Int(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_float(self) -> Option<f64> {
        match self {
            Py::Float(number) => Some(number),
            other => other.as_int().map(|number| number as f64),
        }
    }
}

pub fn none() -> Value {
    Value::from(())
}

pub fn int(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| Value::from(number), Value::from)
}

pub fn is_undefined(value: &Value) -> bool {
    value.is_undefined() || value.downcast_object_ref::<Missing>().is_some()
}

pub fn is_true(value: &Value) -> Result<bool> {
    view(value).map(|_| value.is_true())
}

/// What a loop over the value would yield.
pub fn items(value: &Value) -> Result<Vec<Value>> {
    match view(value)? {
        Py::Blank => Ok(Vec::new()),
        Py::Seq(seq) => seq.items(),
        Py::Dict(dict) => dict.keys(),
        Py::Str(text) => {
            limits::check_items(text.len())?;
            limits::visit(text.len())?;
            Ok(text.chars().map(Value::from).collect())
        }
        Py::Bytes(bytes) => {
            limits::check_items(bytes.len())?;
            Ok(bytes.iter().copied().map(Value::from).collect())
        }
        other => fail!("cannot loop over {}", other.kind()),
    }
}

pub fn length(value: &Value) -> Result<usize> {
    match view(value)? {
        Py::Blank => Ok(0),
        Py::Str(text) => Ok(text.chars().count()),
        Py::Bytes(bytes) => Ok(bytes.len()),
        Py::Seq(seq) => Ok(seq.len()),
        Py::Dict(dict) => Ok(dict.len()),
        other => fail!("{} has no length", other.kind()),
    }
}

/// Drops a container's values without recursing, since a loop can nest containers to any depth.
fn drop_flat(values: impl Iterator<Item = Value>) {
    thread_local! {
        /// `Some` while a container further up the stack is being dropped.
        static WAITING: RefCell<Option<Vec<Value>>> = const { RefCell::new(None) };
    }
    let objects: Vec<Value> = values.filter(|value| value.as_object().is_some()).collect();
    if objects.is_empty() {
        return;
    }
    // A thread that is ending has no queue left, and drops in the ordinary way.
    let _ = WAITING.try_with(|waiting| {
        let is_outermost = waiting.borrow().is_none();
        waiting.borrow_mut().get_or_insert_default().extend(objects);
        if is_outermost {
            let next = || waiting.borrow_mut().as_mut()?.pop();
            while let Some(value) = next() {
                drop(value);
            }
            waiting.take();
        }
    });
}
