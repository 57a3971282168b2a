//! Running commands and scripts. The work is done by the execution functions `cmd.run_all` and `cmd.script`.

mod arguments;
mod stateful;

use std::path::Path;

use natron_engine::{Library, Observer, Opaque, Outcome, Planned, Proposal};
use natron_host::fs::Links;
use natron_model::{Arguments, Call, CallResult, Keywords, Returned, SaltUrl, Verdict};
use natron_value::{Map, Value, map};

use self::arguments::{Run, Script};
use self::stateful::Stateful;
use crate::accounts::user_exists;

pub fn register(library: &mut Library) {
    library.add(run).add(script).on_watch("cmd", react);
}

natron_model::arguments! {
    struct React for "cmd.mod_watch" {
        arguments: Keywords,
    }
}

/// `cmd.wait` and its kin do nothing until something that they watch has changed.
fn wait<'a>() -> Planned<'a> {
    Ok(Proposal::nothing("").about_nothing())
}

fn run(state: Observer<'_>, args: Run) -> Planned<'_> {
    if state.chunk.function == "run" { plan_command(state, args) } else { wait() }
}

fn script(state: Observer<'_>, args: Script) -> Planned<'_> {
    if state.chunk.function == "script" { plan_script(state, args) } else { wait() }
}

fn react(state: Observer<'_>, args: React) -> Planned<'_> {
    if state.chunk.function.ends_with("script") {
        plan_script(state, bind(&args.arguments)?)
    } else {
        plan_command(state, bind(&args.arguments)?)
    }
}

fn bind<A: Arguments>(Keywords(arguments): &Keywords) -> CallResult<A> {
    A::from_bound(A::SIGNATURE.bind(&[], arguments)?)
}

fn plan_command(state: Observer<'_>, args: Run) -> Planned<'_> {
    let command_for = |line: &str| StateCommand {
        call: arguments::forward(state.chunk, Call::new("cmd.run_all").arg(line), &["redirect_stderr"]),
        label: format!("Command \"{line}\""),
        ignore_timeout: args.ignore_timeout,
        is_stateful: args.stateful.is_on,
    };
    let changes = map! { "cmd" => &args.name };
    let proposal = propose(state, command_for, &args.name, &args.stateful, args.cwd.as_deref(), changes);
    Ok(proposal.about_nothing())
}

fn plan_script(state: Observer<'_>, args: Script) -> Planned<'_> {
    let mut context = args.defaults.unwrap_or_default();
    context.update(&args.context.unwrap_or_default());
    let command_for = |name: &str| {
        let words_in_name = name.trim().split_once(' ').map(|(_, rest)| Value::from(rest));
        let words = args.args.clone().filter(Value::is_truthy).or(words_in_name);
        let call = Call::new("cmd.script")
            .arg(args.source.as_deref().unwrap_or(name))
            .kwarg("args", words)
            .kwarg("context", context.clone())
            .kwarg("saltenv", state.environment());
        StateCommand {
            call: arguments::forward(state.chunk, call, &[]),
            label: format!("Command '{name}'"),
            ignore_timeout: false,
            is_stateful: args.stateful.is_on,
        }
    };
    let proposal = propose(state, command_for, &args.name, &args.stateful, args.cwd.as_deref(), Map::new());
    let source = args.source.as_deref().unwrap_or(&args.name);
    let obstacle = is_missing(state, source)?.then(|| format!("there is no script {source}"));
    Ok(proposal.expect_failure(obstacle).about_nothing())
}

/// `command_for` makes the command for the state's `name`, and for the `test_name` that a dry run runs in its place.
fn propose<'a>(
    state: Observer<'a>,
    command_for: impl Fn(&str) -> StateCommand,
    name: &str,
    stateful: &Stateful,
    cwd: Option<&Path>,
    previewed_changes: Map,
) -> Proposal<'a> {
    let command = command_for(name);
    let mut proposal = if stateful.is_on {
        Proposal::pending("", Map::new())
    } else {
        Proposal::pending(format!("{} would have been executed", command.label), previewed_changes)
    };
    if let Some(reason) = missing_folder(state, cwd) {
        if stateful.test_name.is_some() {
            return Proposal::report(Outcome::failed(reason));
        }
        // An earlier command may make the folder, and then this one does unknown things too.
        return proposal.then(command.action()).blocked_by(Some(reason));
    }
    if let Some(test_command) = stateful.test_name.as_deref().map(command_for) {
        proposal = proposal.previewed_by(test_command.action(), move |returned| {
            let mut outcome = test_command.outcome(returned?);
            if outcome.verdict == Verdict::Succeeded && !outcome.changes.is_empty() {
                outcome.verdict = Verdict::Pending;
            }
            Ok(outcome)
        });
    }
    let returned = proposal.push(command.action());
    proposal
        .expect_failure(missing_user(state))
        .done_with(move |applied| Ok(command.outcome(applied.output(returned)?)))
}

/// One command or script of a state, and how its result is read.
struct StateCommand {
    call: Call,
    /// What comments call it.
    label: String,
    ignore_timeout: bool,
    is_stateful: bool,
}

impl StateCommand {
    fn action(&self) -> Opaque {
        // A stateful command's output is data, and its last line decides, so it must not be cut.
        Opaque(self.call.clone().kwarg("cut_output", !self.is_stateful))
    }

    fn outcome(&self, returned: Returned) -> Outcome {
        let mut ran = match returned.value {
            Value::Map(ran) => ran,
            _ => Map::new(),
        };
        if ran.get("cache_error").is_some_and(Value::is_truthy) {
            let source = self.call.args.first().cloned().unwrap_or_default();
            let environment = self.call.kwargs.get_str("saltenv").unwrap_or_default();
            let comment = format!("Unable to cache script {source} from saltenv '{environment}'");
            return Outcome::failed(comment).with_changes(ran);
        }
        let timed_out = ran.get("retcode") == Some(&Value::Int(1))
            && ran.get_str("stdout").is_some_and(|stdout| stdout.contains("Timed out after"));
        if self.ignore_timeout && timed_out {
            ran.insert("retcode", 0);
        }
        let has_failed = ran.get("retcode").is_some_and(Value::is_truthy);
        let verdict = if has_failed { Verdict::Failed } else { Verdict::Succeeded };
        if self.is_stateful {
            return stateful::interpret(verdict, ran);
        }
        Outcome::new(verdict, format!("{} run", self.label), ran)
    }
}

fn missing_folder(state: Observer<'_>, cwd: Option<&Path>) -> Option<String> {
    let cwd = cwd.filter(|cwd| !cwd.as_os_str().is_empty())?;
    let exists = state.disk().is_dir(cwd).unwrap_or(false);
    (!exists).then(|| format!("Desired working directory \"{}\" is not available", cwd.display()))
}

fn missing_user(state: Observer<'_>) -> Option<String> {
    let user = state.view.runas()?;
    (!user_exists(state, user)).then(|| format!("User '{user}' is not available"))
}

/// Whether a script is known not to exist. One on the web is not looked for.
fn is_missing(state: Observer<'_>, source: &str) -> CallResult<bool> {
    if let Some(url) = SaltUrl::parse(source) {
        let environment = url.environment.as_deref().unwrap_or(state.environment());
        let manifest = state.minion.files()?.manifest(environment)?;
        return Ok(!manifest.files.contains_key(&url.path));
    }
    let path = Path::new(source.strip_prefix("file://").unwrap_or(source));
    Ok(path.is_absolute() && !matches!(state.disk().stat(path, Links::Follow), Ok(Some(_))))
}
