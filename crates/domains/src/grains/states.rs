//! Custom grains, which the minion keeps in its `grains` file.

use natron_engine::{Library, Observer, Outcome, Plan, Planned, fail};
use natron_model::{Call, CallResult, arguments};
use natron_value::{Map, Value, map};

use super::functions::check_size;

pub fn register(library: &mut Library) {
    library.add(exists).add(present).add(absent).add(append).add(list_present).add(list_absent);
}

arguments! {
    /// Fails unless a grain exists.
    #[nature(strict_arguments)]
    struct Exists for "grains.exists" {
        /// The grain.
        name: String,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
    }

    /// Sets a grain.
    #[nature(strict_arguments)]
    struct Present for "grains.present" {
        /// The grain.
        name: String,
        /// Its value.
        value: Value,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
        /// Whether to replace a list or a mapping.
        force: bool = false,
    }

    /// Sets a grain to `None`, or removes it.
    #[nature(strict_arguments)]
    struct Absent for "grains.absent" {
        /// The grain.
        name: String,
        /// Whether to remove the key as well as the value.
        destructive: bool = false,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
        /// Whether to remove a list or a mapping.
        force: bool = false,
    }

    /// Adds a value to a list that a grain already holds.
    #[nature(strict_arguments)]
    struct Append for "grains.append" {
        /// The grain.
        name: String,
        /// The value.
        value: Value,
        /// Whether to turn a grain that holds something else into a list.
        convert: bool = false,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
    }

    /// Makes sure that a grain is a list with certain values.
    #[nature(strict_arguments)]
    struct ListPresent for "grains.list_present" {
        /// The grain.
        name: String,
        /// One value or a list of them.
        value: Value,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
    }

    /// Takes values out of a grain that is a list.
    #[nature(strict_arguments)]
    struct ListAbsent for "grains.list_absent" {
        /// The grain.
        name: String,
        /// One value or a list of them.
        value: Value,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
    }
}

/// A grain's name with `:` between its levels, and its value.
fn look_up(state: Observer<'_>, name: &str, delimiter: &str) -> (String, Option<Value>) {
    let name = if delimiter.is_empty() { name.to_owned() } else { name.replace(delimiter, ":") };
    let current = state.minion.grains().lookup(&name, ":").cloned();
    (name, current)
}

fn failure<'a>(comment: String) -> Plan<'a> {
    Plan::report(Outcome::failed(comment))
}

fn not_a_list<'a>(name: &str) -> Planned<'a> {
    Ok(failure(format!("Grain {name} is not a valid list")).named(name))
}

/// Calls `grains.set`, which answers in the shape of a state.
fn set(state: Observer<'_>, call: Call) -> CallResult<Outcome> {
    let answer = state.call(call)?;
    let comment = answer.get("comment").unwrap_or(&answer).to_string();
    if !answer.get("result").is_some_and(Value::is_truthy) {
        return fail(comment);
    }
    Ok(Outcome::changed(comment, answer.get("changes").and_then(Value::as_map).cloned().unwrap_or_default()))
}

/// Why `grains.set` will refuse to replace a value.
fn needs_force(name: &str, current: Option<&Value>, force: bool) -> Option<String> {
    (!force && current?.is_collection()).then(|| format!("the grain {name} is a list or a mapping, and needs 'force'"))
}

/// Has a dry run tell that the grain will be refused if `value` replaces it or is added to it.
fn expecting_size_limit<'a>(plan: Plan<'a>, state: Observer<'_>, name: &str, value: &Value) -> Plan<'a> {
    let mut grains = state.minion.grains();
    grains.insert(name, value);
    check_size(&grains, &state.minion.opts()).err().into_iter().fold(plan, Plan::expect_failure)
}

