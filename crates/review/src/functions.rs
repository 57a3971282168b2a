//! Execution functions that states and templates call by name.

use natron_model::{Chunk, Diagnostic};
use natron_python::{Folder, Library};
use natron_value::Value;

/// The functions that a state's guards or a `module.run` would call, and that there are not.
pub(crate) fn unknown_calls(chunk: &Chunk, python: &Library) -> Vec<Diagnostic> {
    let mut calls: Vec<(&str, &str)> = Vec::new();
    if chunk.module == "module" {
        let keys = chunk.args.keys().filter_map(Value::as_str).filter(|key| key.contains('.'));
        calls.extend(keys.map(|key| (key, key.split(':').next().unwrap_or(key))));
        if calls.is_empty() {
            calls.extend(chunk.name.as_str().map(|function| ("name", function)));
        }
    }
    for guard in ["onlyif", "unless"] {
        let conditions = chunk.args.get(guard).into_iter().flat_map(Value::one_or_many);
        calls.extend(conditions.filter_map(|condition| Some((guard, condition.get("fun")?.as_str()?))));
    }
    calls.retain(|(_, function)| natron_catalogue::signature(function).is_none() && !function.starts_with("__slot__"));
    calls.retain(|(_, function)| !python.may_define(Folder::Modules, function));
    let describe = |(argument, function)| {
        Diagnostic::new(natron_catalogue::not_available(function).to_string()).at(chunk.origin_of(argument).cloned())
    };
    calls.into_iter().map(describe).collect()
}
