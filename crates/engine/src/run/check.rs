//! Finding the mistakes in a chunk without touching the host.

use std::borrow::Cow;

use natron_model::salt_modules::{ModuleKind, explain_missing};
use natron_model::{CallError, Chunk, Diagnostic, ParameterKind, did_you_mean};
use natron_value::{Map, Value};

use super::variables::{self, ReadTree};
use super::{guards, keywords, slots};
use crate::Library;
use crate::api::StateFunction;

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

impl Problem {
    fn new(severity: Severity, chunk: &Chunk, argument: &str, message: impl Into<String>) -> Problem {
        Problem { severity, diagnostic: Diagnostic::new(message).at(chunk.origin_of(argument).cloned()) }
    }

    /// A function's refusal of its arguments, placed at the one that is to blame, or else at the state.
    pub(super) fn refusal(chunk: &Chunk, error: &CallError) -> Problem {
        let argument = if let CallError::Argument { name, .. } = error { name } else { "" };
        Problem::new(Severity::Error, chunk, argument, error.to_string())
    }
}

impl Library {
    /// The mistakes in a chunk: an unknown function, and unknown, unsupported or ill-typed arguments.
    /// `read` is for finding the variables that the chunk's template uses.
    pub fn check(&self, chunk: &Chunk, read: ReadTree) -> Vec<Problem> {
        let reacting = self.behind_mod_watch(chunk);
        let chunk = reacting.as_ref().unwrap_or(chunk);
        let function = match self.find_function(chunk) {
            Ok(function) => function,
            Err(problem) => return vec![*problem],
        };
        let mut problems = check_names(chunk, function, read);
        let arguments = arguments_for(function, chunk);
        // The type of a slot is not known until the state runs.
        if problems.iter().all(|problem| problem.severity == Severity::Warning)
            && !slots::any_in(&arguments)
            && let Err(error) = function.signature.bind(&[], &arguments).and_then(function.validate)
        {
            problems.push(Problem::refusal(chunk, &error));
        }
        problems
    }

    /// For a `mod_watch` that is written as a state, the chunk that is to react: its `sfun` names the function.
    pub(super) fn behind_mod_watch(&self, chunk: &Chunk) -> Option<Chunk> {
        if chunk.function != "mod_watch" || !self.has_watcher(&chunk.module) {
            return None;
        }
        let mut args = chunk.args.clone();
        let function = match args.remove("sfun") {
            Some(Value::Str(function)) => function,
            Some(_) => return None,
            None => self.default_watch_function(&chunk.module)?.to_owned(),
        };
        Some(Chunk { function, args, ..chunk.clone() })
    }

    /// `None` if the library has the chunk's function. Otherwise it makes the error for the case that nobody has it.
    pub fn not_built_in<'a>(&'a self, chunk: &'a Chunk) -> Option<impl FnOnce() -> String + 'a> {
        let reacting = self.behind_mod_watch(chunk);
        let is_built_in = self.state(&reacting.as_ref().unwrap_or(chunk).full_function()).is_some();
        (!is_built_in).then_some(move || self.explain_not_found(reacting.as_ref().unwrap_or(chunk)))
    }

    pub(super) fn find_function(&self, chunk: &Chunk) -> Result<&StateFunction, Box<Problem>> {
        let not_found = || Box::new(Problem::new(Severity::Error, chunk, "", self.explain_not_found(chunk)));
        self.state(&chunk.full_function()).ok_or_else(not_found)
    }

    fn explain_not_found(&self, chunk: &Chunk) -> String {
        let name = chunk.full_function();
        let hint = match chunk.function == "mod_watch" && self.has_watcher(&chunk.module) {
            true => " It needs 'sfun', the function whose reaction is wanted.".to_owned(),
            false => explain_missing(ModuleKind::State, &name, self.states().map(|(known, _)| known)),
        };
        format!("{}.{hint}", not_found(chunk, &name))
    }
}

