//! Calling an execution function.

use std::fmt;

use natron_value::{Map, Value};
use serde::{Deserialize, Serialize, Serializer};

use crate::salt_modules::{ModuleKind, explain_missing};
use crate::{FromArgument, Nature, Signature};

/// A function's name, such as `cmd.run`, with its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub function: String,
    pub args: Vec<Value>,
    pub kwargs: Map,
}

impl Call {
    pub fn new(function: impl Into<String>) -> Call {
        Call { function: function.into(), ..Call::default() }
    }

    /// Whether it has `test=True` or `mock=True`.
    pub fn asks_for_dry_run(&self) -> bool {
        self.turns_on("test") || self.turns_on("mock")
    }

    /// Whether the keyword is true as a function would read it, so the text `False` is not.
    pub fn turns_on(&self, keyword: &str) -> bool {
        self.kwargs.get(keyword).is_some_and(|flag| bool::from_value(flag.clone()) == Ok(true))
    }

    #[must_use]
    pub fn arg(mut self, value: impl Into<Value>) -> Call {
        self.args.push(value.into());
        self
    }

    #[must_use]
    pub fn kwarg(mut self, name: &str, value: impl Into<Value>) -> Call {
        self.kwargs.insert(name, value);
        self
    }
}

/// What a function that ran to its end gave back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Returned {
    pub value: Value,
    /// Not zero when the job must count as failed, as when `cmd.run` saw a failing command. Templates ignore it.
    pub retcode: i32,
}

impl<T: Into<Value>> From<T> for Returned {
    fn from(value: T) -> Returned {
        Returned { value: value.into(), retcode: 0 }
    }
}

/// Why a function could not run to its end. Any `std::error::Error` converts to it with `?`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallError {
    /// There is no such function. Holds the whole message.
    NotAvailable(String),
    /// The arguments were refused, and nothing ran.
    Arguments(String),
    Failed(String),
    /// The call has to run on the minion, and the compile waits for its answer.
    Suspended,
    /// A review has no recorded answer to the call. Holds the whole message, and never leaves the review.
    Unanswered(String),
    /// Like `Arguments`, where one argument is to blame. Another process gets it as `Arguments`.
    #[serde(rename = "Arguments", serialize_with = "only_message", skip_deserializing)]
    Argument {
        name: String,
        message: String,
    },
}

fn only_message<S: Serializer>(_name: &str, message: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(message)
}

impl CallError {
    pub fn failed(message: impl Into<String>) -> CallError {
        CallError::Failed(message.into())
    }

    pub fn arguments(message: impl Into<String>) -> CallError {
        CallError::Arguments(message.into())
    }

    /// Refuses the argument `name`, so that the error can point to its line.
    pub fn argument(name: &str, message: impl Into<String>) -> CallError {
        CallError::Argument { name: name.to_owned(), message: message.into() }
    }

    /// Whether the arguments were refused, so that nothing ran.
    pub fn is_refusal(&self) -> bool {
        matches!(self, CallError::Arguments(_) | CallError::Argument { .. })
    }

    /// For an execution function.
    pub fn not_available<'a>(function: &str, known: impl IntoIterator<Item = &'a str>) -> CallError {
        CallError::not_available_as(ModuleKind::Function, function, known)
    }

    pub fn not_available_as<'a>(kind: ModuleKind, name: &str, known: impl IntoIterator<Item = &'a str>) -> CallError {
        CallError::NotAvailable(format!("'{name}' is not available.{}", explain_missing(kind, name, known)))
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            CallError::NotAvailable(text)
            | CallError::Arguments(text)
            | CallError::Argument { message: text, .. }
            | CallError::Failed(text)
            | CallError::Unanswered(text) => f.write_str(text),
            CallError::Suspended => f.write_str("the call is waiting for the minion's answer"),
        }
    }
}

impl<E: std::error::Error> From<E> for CallError {
    fn from(error: E) -> CallError {
        CallError::Failed(error.to_string())
    }
}

pub type CallResult<T = Returned> = Result<T, CallError>;

/// Every execution function of one host, by name.
pub trait Functions: Send + Sync {
    fn has(&self, function: &str) -> bool;
    fn call(&self, call: &Call) -> CallResult;

    /// A built-in function's declaration.
    fn signature(&self, function: &str) -> Option<&'static Signature>;

    fn nature(&self, function: &str) -> Nature {
        Nature::of(function, self.signature(function))
    }

    /// Whether a render may keep the call's answer, as [`Answer::is_steady`](crate::Answer::is_steady) says.
    fn is_steady(&self, _call: &Call) -> bool {
        false
    }

    /// Whether what a template gets from this call is a secret, as the text of a private file is.
    fn tells_secret(&self, _call: &Call, _result: &Value) -> bool {
        false
    }
}
