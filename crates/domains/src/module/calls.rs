//! Making calls of the arguments of `module.run`.

use natron_engine::fail;
use natron_model::{Call, CallResult, ParameterKind, Signature, did_you_mean};
use natron_value::{Map, Value};

/// The names that a state needs for itself. A function's argument of such a name is written with `m_` before it.
const RESERVED: [&str; 5] = ["name", "names", "fun", "state", "saltenv"];

/// The call for a key such as `file.mkdir:LABEL`. Items that are mappings are keyword arguments, and the others are
/// positional ones.
pub fn listed_call(key: &str, given: &Value) -> Call {
    let mut call = Call::new(key.split(':').next().unwrap_or_default());
    if given.is_null() {
        return call;
    }
    for item in given.one_or_many() {
        match item {
            Value::Map(keywords) => call.kwargs.update(keywords),
            positional => call.args.push(positional.clone()),
        }
    }
    call
}

/// Matches a state's arguments to a function's. Gives the call, and a warning for each that the function lacks.
pub fn named_call(function: &str, given: Map, signature: Option<&Signature>) -> CallResult<(Call, Vec<String>)> {
    let mut call = Call::new(function);
    let mut under_kwargs = Map::new();
    for (key, value) in given {
        let key = key.to_string();
        let name = key.strip_prefix("m_").filter(|plain| RESERVED.contains(plain)).unwrap_or(&key);
        match (name, value) {
            ("kwargs", Value::Map(keywords)) => under_kwargs = keywords,
            ("kwargs", _) => return fail("'kwargs' must be a dict."),
            (name, value) => {
                call.kwargs.insert(name, value);
            }
        }
    }
    let mut warnings = Vec::new();
    if let Some(signature) = signature {
        check_required(signature, &call.kwargs)?;
        spread_rest(signature, &mut call)?;
        warnings = drop_unknown(signature, &mut call);
    }
    call.kwargs.update(&under_kwargs);
    Ok((call, warnings))
}

fn check_required(signature: &Signature, given: &Map) -> CallResult<()> {
    let mut missing = Vec::new();
    for parameter in signature.parameters() {
        let name = parameter.name();
        let is_required = parameter.kind == ParameterKind::Single && !parameter.optional && parameter.default.is_none();
        if is_required && !given.contains_key(name) {
            let prefix = if RESERVED.contains(&name) { "m_" } else { "" };
            missing.push(format!("{prefix}{name}"));
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    fail(format!("The following arguments are missing: {}", missing.join(" ")))
}

/// Turns a list given under the name of a function's `*args` into positional arguments, after those before it.
fn spread_rest(signature: &Signature, call: &mut Call) -> CallResult<()> {
    let position = signature.parameters().iter().position(|parameter| parameter.kind == ParameterKind::Rest);
    let Some(position) = position else { return Ok(()) };
    let name = signature.parameters()[position].name();
    let Some(given) = call.kwargs.remove(name) else { return Ok(()) };
    let Value::List(rest) = given else { return fail(format!("'{name}' must be a list.")) };
    for earlier in &signature.parameters()[..position] {
        let default = earlier.default.map(|make| make());
        call.args.push(call.kwargs.remove(earlier.name()).or(default).unwrap_or_default());
    }
    call.args.extend(rest);
    Ok(())
}

/// Drops the keywords that the function does not declare, and gives a warning for each.
fn drop_unknown(signature: &Signature, call: &mut Call) -> Vec<String> {
    let mut warnings = Vec::new();
    call.kwargs.retain(|key, _| {
        let key = key.to_string();
        let is_known = signature.keywords().any(|known| known == key);
        if !is_known {
            let hint = did_you_mean(&key, signature.keywords().map(|known| -> &str { known }));
            warnings.push(format!("'{key}' is not passed to {}: put it under 'kwargs'.{hint}", call.function));
        }
        is_known
    });
    warnings
}
