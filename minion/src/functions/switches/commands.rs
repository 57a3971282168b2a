//! `cmd_blacklist_glob` and `cmd_whitelist_glob`. As in Salt, they judge a job's own command, not those of states.

use natron_model::{Call, CallError, CallResult, CommandKind, glob};
use natron_value::{Map, Value};

/// Stands for the temporary file that a script or a piece of code is run from.
const TEMPORARY_FILE: &str = "/tmp/script";

/// `sources` are the config, grains and pillar. Each list comes from the first of them that has it.
pub fn check(call: &Call, sources: [&Map; 3]) -> CallResult<()> {
    if !may_run_command(call, sources[0]) {
        return Ok(());
    }
    let patterns = |key: &str| {
        let listed = sources.iter().find_map(|source| source.get(key)).filter(|listed| listed.is_truthy());
        listed.map(Value::one_or_many)
    };
    let blacklist = patterns("cmd_blacklist_glob");
    let whitelist = patterns("cmd_whitelist_glob");
    if blacklist.is_none() && whitelist.is_none() {
        return Ok(());
    }
    let Some(kind) = natron_catalogue::nature(&call.function).command.filter(|_| !may_be_salts(call, sources[0]))
    else {
        return Err(CallError::Failed(format!(
            "{} is not permitted while `cmd_blacklist_glob` or `cmd_whitelist_glob` is set, since it is not built in",
            call.function
        )));
    };
    let line = command_line(call, kind)?;
    let matches = |patterns: &[Value]| patterns.iter().any(|pattern| glob::matches(&pattern.to_string(), &line));
    if blacklist.is_some_and(matches) || !whitelist.is_none_or(matches) {
        return Err(CallError::Failed(format!("The shell command \"{line}\" is not permitted")));
    }
    Ok(())
}

pub fn may_run_command(call: &Call, opts: &Map) -> bool {
    natron_catalogue::nature(&call.function).command.is_some() || may_be_salts(call, opts)
}

/// Salt's further `cmd` functions declare nothing, so their commands cannot be judged.
fn may_be_salts(call: &Call, opts: &Map) -> bool {
    call.function.starts_with("cmd.")
        && opts.contains_key("salt_python")
        && natron_catalogue::signature(&call.function).is_none()
}

fn command_line(call: &Call, kind: CommandKind) -> CallResult<String> {
    let signature = natron_catalogue::signature(&call.function);
    let argument = |name: &str| {
        let position = signature.and_then(|signature| signature.keywords().position(|keyword| keyword == name));
        call.kwargs.get(name).or_else(|| call.args.get(position?)).filter(|value| !value.is_null())
    };
    let words = |name| argument(name).map(Value::one_or_many).unwrap_or_default().iter().map(Value::to_string);
    let mut line = Vec::new();
    if kind == CommandKind::Script {
        line.extend(words("lang"));
        line.push(TEMPORARY_FILE.to_owned());
        line.extend(words("args"));
    } else if argument("template").is_some() {
        let reason =
            "a command with `template` is not permitted while `cmd_blacklist_glob` or `cmd_whitelist_glob` is set";
        return Err(CallError::failed(reason));
    } else {
        line.extend(words("cmd"));
    }
    Ok(line.join(" "))
}
