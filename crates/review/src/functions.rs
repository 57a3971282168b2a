//! Execution functions that states call by name.

use natron_model::Chunk;
use natron_value::Value;

use crate::{Kind, Problem, Supply};

/// What there is to say of the functions that a state's guards or a `module.run` would call.
pub(crate) fn judge_calls(chunk: &Chunk, supply: &Supply) -> Vec<Problem> {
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
    calls.retain(|(_, function)| !function.starts_with("__slot__"));
    let judge = |(argument, function)| {
        supply.judge_call(
            function,
            format!("the state '{}'", chunk.id),
            chunk.origin_of(argument).cloned(),
            Kind::State,
        )
    };
    calls.into_iter().filter_map(judge).collect()
}
