//! Noting what a template does to text, so that what it makes of a secret can be hidden too.

use minijinja::value::ValueKind;
use minijinja::{State, Value};
use natron_inputs::Inputs;
use natron_secrets::{Secrets, Trail, looks_random};

use super::error::Result;
use super::python::{Seq, print};
use super::session::Rendering;

/// These leave their inputs in their output as they are, or give data that is judged by its keys.
const TRANSPARENT: [&str; 8] = ["format", "join", "default", "d", "indent", "load_yaml", "load_json", "ternary"];

/// These take a list or a mapping too, and change the text that it prints as.
const OF_PRINTED_DATA: [&str; 8] =
    ["upper", "lower", "title", "capitalize", "replace", "truncate", "striptags", "uuid"];

/// Shorter text is no secret that could be found again.
const SHORTEST: usize = 3;

/// Notes that the filter or method `name` made `result` from a subject and arguments.
pub fn conversion(state: &State, name: &str, subject: &Value, args: &[Value], result: &Value) -> Result<()> {
    let is_text = subject.as_bytes().is_some() || subject.is_integer() && result.as_str().is_some();
    let subject = match is_text {
        true if !TRANSPARENT.contains(&name) => subject.clone(),
        false if subject.as_object().is_some() && OF_PRINTED_DATA.contains(&name) => print::text(subject)?.into(),
        _ => return Ok(()),
    };
    leave(state, converted(std::iter::once(&subject).chain(args), result)?)
}

fn leave(state: &State, trail: Trail) -> Result<()> {
    if !trail.is_empty() {
        Rendering::of(state)?.renderer.inputs().leave_trail(trail);
    }
    Ok(())
}

/// The same for a function of `salt`. Most of those look things up, and their results owe nothing to their arguments.
pub fn call(inputs: &Inputs, function: &str, args: &[Value], result: &Value) -> Result<()> {
    let is_encoding = function.starts_with("hashutil.") || function.starts_with("random.");
    let is_look_up = function.ends_with(".get") || function.ends_with(".filter_by");
    if is_encoding || !is_look_up && result.as_str().is_some_and(|text| !text.contains(' ') && looks_random(text)) {
        inputs.leave_trail(converted(args.iter(), result)?);
    }
    Ok(())
}

/// Notes a value that has a telling name. It may come from a file that the template imported, and not from pillar.
pub fn look_up(state: &State, key: &Value, found: &Value) -> Result<()> {
    match (key.as_str(), found.as_str()) {
        (Some(name), Some(text)) => leave(state, Trail::of_look_up(name, text)),
        _ => Ok(()),
    }
}

/// The secrets that a template's source assigns to variables, as in `{% set password = '...' %}`.
pub fn literals(source: &str) -> Trail {
    let mut secrets = Secrets::default();
    let statements = source.split("{%").skip(1).filter_map(|rest| rest.split("%}").next());
    let assignments = statements.filter_map(|statement| statement.trim_start_matches(['-', ' ']).strip_prefix("set "));
    for assignment in assignments.map(|assignment| assignment.trim_end_matches(['-', ' '])) {
        let is_literal = |value: &str| value.trim_start().starts_with(['"', '\'']) && !value.contains(['~', '+', '|']);
        if assignment.split_once('=').is_some_and(|(_, value)| is_literal(value)) {
            secrets.learn_text(assignment);
        }
    }
    secrets.into()
}

fn converted<'a>(given: impl Iterator<Item = &'a Value>, result: &Value) -> Result<Trail> {
    let mut outputs = match result.downcast_object_ref::<Seq>() {
        Some(pieces) => pieces.items()?.iter().filter_map(text_of).collect(),
        None if result.as_bytes().is_some() => Vec::from_iter(text_of(result)),
        None => return Ok(Trail::default()),
    };
    // A template prints binary data in Python's notation.
    if let (ValueKind::Bytes, Some(bytes)) = (result.kind(), result.as_bytes()) {
        outputs.push(natron_value::Value::Bytes(bytes.to_vec()).repr());
    }
    let mut inputs = Vec::new();
    for value in given {
        if value.is_kwargs() {
            inputs.extend(value.try_iter()?.filter_map(|name| text_of(&value.get_item(&name).ok()?)));
        } else {
            inputs.extend(text_of(value));
        }
    }
    // An argument that is handed back was not made from the others.
    outputs.retain(|output| !inputs.contains(output));
    inputs.retain(|input| !matches!(&outputs[..], [output] if output.contains(input.as_str())));
    Ok(Trail::of_conversion(inputs, outputs))
}

fn text_of(value: &Value) -> Option<String> {
    let text = match value.as_bytes() {
        Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        None => value.is_integer().then(|| value.to_string())?,
    };
    (text.len() >= SHORTEST).then_some(text)
}
