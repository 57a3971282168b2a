//! What a rendered reactor SLS asks for.

use natron_jobs::Order;
use natron_model::{Arguments, Call, CallError, CallResult, Chunk, Diagnostic, did_you_mean, glob};
use natron_secrets::REDACTED;
use natron_value::{Map, Value};

use super::USER;
use crate::runners::JobArguments;

pub enum Reaction {
    /// `local.*`: a job for minions.
    Job(Box<Order>),
    OnMaster(OnMaster, Call),
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnMaster {
    Runner,
    Wheel,
    /// `caller.*`: an execution function.
    Caller,
}

/// One chunk for each reaction, in order. This runs in the render worker, where data still knows its lines.
pub fn chunks(data: &Value) -> Result<Vec<Chunk>, Diagnostic> {
    let Value::Map(ids) = data else {
        return Err(Diagnostic::new(format!("a reactor SLS must be a mapping of IDs, not {}", data.kind())));
    };
    let mut chunks = Vec::new();
    for (id, body) in ids {
        let start = Chunk { id: id.to_string(), origin: ids.origin(id).cloned(), ..Chunk::default() };
        match body {
            Value::Str(function) => chunks.push(chunk(start, function, &[])?),
            Value::Map(body) => {
                for (function, items) in body {
                    let start = Chunk { origin: body.origin(function).cloned(), ..start.clone() };
                    let items = if items.is_null() { &[] } else { items.one_or_many() };
                    chunks.push(chunk(start, &function.to_string(), items)?);
                }
            }
            _ => {
                let message = format!("the ID '{id}' must hold a reaction such as 'local.state.apply'");
                return Err(Diagnostic::new(message).at(start.origin));
            }
        }
    }
    chunks.sort_by_key(|chunk| match chunk.args.get("order") {
        Some(Value::Str(word)) if word == "first" => i64::MIN,
        Some(order) => order.as_int().unwrap_or(i64::MAX),
        None => i64::MAX - 1,
    });
    Ok(chunks)
}

fn chunk(mut chunk: Chunk, key: &str, items: &[Value]) -> Result<Chunk, Diagnostic> {
    let (module, function) = key.split_once('.').unwrap_or((key, ""));
    module.clone_into(&mut chunk.module);
    function.clone_into(&mut chunk.function);
    for item in items {
        match item {
            Value::Map(arguments) => chunk.args.update(arguments),
            Value::Str(function) if chunk.function.is_empty() => chunk.function.clone_from(function),
            _ => {
                let message = format!("each argument of '{key}' must be 'name: value', not {}", item.kind());
                return Err(Diagnostic::new(message).at(chunk.origin));
            }
        }
    }
    Ok(chunk)
}

impl Reaction {
    pub fn from_chunk(chunk: &Chunk) -> CallResult<Reaction> {
        // Passing one on would set a password to asterisks.
        if chunk.args.values().any(|value| holds_text(value, &|text| text == REDACTED)) {
            return Err(CallError::failed(
                "an argument is a redacted secret: events hold none, so take it from pillar",
            ));
        }
        let mut given = chunk.args.clone();
        given.remove("order");
        if let Some(keywords) = given.remove("args") {
            if given.contains_key("arg") || given.contains_key("kwarg") {
                return Err(CallError::arguments("give either 'args', or 'arg' and 'kwarg'"));
            }
            // Older files give a caller's positional arguments here.
            if chunk.module == "caller" && keywords.one_or_many().iter().any(|item| item.as_map().is_none()) {
                given.insert("arg", keywords);
            } else {
                given.insert("kwarg", merged(&keywords)?);
            }
        }
        match chunk.module.as_str() {
            "local" | "cmd" => {
                given.insert("fun", &chunk.function);
                let bound = JobArguments::SIGNATURE.bind(&[], &given)?;
                bound.refuse_unknown(|_| true)?;
                Ok(Reaction::Job(Box::new(JobArguments::from_bound(bound)?.into_order(USER)?)))
            }
            "runner" => Ok(Reaction::OnMaster(OnMaster::Runner, call(chunk, given)?)),
            "wheel" => Ok(Reaction::OnMaster(OnMaster::Wheel, call(chunk, given)?)),
            "caller" => Ok(Reaction::OnMaster(OnMaster::Caller, call(chunk, given)?)),
            other => Err(unsupported_kind(other)),
        }
    }
}

fn call(chunk: &Chunk, mut given: Map) -> CallResult<Call> {
    let args = given.remove("arg").filter(|args| !args.is_null());
    let args = args.map(|args| args.one_or_many().to_vec()).unwrap_or_default();
    let keywords = given.remove("kwarg").as_ref().map(merged).transpose()?;
    given.update(&keywords.unwrap_or_default());
    Ok(Call { function: chunk.function.clone(), args, kwargs: given })
}

pub fn unsupported_kind(kind: &str) -> CallError {
    let hint = did_you_mean(kind, ["local", "runner", "wheel", "caller"]);
    CallError::Failed(format!("there are no '{kind}' reactions, only local, runner, wheel and caller.{hint}"))
}

/// Anybody who can reach the master can ask for the id `web,*`. As `match`, it would mean every key.
pub fn refuse_id_as_pattern(chunk: &Chunk, event: &Map) -> CallResult<()> {
    let pattern = event.get_str("id").filter(|id| id.contains(',') || glob::is_pattern(id));
    if pattern.is_some_and(|id| chunk.args.values().any(|value| holds_text(value, &|text| text.contains(id)))) {
        return Err(CallError::failed("it was skipped: the event's id could match the keys of other minions"));
    }
    Ok(())
}

fn holds_text(value: &Value, is_meant: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::List(items) => items.iter().any(|item| holds_text(item, is_meant)),
        Value::Map(map) => map.values().any(|item| holds_text(item, is_meant)),
        _ => value.as_str().is_some_and(is_meant),
    }
}

/// A mapping, or a list of mappings as one.
fn merged(keywords: &Value) -> CallResult<Map> {
    let mut all = Map::new();
    for item in keywords.one_or_many().iter().filter(|item| !item.is_null()) {
        let wrong = || CallError::Arguments(format!("a keyword argument must be 'name: value', not {}", item.kind()));
        all.update(item.as_map().ok_or_else(wrong)?);
    }
    Ok(all)
}
