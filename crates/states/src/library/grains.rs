//! Custom grains.

use natron_model::{Call, arguments};
use natron_value::{Value, map};

use crate::{Library, Observer, Outcome, Plan, Planned, fail};

pub fn register(library: &mut Library) {
    library.add(present);
}

arguments! {
    /// Sets a grain, and keeps it in the `grains` file.
    struct Present for "grains.present" {
        /// The grain, with `delimiter` between the levels of a nested one.
        name: String,
        /// Its value.
        value: Value,
        /// What separates the levels of `name`.
        delimiter: String = ":",
        /// Whether to replace a list or a mapping.
        force: bool = false,
    }
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let Present { name, value, delimiter, force } = args;
    let name = name.replace(&delimiter, ":");
    let (comment, changes) = match state.minion.grains().lookup(&name, ":") {
        Some(current) if *current == value => return Ok(Plan::nothing("Grain is already set")),
        Some(_) => (format!("Grain {name} is set to be changed"), map! { "changed" => map! { &name => &value } }),
        None => (format!("Grain {name} is set to be added"), map! { "new" => &name }),
    };
    Ok(Plan::change(comment, changes, move |_host| {
        let answer = state.call(Call::new("grains.set").arg(&name).arg(&value).kwarg("force", force))?;
        if !answer.get("result").is_some_and(Value::is_truthy) {
            return fail(answer.get("comment").unwrap_or(&answer).to_string());
        }
        let changes = answer.get("changes").and_then(Value::as_map).cloned().unwrap_or_default();
        Ok(Outcome::changed(format!("Set grain {name} to {value}"), changes))
    }))
}
