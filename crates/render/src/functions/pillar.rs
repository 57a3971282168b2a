//! Reading pillar.

use std::collections::HashSet;

use natron_model::{Call, CallError, CallResult, FromArgument, Given, Registry, Rest, Scope, Secrecy, arguments};
use natron_value::{Lists, Map, Value};

use super::Context;
use super::grains::{choose, merged_over};
use super::merging::merged;

/// Declares the functions that take the arguments of `pillar.items`, each with what it makes of the result.
macro_rules! listings {
    ($($(#[doc = $doc:literal])* $name:ident for $($function:literal)|+ => $finish:expr;)*) => {
        arguments! {$(
            $(#[doc = $doc])*
            #[unsupported(pillar_enc)]
            #[nature(read_only, reads_pillar, chooses_pillar, returns_secret(Secrecy::Possible))]
            struct $name for $($function)|+ {
                /// Only these keys or paths.
                keys: Rest<String>,
                /// Data to merge over the pillar.
                pillar: Option<Map>,
                /// The pillar environment to read.
                pillarenv: Option<String>,
                /// Stands for `pillarenv` where `pillarenv_from_saltenv` is set.
                saltenv: Option<String>,
                /// Has no effect: values are never masked.
                _unmask: Option<bool>,
            }
        )*}

        fn register_listings(registry: &mut Registry<Context>) {$(
            registry.add(|inputs, $name { keys, pillar, pillarenv, saltenv, .. }| {
                let all = merged(pillar_of(inputs, pillarenv, saltenv)?, &pillar.unwrap_or_default(), false);
                Ok($finish(if keys.0.is_empty() { all } else { select(&all, &keys.0, ":", &"".into()) }))
            });
        )*}
    };
}

listings! {
    /// Returns the whole pillar.
    Items for "pillar.items" | "pillar.data" => Value::Map;
    /// Lists the pillar's top-level keys.
    Names for "pillar.ls" => |pillar: Map| pillar.keys().collect::<Value>();
    /// Returns the pillar with each value replaced by the name of its type.
    Obfuscate for "pillar.obfuscate" => |pillar: Map| obfuscated(&pillar.into());
}

arguments! {
    /// Returns one value of the pillar.
    #[nature(read_only, reads_pillar, chooses_pillar, returns_secret(Secrecy::Possible), has_lookup_default)]
    struct Get for "pillar.get" | "pillar.fetch" {
        /// A key, or a path such as `app:servers:0`.
        key: String,
        /// What to return if there is no such key: empty text, or an error under `pillar_raise_on_missing`.
        default: Fallback,
        /// Whether to merge the value over `default`, where both are mappings or both are lists.
        merge: bool = false,
        /// Whether that merge joins the lists inside mappings. It defaults to `pillar_merge_lists`.
        merge_nested_lists: Option<bool>,
        /// What separates the steps of the path.
        delimiter: String = ":",
        /// The pillar environment to read.
        pillarenv: Option<String>,
        /// Stands for `pillarenv` where `pillarenv_from_saltenv` is set.
        saltenv: Option<String>,
        /// Has no effect: values are never masked.
        _unmask: Option<bool>,
    }

    /// Returns the named values of the pillar as a mapping.
    #[nature(read_only, reads_pillar, chooses_pillar, returns_secret(Secrecy::Possible))]
    struct Item for "pillar.item" {
        /// Keys or paths.
        keys: Rest<String>,
        /// What stands for a key that does not exist. It defaults to empty text.
        default: Option<Value>,
        /// What separates the steps of a path.
        delimiter: String = ":",
        /// The pillar environment to read.
        pillarenv: Option<String>,
        /// Stands for `pillarenv` where `pillarenv_from_saltenv` is set.
        saltenv: Option<String>,
        /// Has no effect: values are never masked.
        _unmask: Option<bool>,
    }

    /// Returns the pillar, or one of its top-level values.
    #[nature(read_only, reads_pillar, chooses_pillar, returns_secret(Secrecy::Possible))]
    struct Raw for "pillar.raw" {
        /// A top-level key. One that does not exist gives an empty mapping.
        key: Option<String>,
        /// Has no effect: values are never masked.
        _unmask: Option<bool>,
    }

    /// Lists the keys of a mapping in the pillar.
    #[nature(read_only, reads_pillar, chooses_pillar, returns_secret(Secrecy::Possible))]
    struct Keys for "pillar.keys" {
        /// The mapping's key or path.
        key: String,
        /// What separates the steps of the path.
        delimiter: String = ":",
        /// Has no effect: values are never masked.
        _unmask: Option<bool>,
    }

    /// Picks the entry of a table whose key matches a pillar value.
    #[nature(read_only, reads_pillar, chooses_pillar, returns_secret(Secrecy::Possible), carries_undefined)]
    struct FilterBy for "pillar.filter_by" {
        /// The table. Its keys may be globs, and the first match wins.
        lookup_dict: Map,
        /// The value's key or path. If the value is a list, its items are tried in order.
        pillar: String,
        /// A mapping to merge over the entry.
        merge: Value = (),
        /// The key of the entry to use when none matches.
        default: Value = "default",
        /// The key of an entry to merge under the chosen one.
        base: Value = (),
    }
}

/// A default that tells `None` from no default at all.
struct Fallback(Option<Value>);

impl FromArgument for Fallback {
    const EXPECTS: &'static str = Value::EXPECTS;
    const OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Fallback, String> {
        Ok(Fallback(Some(value)))
    }

    fn from_given(given: Given) -> Result<Fallback, String> {
        Ok(Fallback(if let Given::Value(value) = given { Some(value) } else { None }))
    }
}

pub fn register(registry: &mut Registry<Context>) {
    register_listings(registry);
    registry
        .add(get)
        .add(keys)
        .add(|inputs, item: Item| {
            let pillar = pillar_of(inputs, item.pillarenv, item.saltenv)?;
            Ok(select(&pillar, &item.keys.0, &item.delimiter, &item.default.unwrap_or("".into())))
        })
        .add(|inputs, raw: Raw| match raw.key.filter(|key| !key.is_empty()) {
            Some(key) => Ok(inputs.get(Scope::Pillar, &key).unwrap_or(Map::new().into())),
            None => Ok(inputs.all(Scope::Pillar).into()),
        })
        .add(|inputs, by: FilterBy| {
            let subject = inputs.lookup(Scope::Pillar, &by.pillar, ":");
            merged_over(choose(&by.lookup_dict, subject, &by.default, &by.base)?, by.merge, Lists::Replace)
        });
}

fn get(inputs: &Context, get: Get) -> CallResult<Value> {
    let found = match other_pillar(inputs, get.pillarenv, get.saltenv)? {
        Some(pillar) => pillar.lookup(&get.key, &get.delimiter).cloned(),
        None => inputs.lookup(Scope::Pillar, &get.key, &get.delimiter),
    };
    Ok(match (get.default.0, found) {
        (Some(Value::Map(default)), Some(Value::Map(found))) if get.merge => {
            let merge_lists = get.merge_nested_lists.unwrap_or_else(|| is_set(inputs, "pillar_merge_lists"));
            merged(default, &found, merge_lists).into()
        }
        (Some(Value::List(default)), Some(Value::List(found))) if get.merge => {
            let present: HashSet<&Value> = default.iter().collect();
            default.iter().chain(found.iter().filter(|item| !present.contains(item))).collect()
        }
        (_, Some(value)) | (Some(value), None) => value,
        (None, None) if is_set(inputs, "pillar_raise_on_missing") => return Err(missing(&get.key)),
        (None, None) => "".into(),
    })
}

fn keys(inputs: &Context, Keys { key, delimiter, .. }: Keys) -> CallResult<Value> {
    match inputs.lookup(Scope::Pillar, &key, &delimiter).ok_or_else(|| missing(&key))? {
        Value::Map(map) => Ok(map.keys().collect()),
        other => Err(CallError::failed(format!("Pillar value in key {key} is not a dict, but {}", other.kind()))),
    }
}

fn missing(key: &str) -> CallError {
    CallError::failed(format!("Pillar key not found: {key}"))
}

pub fn is_set(inputs: &Context, option: &str) -> bool {
    inputs.get(Scope::Opts, option).is_some_and(|value| value.is_truthy())
}

fn pillar_of(inputs: &Context, pillarenv: Option<String>, saltenv: Option<String>) -> CallResult<Map> {
    Ok(other_pillar(inputs, pillarenv, saltenv)?.unwrap_or_else(|| inputs.all(Scope::Pillar)))
}

/// The pillar of the environment that was asked for, unless it is the one that `inputs` holds.
fn other_pillar(inputs: &Context, pillarenv: Option<String>, saltenv: Option<String>) -> CallResult<Option<Map>> {
    let wanted = pillarenv.or_else(|| saltenv.filter(|_| is_set(inputs, "pillarenv_from_saltenv"))).map(Value::Str);
    if wanted.is_none() || wanted == inputs.get(Scope::Opts, "pillarenv") {
        return Ok(None);
    }
    let pillar = inputs.call_host(Call::new("pillar.items").kwarg("pillarenv", wanted))?;
    Map::from_value(pillar).map(Some).map_err(|reason| CallError::failed(format!("the pillar {reason}")))
}

fn select(pillar: &Map, keys: &[String], delimiter: &str, default: &Value) -> Map {
    keys.iter().map(|key| (key, pillar.lookup(key, delimiter).unwrap_or(default))).collect()
}

fn obfuscated(value: &Value) -> Value {
    match value {
        Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (key, obfuscated(value))).collect()),
        Value::List(items) => items.iter().map(obfuscated).collect(),
        Value::Null => "<NoneType>".into(),
        Value::Bool(_) => "<bool>".into(),
        Value::Int(_) => "<int>".into(),
        Value::Float(_) => "<float>".into(),
        Value::Str(_) => "<str>".into(),
        Value::Bytes(_) => "<bytes>".into(),
    }
}
