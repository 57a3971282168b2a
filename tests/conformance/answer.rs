//! The part of a step's output that is recorded and compared.

use serde_json::{Map, Value, json};

use crate::case::Step;
use crate::session::Output;

const STATE_FIELDS: [&str; 7] = ["name", "result", "changes", "comment", "__id__", "__sls__", "__run_num__"];
/// Keys that only Salt's own machinery reads.
const PRIVATE_KEYS: [&str; 3] = ["__sls_included_from__", "__prereq__", "__prerequiring__"];

pub fn of(step: &Step, output: &Output) -> Value {
    let failed = output.exit != Some(0);
    if step.compare == Some(false) {
        Value::Null
    } else if step.shell.is_some() {
        json!({"exit": output.exit, "stdout": output.stdout})
    } else if let Some(words) = &step.error {
        let said = output.all();
        json!({"failed": failed, "mentions": words.iter().filter(|word| said.contains(*word)).collect::<Vec<_>>()})
    } else {
        let returns: Map<String, Value> = serde_json::from_str(&output.stdout).unwrap_or_default();
        match returns.values().collect::<Vec<_>>()[..] {
            [value] => json!({"failed": failed, "return": repeatable(value)}),
            _ => json!({"failed": failed, "not JSON": output.all()}),
        }
    }
}

fn is_state_run(value: &Value) -> bool {
    value.as_object().is_some_and(|states| states.values().all(|state| state.get("__run_num__").is_some()))
}

/// The value without times, process ids and private keys.
fn repeatable(value: &Value) -> Value {
    match value {
        Value::Object(states) if is_state_run(value) => {
            let fields = |state: &Value| -> Value {
                STATE_FIELDS.into_iter().filter_map(|field| Some((field, repeatable(state.get(field)?)))).collect()
            };
            states.iter().map(|(tag, state)| (tag, fields(state))).collect()
        }
        Value::Object(map) => {
            let is_noise = |key: &str| {
                PRIVATE_KEYS.contains(&key)
                    || key.starts_with("__pub_")
                    || (key == "pid" && map.contains_key("retcode"))
            };
            map.iter().filter(|(key, _)| !is_noise(key)).map(|(key, value)| (key, repeatable(value))).collect()
        }
        Value::Array(items) => {
            // Salt lists the chunk that a `prereq` names once for its dry run, and again where it really runs.
            let is_dry_run =
                |index: usize| items[index].get("__prereq__").is_some() && items[index + 1..].contains(&items[index]);
            (0..items.len()).filter(|index| !is_dry_run(*index)).map(|index| repeatable(&items[index])).collect()
        }
        scalar => scalar.clone(),
    }
}

/// Reduces each state's comment to whether there is one.
pub fn without_wording(mut answer: Value) -> Value {
    if let Some(Value::Object(states)) = answer.get_mut("return").filter(|value| is_state_run(value)) {
        for state in states.values_mut() {
            state["comment"] = (![Value::Null, json!(""), json!([])].contains(&state["comment"])).into();
        }
    }
    answer
}

/// A line for each place where the two differ.
pub fn differences(expected: &Value, actual: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare(Some(expected), Some(actual), "", &mut found);
    found
}

fn compare(expected: Option<&Value>, actual: Option<&Value>, path: &str, found: &mut Vec<String>) {
    match (expected, actual) {
        (Some(Value::Object(expected)), Some(Value::Object(actual))) => {
            for key in expected.keys().chain(actual.keys().filter(|key| !expected.contains_key(*key))) {
                compare(expected.get(key), actual.get(key), &format!("{path}/{key}"), found);
            }
        }
        (Some(Value::Array(expected)), Some(Value::Array(actual))) if expected.len() == actual.len() => {
            for (index, (expected, actual)) in expected.iter().zip(actual).enumerate() {
                compare(Some(expected), Some(actual), &format!("{path}/{index}"), found);
            }
        }
        _ if expected == actual => {}
        _ => {
            let show = |value: Option<&Value>| {
                value.map_or("nothing".to_owned(), |value| format!("{:.600}", value.to_string()))
            };
            found.push(format!("{path}: expected {}, got {}", show(expected), show(actual)));
        }
    }
}