pub(super) fn not_found(chunk: &Chunk, function: &str) -> String {
    match &chunk.sls {
        Some(sls) => format!("State '{function}' was not found in SLS '{sls}'"),
        None => format!("Specified state '{function}' was not found"),
    }
}

/// The mistakes that show before guards and slots are evaluated: in which arguments there are, not in their values.
pub(super) fn check_names(chunk: &Chunk, function: &StateFunction, read: ReadTree) -> Vec<Problem> {
    let name = chunk.full_function();
    let error = |argument: &str, message: String| Problem::new(Severity::Error, chunk, argument, message);
    let mut problems = Vec::new();
    if chunk.name.is_truthy() && chunk.name.as_str().is_none() {
        let value = &chunk.name;
        let kind = value.kind();
        problems.push(error("name", format!("The name {value} is not formed as a string, but is {kind}: quote it")));
    }
    problems.extend(keywords::umask(chunk).err().map(|reason| error("umask", reason.to_string())));
    for parameter in function.signature.parameters() {
        let is_required = parameter.kind == ParameterKind::Single && !parameter.optional && parameter.default.is_none();
        if is_required && parameter.name() != "name" && !chunk.args.contains_key(parameter.name()) {
            problems.push(error("", format!("Missing parameter {} for state {name}", parameter.name())));
        }
    }
    if !function.takes_any_keyword {
        let keys = chunk.args.keys().map(|key| key.as_str().map_or_else(|| key.to_string().into(), Cow::Borrowed));
        let unknown = keys.filter(|key| !function.declares(key) && !is_for_engine(chunk, function, key));
        for key in unknown {
            let problem = unknown_argument(chunk, function, &key);
            if problem.severity == Severity::Error || !variables::is_for_template(chunk, function, &key, read) {
                problems.push(problem);
            }
        }
    }
    problems
}

fn is_for_engine(chunk: &Chunk, function: &StateFunction, key: &str) -> bool {
    key == "name"
        || keywords::is_global(key)
        || (!function.signature.nature.strict_arguments && guards::takes_option(chunk, key))
}

fn unknown_argument(chunk: &Chunk, function: &StateFunction, key: &str) -> Problem {
    let name = chunk.full_function();
    let hint = did_you_mean(key, function.signature.keywords().chain(keywords::all()).map(|known| -> &str { known }));
    let (severity, message) = match key {
        // Salt's engine acts on these two, so passing over them would do something else than was asked.
        "provider" | "beacon" if chunk.args.get(key).is_some_and(|value| !is_default_choice(value)) => {
            (Severity::Error, format!("{name}: Natron does not support the argument '{key}'"))
        }
        _ if function.signature.nature.strict_arguments => {
            (Severity::Error, format!("'{key}' is an invalid keyword argument for '{name}'.{hint}"))
        }
        _ => (Severity::Warning, format!("'{key}' is not an argument of {name}.{hint}")),
    };
    Problem::new(severity, chunk, key, message)
}

/// Whether a `provider` or `beacon` asks for nothing but what Natron does anyway.
fn is_default_choice(value: &Value) -> bool {
    !value.is_truthy() || matches!(value.as_str(), Some("systemd" | "systemd_service" | "aptpkg" | "yumpkg"))
}

/// What the function is called with: the name, and all but the global keywords that it does not declare.
pub(super) fn arguments_for(function: &StateFunction, chunk: &Chunk) -> Map {
    arguments_but_global(chunk, |key| function.declares(key))
}

pub(super) fn arguments_but_global(chunk: &Chunk, is_declared: impl Fn(&str) -> bool) -> Map {
    let is_wanted = |key: &Value| key.as_str().is_none_or(|key| !keywords::is_global(key) || is_declared(key));
    let mut arguments = Map::with_capacity(chunk.args.len() + 1);
    for (key, value) in chunk.args.iter().filter(|(key, _)| is_wanted(key)) {
        arguments.insert_from(&chunk.args, key, value.clone());
    }
    arguments.insert("name", &chunk.name);
    arguments
}
