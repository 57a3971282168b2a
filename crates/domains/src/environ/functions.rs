//! `environ.*`: the environment that a job's commands get. A change lasts until the job ends.

use natron_engine::Context;
use natron_model::{CallError, CallResult, OneOrMany, Registry, Unsupported, arguments};
use natron_value::{Map, Value};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get).add(has_value).add(item).add(items).add(setval).add(setenv);
}

arguments! {
    /// Returns an environment variable.
    #[nature(read_only, returns_named_value)]
    struct Get for "environ.get" {
        /// Its name.
        key: String,
        /// What to return if it is not set.
        default: Value = "",
    }

    /// Tells whether an environment variable is set.
    #[nature(read_only)]
    struct HasValue for "environ.has_value" {
        /// Its name.
        key: String,
        /// The value that it must have.
        value: Option<String>,
    }

    /// Returns some environment variables by name.
    #[nature(read_only)]
    struct Item for "environ.item" {
        /// Their names.
        keys: OneOrMany<String>,
        /// The value of those that are not set.
        default: Value = "",
    }

    /// Returns the whole environment.
    #[nature(read_only)]
    struct Items for "environ.items" {}

    /// Sets an environment variable for the rest of the job, and returns its value.
    struct Setval for "environ.setval" {
        /// Its name.
        key: String,
        /// Text, or `False` for none.
        val: Value,
        /// Whether `False` removes the variable. Otherwise it becomes empty.
        false_unsets: bool = false,
        /// Has no effect outside Windows.
        _permanent: Option<Value>,
    }

    /// Sets environment variables for the rest of the job, and returns their values.
    struct Setenv for "environ.setenv" {
        /// The variables, each with text or `False`.
        environ: Map,
        /// Whether `False` removes a variable. Otherwise it becomes empty.
        false_unsets: bool = false,
        /// Whether every other variable is set to `False`.
        clear_all: bool = false,
        _update_minion: Unsupported,
        /// Has no effect outside Windows.
        _permanent: Option<Value>,
    }
}

fn get(context: &Context, args: Get) -> CallResult<Value> {
    Ok(context.host.env(&args.key).map_or(args.default, Value::from))
}

fn has_value(context: &Context, args: HasValue) -> CallResult<bool> {
    Ok(context.host.env(&args.key).is_some_and(|set| args.value.is_none_or(|wanted| wanted == set)))
}

fn item(context: &Context, args: Item) -> CallResult<Map> {
    let value = |key| context.host.env(key).map_or_else(|| args.default.clone(), Value::from);
    Ok(args.keys.0.iter().map(|key| (key, value(key))).collect())
}

fn items(context: &Context, _: Items) -> CallResult<Map> {
    Ok(context.host.environment().into_iter().collect())
}

fn setval(context: &Context, args: Setval) -> CallResult<Option<String>> {
    let value = setting(&args.key, &args.val, args.false_unsets)?;
    context.host.set_env(&args.key, value.as_deref());
    Ok(value)
}

fn setenv(context: &Context, args: Setenv) -> CallResult<Map> {
    let cleared = context.host.environment().into_keys().filter(|_| args.clear_all);
    let mut wanted: Map = cleared.map(|name| (name, false)).collect();
    wanted.update(&args.environ);
    let checked =
        |(name, value): (&Value, _)| Ok((name.to_string(), setting(&name.to_string(), value, args.false_unsets)?));
    let settings = wanted.iter().map(checked).collect::<CallResult<Vec<_>>>()?;
    settings.iter().for_each(|(name, value)| context.host.set_env(name, value.as_deref()));
    Ok(settings.into_iter().collect())
}

/// A variable's new value, or `None` to remove it.
fn setting(name: &str, value: &Value, false_unsets: bool) -> CallResult<Option<String>> {
    let refuse = |reason| Err(CallError::arguments(format!("The environment variable '{name}' {reason}")));
    match value {
        _ if name.is_empty() || name.contains(['=', '\0']) => refuse("has a name that is not valid"),
        Value::Bool(false) => Ok((!false_unsets).then(String::new)),
        Value::Str(_) | Value::Int(_) | Value::Float(_) if !value.to_string().contains('\0') => {
            Ok(Some(value.to_string()))
        }
        _ => refuse("must be text or False"),
    }
}
