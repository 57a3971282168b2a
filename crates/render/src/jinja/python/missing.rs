//! Jinja's undefined value, which remembers what was asked for.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, Value};

use super::{Py, print, view};
use crate::jinja::error::{Cause, Result, error, unknown};

thread_local! {
    static ALLOWED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug)]
pub enum Missing {
    Variable(String),
    Member {
        owner: Value,
        key: Value,
    },
    /// Holds the whole message.
    Described(String),
    /// What `x if false` gives. It prints as nothing.
    Blank,
}

impl Missing {
    /// Runs `render` with Salt's `allow_undefined` setting.
    pub fn allowed_while<T>(allowed: bool, render: impl FnOnce() -> T) -> T {
        let outer = ALLOWED.replace(allowed);
        let result = render();
        ALLOWED.set(outer);
        result
    }

    pub fn described(message: impl Into<String>) -> Value {
        Missing::Described(message.into()).into()
    }

    /// Fails unless the value may be printed, tested and looped over as if it were empty.
    pub(super) fn tolerate(&self) -> Result<()> {
        if matches!(self, Missing::Blank) || ALLOWED.get() { Ok(()) } else { Err(self.error()) }
    }

    /// Fails if `value` is undefined in any way.
    pub fn refuse(value: &Value) -> Result<()> {
        match value.downcast_object_ref::<Missing>() {
            Some(missing) => Err(missing.error()),
            None if value.is_undefined() => Err(Missing::Blank.error()),
            None => Ok(()),
        }
    }

    pub fn error(&self) -> Error {
        match self {
            Missing::Variable(name) => Cause::Variable(name.clone()).into(),
            Missing::Member { owner, key } => member_error(owner, key).unwrap_or_else(|error| error),
            Missing::Described(message) => error(message),
            Missing::Blank => error("the value is undefined"),
        }
    }
}

fn member_error(owner: &Value, key: &Value) -> Result<Error> {
    let name = key.as_str().unwrap_or_default();
    let shown = print::repr(key)?;
    Ok(match view(owner)? {
        Py::Dict(dict) => {
            let keys = dict.keys()?;
            let message = format!("{} has no key {shown}", dict.name().unwrap_or("the mapping"));
            unknown(message, name, keys.iter().filter_map(Value::as_str))
        }
        Py::Seq(seq) if key.is_integer() => error(format!("a list of {} items has no item {shown}", seq.len())),
        other => {
            let message = format!("{} has no attribute {shown}", other.kind());
            unknown(message, name, super::access::methods(other).iter().copied())
        }
    })
}

impl From<Missing> for Value {
    fn from(missing: Missing) -> Value {
        Value::from_object(missing)
    }
}

impl Object for Missing {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        false
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Undefined")
    }
}
