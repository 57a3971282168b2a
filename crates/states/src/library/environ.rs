//! The environment of the commands that a run starts.

use natron_model::arguments;
use natron_value::{Map, Value, map};

use crate::{Library, Observer, Outcome, Plan, Planned, fail};

pub fn register(library: &mut Library) {
    library.add(setenv);
}

arguments! {
    /// Sets environment variables for the rest of the run.
    struct Setenv for "environ.setenv" {
        /// The variable, unless `value` is a mapping.
        name: String,
        /// Text, `False` to empty the variable, or a mapping of variables to either.
        value: Value,
        /// Whether `False` removes a variable rather than empties it.
        false_unsets: bool = false,
        /// Whether to treat every other variable as `False`.
        clear_all: bool = false,
        /// Only for `natron-call`, where it has no effect: a minion's later jobs never inherit variables.
        update_minion: bool = false,
        /// Has no effect: it is for Windows.
        _permanent: Option<Value>,
    }
}

fn setenv(state: Observer<'_>, args: Setenv) -> Planned<'_> {
    if args.update_minion && state.minion.opts().get_str("__cli") == Some("salt-minion") {
        return fail("environ.setenv: Natron does not support the argument 'update_minion'");
    }
    let given = match args.value {
        Value::Map(variables) => variables,
        value @ (Value::Str(_) | Value::Bool(false)) => map! { args.name => value },
        _ => return fail("Environ value must be string, dict or False"),
    };
    let current = state.view.environment();
    let cleared = current.keys().filter(|name| args.clear_all && !given.contains_key(*name));
    let emptied = if args.false_unsets { Value::Null } else { "".into() };
    let mut wanted: Map = cleared.map(|name| (name, &emptied)).collect();
    let mut differences = wanted.clone();
    for (name, value) in &given {
        let now = current.get(&name.to_string()).map(String::as_str);
        let (value, differs) = match value {
            Value::Bool(false) => (&emptied, now != emptied.as_str()),
            _ => (value, value.as_str() != Some(now.unwrap_or_default())),
        };
        wanted.insert(name, value);
        if differs {
            differences.insert(name, value);
        }
    }
    if differences.is_empty() {
        let plan = Plan::nothing("Environ values were already set with the correct values");
        return Ok(plan.preview_comment("Environ values are already set with the correct values"));
    }
    let unusable = given.iter().find(|(name, value)| !is_usable(name, value));
    let obstacle = unusable.map(|(name, _)| format!("Failed to set environ variables: '{name}' needs text or False"));
    let plan = Plan::new(Outcome::changed("Environ values will be changed", differences), |host| {
        wanted.iter().for_each(|(name, value)| host.set_env(&name.to_string(), value.as_str()));
        Ok(Outcome::changed("Environ values were set", wanted))
    });
    Ok(plan.doomed_by(obstacle))
}

fn is_usable(name: &Value, value: &Value) -> bool {
    name.as_str().is_some_and(|name| !name.is_empty() && !name.contains(['=', '\0']))
        && value.as_str().map_or(*value == Value::Bool(false), |text| !text.contains('\0'))
}
