//! The way from a template to what works on plain data: `salt[...]` functions and Salt's own filters.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};
use minijinja::{State, Value};
use natron_model::{Call, CallError, Diagnostic, Nature};
use natron_value::Value as Data;

use super::aliases;
use crate::jinja::error::{Result, error, problem};
use crate::jinja::limits::{self, Depth};
use crate::jinja::python::convert::{Undefined, from_data};
use crate::jinja::python::{self, Args, Seq, SeqKind, view};
use crate::jinja::session::Rendering;
use crate::jinja::trail;
use crate::{Renderer, functions, salt_filters};

/// The `salt` variable, one of its modules, or one of their functions. Whether a function exists is found out
/// only when a template asks, since that may take a trip to the minion.
struct Salt {
    renderer: Renderer,
    /// Empty, `module` or `module.function`.
    name: String,
}

pub fn salt(renderer: &Renderer) -> Value {
    Value::from_object(Salt { renderer: renderer.clone(), name: String::new() })
}

/// `name in container`, if the container is `salt`.
pub fn salt_has(container: &Value, name: &Value) -> Option<Result<bool>> {
    let salt = container.downcast_object_ref::<Salt>().filter(|salt| salt.name.is_empty())?;
    Some(
        view(name)
            .and_then(|_| name.as_str().filter(|name| name.contains('.')).map_or(Ok(false), |name| salt.has(name))),
    )
}

pub fn is_defined(value: &Value) -> Result<bool> {
    match value.downcast_object_ref::<Salt>() {
        Some(salt) if !salt.name.is_empty() => salt.has(&salt.name),
        _ => Ok(!python::is_undefined(value)),
    }
}

impl Salt {
    /// Whether there is such a function or module.
    fn has(&self, name: &str) -> Result<bool> {
        let is_it =
            |function: &str| function.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if functions::registry().signatures().any(|(function, _)| is_it(function)) {
            return Ok(true);
        }
        let listed =
            self.renderer.inputs().call_host(Call::new("sys.list_functions").arg(name)).map_err(failure(name))?;
        Ok(listed.one_or_many().iter().filter_map(Data::as_str).any(is_it))
    }

    /// A template evaluates a pure function in place, unless it is overridden. Its host resolves every other name.
    fn answer(&self, args: &Args) -> Result<Value> {
        let inputs = self.renderer.inputs();
        let pure = functions::registry().signature(&self.name);
        let nature = pure.map_or(Nature::PLAIN, |signature| signature.nature);
        if pure.is_none() || inputs.is_overridden(&self.name) {
            let answer = inputs.call_host(to_call(None, args, &nature)?);
            self.renderer.scopes().refresh();
            return returned(&answer.map_err(failure(&self.name))?);
        }
        if let Some(found) = aliases::scope_look_up(&self.renderer, args) {
            return Ok(found);
        }
        let call = to_call(None, args, &nature)?;
        let result = match self.name.as_str() {
            Renderer::FUNCTION => self.renderer.render_for_template(&call).map_err(problem)?,
            name => functions::registry().call(inputs, &call).map_err(failure(name))?.value,
        };
        aliases::of_result(&self.renderer, args, &call, &result)?.map_or_else(|| returned(&result), Ok)
    }
}

fn failure(name: &str) -> impl FnOnce(CallError) -> minijinja::Error {
    move |failure| match failure {
        CallError::Failed(message) if !message.starts_with(name) => {
            problem(Diagnostic::new(format!("{name}: {message}")))
        }
        CallError::Unanswered(_) => problem(Diagnostic::new(failure.to_string()).caused_by(&failure)),
        other => error(other.to_string()),
    }
}

impl fmt::Debug for Salt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<salt {}>", self.name)
    }
}