fn exists(state: Observer<'_>, args: Exists) -> Planned<'_> {
    let (name, current) = look_up(state, &args.name, &args.delimiter);
    Ok(if current.is_some() { Plan::nothing("Grain exists") } else { failure("Grain does not exist".into()) }
        .named(name))
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let (name, current) = look_up(state, &args.name, &args.delimiter);
    let value = args.value;
    let (comment, changes) = match &current {
        Some(current) if *current == value => return Ok(Plan::nothing("Grain is already set").named(name)),
        Some(_) => (format!("Grain {name} is set to be changed"), map! { "changed" => map! { &name => &value } }),
        None => (format!("Grain {name} is set to be added"), map! { "new" => &name }),
    };
    let call = Call::new("grains.set").arg(&name).arg(&value).kwarg("force", args.force);
    let done = format!("Set grain {name} to {value}");
    let plan = Plan::change(comment, changes, move |_| {
        let outcome = set(state, call)?;
        Ok(if outcome.changes.is_empty() { outcome } else { Outcome::changed(done, outcome.changes) })
    });
    let plan = expecting_size_limit(plan, state, &name, &value);
    Ok(needs_force(&name, current.as_ref(), args.force).into_iter().fold(plan, Plan::expect_failure).named(name))
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let (name, current) = look_up(state, &args.name, &args.delimiter);
    let (preview, done, changes) = match &current {
        None => return Ok(Plan::nothing(format!("Grain {name} does not exist")).named(name)),
        Some(_) if args.destructive => {
            let changes = map! { "deleted" => &name };
            (format!("Grain {name} is set to be deleted"), format!("Grain {name} was deleted"), changes)
        }
        Some(Value::Null) => {
            let plan = Plan::change("", Map::new(), |_| Ok(Outcome::unchanged("Grain is already set")));
            return Ok(plan.warn_in_preview("A real run will change nothing: the grain is None already").named(name));
        }
        Some(_) => (
            format!("Value for grain {name} is set to be deleted (None)"),
            format!("Value for grain {name} was set to None"),
            map! { "grain" => &name, "value" => () },
        ),
    };
    let call = Call::new("grains.set").arg(&name).arg(());
    let call = call.kwarg("destructive", args.destructive).kwarg("force", args.force);
    let plan =
        Plan::change(preview, changes.clone(), move |_| set(state, call).map(|_| Outcome::changed(done, changes)));
    Ok(needs_force(&name, current.as_ref(), args.force).into_iter().fold(plan, Plan::expect_failure).named(name))
}

fn append(state: Observer<'_>, args: Append) -> Planned<'_> {
    let (name, current) = look_up(state, &args.name, &args.delimiter);
    let value = args.value;
    let (preview, call) = match current.filter(|current| current.is_truthy() || !name.contains(':')) {
        None => return Ok(failure(format!("Grain {name} does not exist")).named(name)),
        Some(Value::List(items)) if items.contains(&value) => {
            return Ok(Plan::nothing(format!("Value {value} is already in the list for grain {name}")).named(name));
        }
        Some(Value::List(_)) => (
            format!("Value {value} in grain {name} is set to be added"),
            Call::new("grains.append").arg(&name).arg(&value),
        ),
        Some(single) if args.convert => {
            let list: Value = Some(&single).filter(|single| !single.is_null()).into_iter().chain([&value]).collect();
            (
                format!("Grain {name} is set to be converted to list and value {value} will be added"),
                Call::new("grains.set").arg(&name).arg(list).kwarg("force", true),
            )
        }
        Some(_) => return not_a_list(&name),
    };
    let outcome = Outcome::changed(format!("Value {value} was added to grain {name}"), map! { "added" => &value });
    let plan = Plan::change(preview, outcome.changes.clone(), move |_| state.call(call).map(|_| outcome));
    Ok(expecting_size_limit(plan, state, &name, &value).named(name))
}

fn list_present(state: Observer<'_>, args: ListPresent) -> Planned<'_> {
    let (name, current) = look_up(state, &args.name, &args.delimiter);
    let current = current.unwrap_or_else(|| "".into());
    let Some(items) = current.as_list().or((!current.is_truthy()).then_some(&[])) else { return not_a_list(&name) };
    let (held, missing): (Vec<_>, Vec<_>) = args.value.one_or_many().iter().partition(|value| items.contains(value));
    if missing.is_empty() {
        return Ok(Plan::nothing(format!("Value {} is already in grain {name} (or pending)", args.value)).named(name));
    }
    let value = if args.value.as_list().is_some() { missing.into() } else { args.value.clone() };
    let mut done = format!("Append value {value} to grain {name}");
    if !held.is_empty() {
        let held = Value::from(held);
        done = format!("Removed value {held} from update due to value found in \"{name}\" (or pending).\n{done}");
    }
    let preview = match items {
        [] => format!("Grain {name} is set to be added"),
        _ => format!("Value {value} is set to be appended to grain {name}"),
    };
    let grain = name.clone();
    let plan = Plan::change(preview, map! { "new" => &current }, move |_| {
        let new = state.call(Call::new("grains.append").arg(&grain).arg(&value))?;
        let now = look_up(state, &grain, ":").1.unwrap_or_default();
        if !value.one_or_many().iter().all(|value| now.one_or_many().contains(value)) {
            return fail(format!("Failed append value {value} to grain {grain}"));
        }
        Ok(Outcome::changed(done, map! { "new" => new }))
    });
    Ok(expecting_size_limit(plan, state, &name, &args.value).named(name))
}

fn list_absent(state: Observer<'_>, args: ListAbsent) -> Planned<'_> {
    let (name, current) = look_up(state, &args.name, &args.delimiter);
    let items = match current.filter(Value::is_truthy) {
        None => return Ok(Plan::nothing(format!("Grain {name} does not exist")).named(name)),
        Some(Value::List(items)) => items,
        Some(_) => return not_a_list(&name),
    };
    let values = args.value.one_or_many();
    let describe = |if_held: &str| {
        let line = |value| match items.contains(value) {
            true => format!("Value {value} {if_held}"),
            false => format!("Value {value} is absent from grain {name}"),
        };
        values.iter().map(line).collect::<Vec<_>>().join("\n")
    };
    let preview = describe(&format!("in grain {name} is set to be deleted"));
    let done = describe(&format!("was deleted from grain {name}"));
    let held: Vec<_> = values.iter().filter(|value| items.contains(value)).collect();
    if held.is_empty() {
        return Ok(Plan::nothing(done).named(name));
    }
    let calls: Vec<_> = held.iter().map(|value| Call::new("grains.remove").arg(&name).arg(*value)).collect();
    let changes = map! { "deleted" => held };
    let plan = Plan::change(preview, changes.clone(), move |_| {
        calls.into_iter().try_for_each(|call| state.call(call).map(drop))?;
        Ok(Outcome::changed(done, changes))
    });
    Ok(plan.named(name))
}
