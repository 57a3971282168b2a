//! `environ.setenv`.

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{CallResult, arguments};
use natron_value::{Map, Value, map};

use super::variable::{SetVariable, Variable};

arguments! {
    /// Sets environment variables for the rest of the run.
    #[nature(strict_arguments)]
    pub struct Setenv for "environ.setenv" {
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

pub fn setenv(state: Observer<'_>, args: Setenv) -> Planned<'_> {
    if args.update_minion && state.minion.opts().get_str("__cli") == Some("salt-minion") {
        return fail("environ.setenv: Natron does not support the argument 'update_minion'");
    }
    let given = match args.value {
        Value::Map(variables) => variables,
        value @ (Value::Str(_) | Value::Bool(false)) => map! { args.name => value },
        _ => return fail("Environ value must be string, dict or False"),
    };
    let unusable = given.iter().find(|(name, value)| !is_usable(name, value));
    let obstacle = unusable.map(|(name, _)| format!("Failed to set environ variables: '{name}' needs text or False"));

    let emptied = if args.false_unsets { Value::Null } else { "".into() };
    let others = state.view.environment().into_keys().filter(|name| args.clear_all && !given.contains_key(name));
    let mut wanted: Map = others.map(|name| (name, &emptied)).collect();
    for (name, value) in &given {
        wanted.insert(name, if *value == Value::Bool(false) { &emptied } else { value });
    }
    let proposal = state.propose(|state| propose(state, &given, &wanted, &obstacle));
    Ok(proposal.about_all(given.keys().map(|name| Variable(name.to_string()).id())))
}

/// `wanted` has `None` for a variable that is to be removed.
fn propose<'a>(state: Observer<'a>, given: &Map, wanted: &Map, obstacle: &Option<String>) -> CallResult<Proposal<'a>> {
    let mut differences = Map::new();
    for (name, value) in wanted {
        let current = state.current(&Variable(name.to_string()))?;
        // As in Salt, asking for empty text is content with a missing variable.
        let is_content = current.is_none() && given.get(name).and_then(Value::as_str) == Some("");
        if Value::from(current) != *value && !is_content {
            differences.insert(name, value);
        }
    }
    if differences.is_empty() {
        let proposal = Proposal::nothing("Environ values were already set with the correct values");
        return Ok(proposal.preview_comment("Environ values are already set with the correct values"));
    }
    let set = |(name, value): (&Value, &Value)| SetVariable {
        variable: Variable(name.to_string()),
        value: value.as_str().map(str::to_owned),
    };
    let preview = Outcome::changed("Environ values will be changed", differences.clone());
    let done = Outcome::changed("Environ values were set", wanted.clone());
    Ok(Proposal::new(preview, done).then_all(differences.iter().map(set)).blocked_by(obstacle.clone()))
}

fn is_usable(name: &Value, value: &Value) -> bool {
    name.as_str().is_some_and(|name| !name.is_empty() && !name.contains(['=', '\0']))
        && value.as_str().map_or(*value == Value::Bool(false), |text| !text.contains('\0'))
}