impl Object for Salt {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = match (self.name.as_str(), key.as_str()?) {
            ("", "get" | "keys") => return None,
            ("", key) => key.to_owned(),
            (module, key) if !module.contains('.') => format!("{module}.{key}"),
            _ => return None,
        };
        Some(Value::from_object(Salt { renderer: self.renderer.clone(), name }))
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, values: &[Value]) -> Result<Value> {
        match (self.name.as_str(), method) {
            ("", "get") => {}
            // Enough for `'cmd.run' in salt.keys()`.
            ("", "keys") => return Ok(salt(&self.renderer)),
            _ => return Err(minijinja::ErrorKind::UnknownMethod.into()),
        }
        let args = Args::new("salt.get", values)?;
        let [name, default] = args.bind(["key", "default"])?;
        Ok(if self.has(name.text()?)? { self.get_value(name.get()?).into() } else { default.or(()) })
    }

    fn call(self: &Arc<Self>, _: &mut State, values: &[Value]) -> Result<Value> {
        let result = self.answer(&Args::new(&self.name, values)?)?;
        trail::call(self.renderer.inputs(), &self.name, values, &result)?;
        Ok(result)
    }
}

fn to_call(subject: Option<&Value>, args: &Args, nature: &Nature) -> Result<Call> {
    let convert = |value: &Value, is_default: bool| {
        let is_carried_default = nature.has_lookup_default && is_default;
        let is_carried = is_carried_default || (nature.carries_undefined && !python::is_undefined(value));
        if is_carried { Undefined::Carry } else { Undefined::Refuse }.convert(value, Depth::default())
    };
    let default_position = 1 + usize::from(subject.is_some());
    let positional = subject.into_iter().chain(args.positional).enumerate();
    Ok(Call {
        function: args.name.to_owned(),
        args: positional
            .map(|(position, value)| convert(value, position == default_position))
            .collect::<Result<_>>()?,
        kwargs: args
            .keywords
            .iter()
            .map(|(key, value)| Ok((key.as_str(), convert(value, key == "default")?)))
            .collect::<Result<_>>()?,
    })
}

fn returned(result: &Data) -> Result<Value> {
    limits::check_text(result.as_str().map_or(0, str::len))?;
    limits::visit(result.as_list().map_or(1, <[Data]>::len))?;
    Ok(from_data(result))
}

pub fn filter_names() -> impl Iterator<Item = &'static str> {
    salt_filters::registry()
        .signatures()
        .map(|(name, _)| name)
        .chain(salt_filters::HOST_BOUND.iter().map(|(name, _)| *name))
}

/// Applies one of Salt's filters, if `args` names one.
pub fn filter(state: &mut State, value: &Value, args: &Args) -> Result<Option<Value>> {
    let pure = salt_filters::registry();
    let session = Rendering::of(state)?;
    let inputs = session.renderer.inputs();
    if let Some((_, function)) = salt_filters::HOST_BOUND.iter().find(|(name, _)| *name == args.name) {
        let call = Call { function: (*function).to_owned(), ..to_call(Some(value), args, &Nature::PLAIN)? };
        return returned(&inputs.call_host(call).map_err(failure(args.name))?).map(Some);
    } else if pure.signature(args.name).is_none() {
        return Ok(None);
    } else if let Some(found) = (args.name == "traverse").then(|| aliases::look_up(value, args)).flatten() {
        return Ok(Some(found));
    }
    let call = to_call(Some(value), args, &Nature::of(args.name, pure.signature(args.name)))?;
    let result = pure.call(inputs, &call).map_err(failure(args.name))?.value;
    let tuple = |items: &Data| Seq::tuple(items.one_or_many().iter().map(from_data));
    // Data has no tuples, so they are put back here.
    Ok(Some(match (args.name, &result) {
        ("regex_search" | "regex_match", Data::List(_)) => tuple(&result),
        (
            "zip" | "zip_longest" | "product" | "permutations" | "combinations" | "combinations_with_replacement",
            Data::List(rows),
        ) => {
            limits::visit(rows.len())?;
            SeqKind::Generator.of(rows.iter().map(tuple).collect())
        }
        (name, _) => {
            let before = call.args.first().filter(|_| name.ends_with("_dict_key_value"));
            before.and_then(|before| aliases::changed(value, before, &result)).map_or_else(|| returned(&result), Ok)?
        }
    }))
}
