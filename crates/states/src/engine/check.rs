//! Finding the mistakes in a chunk without touching the host.

use natron_model::{Bound, CallResult, Chunk, Diagnostic, RequisiteKind, did_you_mean};
use natron_value::{Map, Value};

use crate::api::StateFunction;
use crate::library::LIBRARY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// The state runs, unless `strict_arguments` is set.
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub severity: Severity,
    pub diagnostic: Diagnostic,
}

/// The mistakes in a chunk: an unknown function, and unknown, unsupported or ill-typed arguments.
pub fn check(chunk: &Chunk) -> Vec<Problem> {
    let name = chunk.full_function();
    let outcome = match LIBRARY.function(&name) {
        Some(function) => bind(function, chunk).and_then(function.validate).map_err(|error| error.to_string()),
        None => Err(format!("State '{name}' was not found.{}", did_you_mean(&name, crate::signatures().map(|s| s.0)))),
    };
    let diagnostic = outcome.err().map(|message| Diagnostic::new(message).at(chunk.origin.clone()));
    diagnostic.into_iter().map(|diagnostic| Problem { severity: Severity::Error, diagnostic }).collect()
}

pub(super) fn bind(function: &StateFunction, chunk: &Chunk) -> CallResult<Bound> {
    let mut arguments: Map = chunk.args.clone();
    arguments.retain(|key, _| key.as_str().and_then(RequisiteKind::from_keyword).is_none());
    arguments.insert("name", Value::clone(&chunk.name));
    function.signature.bind(&[], &arguments)
}
