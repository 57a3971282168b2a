//! The `grains.*` functions that change custom grains.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry, Returned, arguments};
use natron_value::{Map, Value, map};

use super::edit::{GrainAssignment, list_with, list_without};
use super::file::{amend_grains, replace_grains};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(setval).add(setvals).add(set).add(append).add(remove).add(delval).add(delkey);
}

arguments! {
    /// Sets a top-level grain and returns it.
    #[nature(changes_grains, serves_states)]
    struct Setval for "grains.setval" {
        /// The grain.
        key: String,
        /// Its value.
        val: Value,
        /// Whether the value `None` removes the grain.
        destructive: bool = false,
        /// Has no effect: every job gets fresh pillar.
        _refresh_pillar: bool = true,
    }

    /// Sets several top-level grains and returns them.
    #[nature(changes_grains, serves_states)]
    struct Setvals for "grains.setvals" {
        /// The grains with their values.
        grains: Map,
        /// Whether the value `None` removes a grain.
        destructive: bool = false,
        /// Has no effect: every job gets fresh pillar.
        _refresh_pillar: bool = true,
    }

    /// Sets a grain at any depth, and returns `result`, `comment` and `changes`.
    #[nature(changes_grains, serves_states)]
    struct Set for "grains.set" {
        /// The grain, such as `app:port`.
        key: String,
        /// Its value.
        val: Value = "",
        /// Whether a list or a mapping may replace a value, or be replaced.
        force: bool = false,
        /// Whether the value `None` removes the grain.
        destructive: bool = false,
        /// What separates the levels of `key`.
        delimiter: String = ":",
    }

    /// Adds to a grain that is a list, or makes one.
    #[nature(changes_grains, serves_states)]
    struct Append for "grains.append" {
        /// The grain.
        key: String,
        /// An item, or a list of items.
        val: Value,
        /// Whether to turn a single value into a list.
        convert: bool = false,
        /// What separates the levels of `key`.
        delimiter: String = ":",
    }

    /// Takes an item out of a grain that is a list.
    #[nature(changes_grains, serves_states)]
    struct Remove for "grains.remove" {
        /// The grain.
        key: String,
        /// The item.
        val: Value,
        /// What separates the levels of `key`.
        delimiter: String = ":",
    }

    /// Sets a grain to `None`.
    #[nature(changes_grains)]
    struct Delval for "grains.delval" {
        /// The grain.
        key: String,
        /// Whether to remove it instead.
        destructive: bool = false,
        /// Whether it may be a list or a mapping.
        force: bool = false,
    }

    /// Removes a grain.
    #[nature(changes_grains)]
    struct Delkey for "grains.delkey" {
        /// The grain.
        key: String,
        /// Whether it may be a list or a mapping.
        force: bool = false,
    }
}

fn setval(context: &Context, args: Setval) -> CallResult<Map> {
    replace_grains(context, map! { args.key => args.val }, args.destructive)
}

fn setvals(context: &Context, args: Setvals) -> CallResult<Map> {
    replace_grains(context, args.grains, args.destructive)
}

fn set(context: &Context, args: Set) -> CallResult {
    let Set { key, val, force, destructive, delimiter } = &args;
    let assignment = GrainAssignment { key, delimiter, value: val, force: *force, destructive: *destructive };
    let save = if key.contains(delimiter) { amend_grains } else { replace_grains };
    let (result, comment, changes) = match assignment.changes(&context.minion.grains()) {
        Ok(None) => (true, "Grain is already set".to_owned(), Map::new()),
        Ok(Some(changes)) => (true, String::new(), save(context, changes, *destructive)?),
        Err(refusal) => (false, refusal, Map::new()),
    };
    let value = map! { "comment" => comment, "changes" => changes, "result" => result }.into();
    Ok(Returned { value, retcode: i32::from(!result) })
}

fn delval(context: &Context, Delval { key, destructive, force }: Delval) -> CallResult {
    set(context, Set { key, val: Value::Null, force, destructive, delimiter: ":".to_owned() })
}

fn delkey(context: &Context, Delkey { key, force }: Delkey) -> CallResult {
    delval(context, Delval { key, destructive: true, force })
}

fn append(context: &Context, Append { key, val, convert, delimiter }: Append) -> CallResult<Value> {
    let grains = context.minion.grains();
    match list_with(&key, grains.lookup(&key, &delimiter), &val, convert) {
        Ok(list) => save_list(context, &key, &delimiter, &list),
        Err(message) => Ok(message.into()),
    }
}

fn remove(context: &Context, Remove { key, val, delimiter }: Remove) -> CallResult<Value> {
    let grains = context.minion.grains();
    match list_without(&key, grains.lookup(&key, &delimiter), &val) {
        Ok(list) => save_list(context, &key, &delimiter, &list),
        Err(message) => Ok(message.into()),
    }
}

fn save_list(context: &Context, key: &str, delimiter: &str, list: &Value) -> CallResult<Value> {
    let assignment = GrainAssignment { key, delimiter, value: list, force: false, destructive: false };
    let changes = assignment.top_level_grain(&context.minion.grains()).map_err(CallError::failed)?;
    Ok(amend_grains(context, changes, false)?.into())
}
