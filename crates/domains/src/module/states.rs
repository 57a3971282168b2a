//! `module.run` and `module.wait`.

use natron_engine::{Library, Observer, Opaque, Outcome, Planned, Proposal, fail};
use natron_model::salt_modules::{self, ModuleKind, Provider, SaltModule};
use natron_model::{CallResult, Keywords, Returned, Unsupported, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::calls::{listed_call, named_call};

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
    Ok(Proposal::nothing("").about_nothing())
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
        return Ok(by_name(state, args.name, functions)?.about_nothing());
    }
    let name: Value = functions.keys().cloned().chain(more_names.iter().copied().map(Value::from)).collect();
    Ok(by_keys(state, &functions).named(name).about_nothing())
}

/// The form in which each key is a function.
fn by_keys<'a>(state: Observer<'a>, functions: &Map) -> Proposal<'a> {
    let calls: Vec<_> = functions.iter().map(|(key, given)| listed_call(&key.to_string(), given)).collect();
    let names = calls.iter().map(|call| call.function.as_str());
    let (known, unknown): (Vec<_>, Vec<_>) = names.partition(|function| state.minion.has(function));
    // Salt's plural really is "True".
    let plural = |names: &[&str]| if names.len() > 1 { "True" } else { "" };
    let preview = format!("Function{} {} to be executed.", plural(&known), known.join(", "));
    if !unknown.is_empty() {
        let comment = format!(
            "Unavailable function{}: {}.{}",
            plural(&unknown),
            unknown.join(", "),
            why_missing(state, unknown[0])
        );
        let proposal = Proposal::report(Outcome::failed(&comment));
        return if known.is_empty() { proposal } else { proposal.preview_comment(format!("{comment} {preview}")) };
    }
    let mut proposal = Proposal::pending(preview, Map::new()).keep_going();
    let mut tickets = Vec::new();
    for (key, call) in functions.keys().zip(calls) {
        tickets.push((key.to_string(), call.function.clone(), proposal.push(Opaque(call))));
    }
    proposal.done_with(|applied| {
        let mut results = CallResults::default();
        for (key, function, ticket) in tickets {
            results.add(&key, &function, applied.output(ticket));
        }
        Ok(results.into_outcome())
    })
}

fn why_missing(state: Observer<'_>, function: &str) -> String {
    let has_salt_python = state.minion.opts().get("salt_python").is_some_and(Value::is_truthy);
    if has_salt_python && salt_modules::provider(ModuleKind::Function, function) == Some(Provider::Salt) {
        return " Salt's module for it does not load in `salt_python`; state.check tells why.".to_owned();
    }
    let full_names = |module: SaltModule| module.functions().map(move |own| format!("{}.{own}", module.name));
    let mut built_in: Vec<_> = salt_modules::modules(ModuleKind::Function).flat_map(full_names).collect();
    built_in.retain(|name| state.minion.signature(name).is_some());
    salt_modules::explain_missing(ModuleKind::Function, function, built_in.iter().map(String::as_str))
}

/// What the functions of one state gave.
#[derive(Default)]
struct CallResults {
    failures: Vec<String>,
    successes: Vec<String>,
    changes: Map,
    warnings: Vec<String>,
}

impl CallResults {
    fn add(&mut self, key: &str, function: &str, result: CallResult<Returned>) {
        let Returned { value, retcode } = match result {
            Ok(returned) => returned,
            Err(error) => return self.failures.push(format!("'{key}' failed: {error}")),
        };
        let comment = value.get("comment").map(Value::to_string);
        if value == Value::Bool(false) {
            self.failures.push(format!("'{key}': False"));
        } else if !is_success(&value) {
            self.failures.push(format!("'{key}' failed: {}", comment.as_deref().unwrap_or("(error message N/A)")));
        } else {
            let plain = || if value.as_map().is_some() { "Success".to_owned() } else { value.to_string() };
            self.successes.push(format!("{key}: {}", comment.unwrap_or_else(plain)));
            self.warnings.extend(unnoticed_failure(function, retcode));
            self.changes.insert(key, value);
        }
    }

    fn into_outcome(self) -> Outcome {
        let verdict = if self.failures.is_empty() { Verdict::Succeeded } else { Verdict::Failed };
        let comment = [self.failures, self.successes].concat().join(", ");
        Outcome { warnings: self.warnings, ..Outcome::new(verdict, comment, self.changes) }
    }
}

/// The older form, in which `name` is the function.
fn by_name(state: Observer<'_>, function: String, given: Map) -> CallResult<Proposal<'_>> {
    if !state.minion.has(&function) {
        let reason = why_missing(state, &function);
        let full_stop = if reason.is_empty() { "" } else { "." };
        return fail(format!("Module function {function} is not available{full_stop}{reason}"));
    }
    let mut proposal = Proposal::pending(format!("Module function {function} is set to execute"), Map::new());
    let (call, warnings) = match named_call(&function, given, state.minion.signature(&function)) {
        Ok(matched) => matched,
        Err(error) => return Ok(proposal.blocked_by(Some(error.to_string()))),
    };
    for warning in warnings {
        proposal = proposal.warn(warning);
    }
    let ticket = proposal.push(Opaque(call));
    Ok(proposal.done_with(move |applied| {
        let Returned { value, retcode } = match applied.output(ticket) {
            Ok(returned) => returned,
            Err(error) => return fail(format!("Module function {function} threw an exception. Exception: {error}")),
        };
        let comment = format!("Module function {function} executed");
        if !is_success(&value) {
            return Ok(Outcome::failed(comment).with_changes(map! { "ret" => value }));
        }
        let mut outcome = Outcome::changed(comment, map! { "ret" => value });
        outcome.warnings.extend(unnoticed_failure(&function, retcode));
        Ok(outcome)
    }))
}

fn is_success(value: &Value) -> bool {
    match value {
        Value::Map(map) => tells_of_no_failure(map),
        other => *other != Value::Bool(false),
    }
}

fn tells_of_no_failure(map: &Map) -> bool {
    map.get("result") != Some(&Value::Bool(false))
        && map.get("retcode").is_none_or(|code| code.as_int() == Some(0))
        && map.values().filter_map(Value::as_map).all(tells_of_no_failure)
}

/// Salt judges by the returned value alone, so a failing `cmd.run` counts as a success.
fn unnoticed_failure(function: &str, retcode: i32) -> Option<String> {
    (retcode != 0).then(|| format!("{function} reported the exit code {retcode}, which does not fail this state"))
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestMinion, chunk, run};

    #[test]
    fn a_missing_function_asks_for_salt_python_only_where_that_is_not_set() {
        let chunks = [chunk(0, "module.run", "lvm.lvdisplay", "")];
        let mut minion = TestMinion::default();
        assert!(run(&minion, &chunks, false)[0].comment.contains("set `salt_python`"));
        minion.facts.opts.insert("salt_python", "/opt/saltstack/salt/bin/python3");
        assert!(run(&minion, &chunks, false)[0].comment.contains("does not load in `salt_python`"));
    }
}
