//! Calling execution functions from a state.

use natron_engine::{Library, Observer, Outcome, Plan, Planned, call_on, fail};
use natron_model::{
    Call, CallError, CallResult, Keywords, ParameterKind, Signature, Unsupported, Verdict, arguments, did_you_mean,
};
use natron_value::{Map, Value, map};

pub fn register(library: &mut Library) {
    library.add_open(run).add_open(wait).on_watch("module", react).watch_by_default_as("module", "run");
}

arguments! {
    /// Calls execution functions. It fails if one returns `False`, or a mapping with `result: False` or a `retcode`
    /// other than zero.
    struct Run for "module.run" {
        /// In the older form, the function. The other arguments are then the function's, with `m_` before `name`,
        /// `names`, `fun`, `state` and `saltenv`.
        name: String,
        _returner: Unsupported,
        /// Functions, such as `file.mkdir`, each with a list of its arguments. Add `:LABEL` to name one twice.
        functions: Keywords,
    }

    /// Does what `module.run` does, but only when a state that it watches has changed.
    struct Wait for "module.wait" | "module.watch" {
        /// As for `module.run`.
        _functions: Keywords,
    }
}

fn wait(_: Observer<'_>, _: Wait) -> Planned<'_> {
    Ok(Plan::nothing(""))
}

fn run(state: Observer<'_>, args: Run) -> Planned<'_> {
    plan(state, args, &[])
}

/// Salt names the result after all of its arguments, and `mod_watch` gets two more.
fn react(state: Observer<'_>, args: Run) -> Planned<'_> {
    let by_watch = !state.chunk.requisites.is_empty();
    plan(state, args, if by_watch { &["sfun", "__reqs__"] } else { &["sfun"] })
}

fn plan<'a>(state: Observer<'a>, args: Run, more_names: &[&str]) -> Planned<'a> {
    let functions = args.functions.0;
    if functions.is_empty() || functions.keys().any(|key| !key.to_string().contains('.')) {
        return by_name(state, args.name, functions);
    }
    let name: Value = functions.keys().cloned().chain(more_names.iter().copied().map(Value::from)).collect();
    Ok(by_keys(state, functions).named(name))
}

/// The form in which each key is a function.
fn by_keys(state: Observer<'_>, functions: Map) -> Plan<'_> {
    let calls: Vec<_> = functions.iter().map(|(key, given)| (key.to_string(), listed_call(key, given))).collect();
    let names = calls.iter().map(|(_, call)| call.function.as_str());
    let (known, unknown): (Vec<_>, Vec<_>) = names.partition(|function| state.minion.has(function));
    // Salt's plural really is "True".
    let plural = |names: &[&str]| if names.len() > 1 { "True" } else { "" };
    let preview = format!("Function{} {} to be executed.", plural(&known), known.join(", "));
    if !unknown.is_empty() {
        let comment = format!("Unavailable function{}: {}.", plural(&unknown), unknown.join(", "));
        let plan = Plan::report(Outcome::failed(&comment));
        return if known.is_empty() { plan } else { plan.preview_comment(format!("{comment} {preview}")) };
    }
    let step = move |host: &_| {
        let (mut failures, mut successes, mut changes) = (Vec::new(), Vec::new(), Map::new());
        let mut warnings = Vec::new();
        for (key, call) in calls {
            let returned = match call_on(host, state, &call) {
                Ok(returned) => returned,
                Err(error) => {
                    failures.push(format!("'{key}' failed: {error}"));
                    continue;
                }
            };
            let (value, comment) = (&returned.value, returned.value.get("comment").map(Value::to_string));
            match value {
                Value::Bool(false) => failures.push(format!("'{key}': False")),
                Value::Map(_) if !is_success(value) => {
                    failures.push(format!("'{key}' failed: {}", comment.as_deref().unwrap_or("(error message N/A)")));
                }
                _ => {
                    let plain = || if value.as_map().is_some() { "Success".to_owned() } else { value.to_string() };
                    successes.push(format!("{key}: {}", comment.unwrap_or_else(plain)));
                    warnings.extend(unnoticed_failure(&call, returned.retcode));
                    changes.insert(key, returned.value);
                }
            }
        }
        let verdict = if failures.is_empty() { Verdict::Succeeded } else { Verdict::Failed };
        Ok(Outcome { warnings, ..Outcome::new(verdict, [failures, successes].concat().join(", "), changes) })
    };
    Plan::change(preview, Map::new(), step).unpredictable()
}

/// Items that are mappings are keyword arguments, and the others positional ones.
fn listed_call(key: &Value, given: &Value) -> Call {
    let mut call = Call::new(key.to_string().split(':').next().unwrap_or_default());
    for item in if given.is_null() { &[] } else { given.one_or_many() } {
        match item {
            Value::Map(keywords) => call.kwargs.update(keywords),
            positional => call.args.push(positional.clone()),
        }
    }
    call
}

/// The older form, in which `name` is the function.
fn by_name(state: Observer<'_>, function: String, given: Map) -> Planned<'_> {
    if !state.minion.has(&function) {
        return fail(format!("Module function {function} is not available"));
    }
    let preview = format!("Module function {function} is set to execute");
    let signature = state.minion.signature(&function);
    let (call, warnings) = match named_call(function, given, signature) {
        Ok(matched) => matched,
        Err(error) => return Ok(Plan::doomed(preview, Map::new(), error.to_string())),
    };
    let plan = Plan::change(preview, Map::new(), move |host| {
        let function = &call.function;
        let threw =
            |error| CallError::failed(format!("Module function {function} threw an exception. Exception: {error}"));
        let returned = call_on(host, state, &call).map_err(threw)?;
        let succeeded = is_success(&returned.value);
        let verdict = if succeeded { Verdict::Succeeded } else { Verdict::Failed };
        let outcome =
            Outcome::new(verdict, format!("Module function {function} executed"), map! { "ret" => returned.value });
        Ok(unnoticed_failure(&call, returned.retcode).filter(|_| succeeded).into_iter().fold(outcome, Outcome::warn))
    });
    Ok(warnings.into_iter().fold(plan, Plan::warn).unpredictable())
}

/// Matches a state's arguments to a function's. Gives the call, and a warning for each that the function lacks.
fn named_call(function: String, given: Map, signature: Option<&'static Signature>) -> CallResult<(Call, Vec<String>)> {
    const RESERVED: [&str; 5] = ["name", "names", "fun", "state", "saltenv"];
    let mut call = Call::new(function);
    let mut collected = Map::new();
    for (key, value) in given {
        let key = key.to_string();
        match (key.strip_prefix("m_").filter(|plain| RESERVED.contains(plain)).unwrap_or(&key), value) {
            ("kwargs", Value::Map(keywords)) => collected = keywords,
            ("kwargs", _) => return fail("'kwargs' must be a dict."),
            (name, value) => drop(call.kwargs.insert(name, value)),
        }
    }
    let mut warnings = Vec::new();
    if let Some(signature) = signature {
        check_required(signature, &call.kwargs, &RESERVED)?;
        spread_rest(signature, &mut call)?;
        call.kwargs.retain(|key, _| {
            let key = key.to_string();
            let is_known = signature.keywords().any(|known| known == key);
            if !is_known {
                let hint = did_you_mean(&key, signature.keywords().map(|known| -> &str { known }));
                warnings.push(format!("'{key}' is not passed to {}: put it under 'kwargs'.{hint}", call.function));
            }
            is_known
        });
    }
    call.kwargs.update(&collected);
    Ok((call, warnings))
}

fn check_required(signature: &Signature, given: &Map, reserved: &[&str]) -> CallResult<()> {
    let required = signature.parameters.iter().filter(|p| p.kind == ParameterKind::Single && !p.optional);
    let missing = required.filter(|p| p.default.is_none() && !given.contains_key(p.name())).map(|p| p.name());
    let listed: String =
        missing.map(|name| format!(" {}{name}", if reserved.contains(&name) { "m_" } else { "" })).collect();
    if listed.is_empty() { Ok(()) } else { fail(format!("The following arguments are missing:{listed}")) }
}

/// Turns a list given under the name of a function's `*args` into positional arguments, after those before it.
fn spread_rest(signature: &Signature, call: &mut Call) -> CallResult<()> {
    let Some(position) = signature.parameters.iter().position(|p| p.kind == ParameterKind::Rest) else { return Ok(()) };
    let name = signature.parameters[position].name();
    let Some(given) = call.kwargs.remove(name) else { return Ok(()) };
    let Value::List(rest) = given else { return fail(format!("'{name}' must be a list.")) };
    for earlier in &signature.parameters[..position] {
        call.args.push(call.kwargs.remove(earlier.name()).or(earlier.default.map(|it| it())).unwrap_or_default());
    }
    call.args.extend(rest);
    Ok(())
}

fn is_success(value: &Value) -> bool {
    fn is_clean(map: &Map) -> bool {
        map.get("result") != Some(&Value::Bool(false))
            && map.get("retcode").is_none_or(|code| code.as_int() == Some(0))
            && map.values().filter_map(Value::as_map).all(is_clean)
    }
    value.as_map().map_or(*value != Value::Bool(false), is_clean)
}

/// Salt judges by the returned value alone, so a failing `cmd.run` counts as a success.
fn unnoticed_failure(call: &Call, retcode: i32) -> Option<String> {
    (retcode != 0)
        .then(|| format!("{} reported the exit code {retcode}, which does not fail this state", call.function))
}
