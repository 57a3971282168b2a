//! Running commands and scripts. The work is done by the execution functions `cmd.run_all` and `cmd.script`.

mod arguments;
mod stateful;

use std::path::Path;

use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing, call_on, fail};
use natron_model::{Arguments, Call, CallResult, Keywords, SaltUrl, Verdict};
use natron_value::{Map, Value, map};

use self::arguments::{Run, Script};
use self::stateful::Stateful;

pub fn register(library: &mut Library) {
    library.add(run).add(script).on_watch("cmd", react);
}

natron_model::arguments! {
    struct React for "cmd.mod_watch" {
        arguments: Keywords,
    }
}

fn run(state: Observer<'_>, args: Run) -> Planned<'_> {
    if state.chunk.function == "run" { plan_command(state, args) } else { Ok(Plan::nothing("")) }
}

fn script(state: Observer<'_>, args: Script) -> Planned<'_> {
    if state.chunk.function == "script" { plan_script(state, args) } else { Ok(Plan::nothing("")) }
}

fn react(state: Observer<'_>, args: React) -> Planned<'_> {
    let arguments = args.arguments.0;
    if state.chunk.function.ends_with("script") {
        plan_script(state, Script::from_bound(Script::SIGNATURE.bind(&[], &arguments)?)?)
    } else {
        plan_command(state, Run::from_bound(Run::SIGNATURE.bind(&[], &arguments)?)?)
    }
}

fn plan_command(state: Observer<'_>, args: Run) -> Planned<'_> {
    let task = |line: &str| Task {
        call: arguments::forward(state.chunk, Call::new("cmd.run_all").arg(line), &["redirect_stderr"]),
        label: format!("Command \"{line}\""),
        ignore_timeout: args.ignore_timeout,
        stateful: args.stateful.is_on,
        obstacle: missing_folder(state, args.cwd.as_deref()),
    };
    Ok(plan(state, task, &args.name, &args.stateful, map! { "cmd" => &args.name }))
}

fn plan_script(state: Observer<'_>, args: Script) -> Planned<'_> {
    let mut context = args.defaults.unwrap_or_default();
    context.update(&args.context.unwrap_or_default());
    let source = |name: &str| args.source.as_deref().unwrap_or(name).to_owned();
    let task = |name: &str| {
        let in_name = name.trim().split_once(' ').map(|(_, rest)| Value::from(rest));
        let words = args.args.clone().filter(Value::is_truthy).or(in_name);
        let call = Call::new("cmd.script").arg(source(name)).kwarg("args", words);
        let call = call.kwarg("context", context.clone()).kwarg("saltenv", state.environment());
        Task {
            call: arguments::forward(state.chunk, call, &[]),
            label: format!("Command '{name}'"),
            ignore_timeout: false,
            stateful: args.stateful.is_on,
            obstacle: missing_folder(state, args.cwd.as_deref()),
        }
    };
    let plan = plan(state, task, &args.name, &args.stateful, Map::new());
    let source = source(&args.name);
    Ok(if is_missing(state, &source)? { plan.expect_failure(format!("there is no script {source}")) } else { plan })
}

/// `task` describes the run of a command line: the state's name, or in a dry run its `test_name`.
fn plan<'a>(
    state: Observer<'a>,
    task: impl Fn(&str) -> Task,
    name: &str,
    stateful: &Stateful,
    pending: Map,
) -> Plan<'a> {
    let real = task(name);
    let preview = match stateful.is_on {
        true => Outcome::pending("", Map::new()),
        false => Outcome::pending(format!("{} would have been executed", real.label), pending),
    };
    let obstacle = real.obstacle.clone();
    let mut plan = Plan::new(preview, move |host| real.perform(|call| Ok(call_on(host, state, call)?.value)));
    if let Some(rehearsal) = stateful.test_name.as_deref().map(task) {
        plan = plan.preview_by(move || {
            let mut outcome = rehearsal.perform(|call| state.call(call.clone()))?;
            if outcome.verdict == Verdict::Succeeded && !outcome.changes.is_empty() {
                outcome.verdict = Verdict::Pending;
            }
            Ok(outcome)
        });
    }
    obstacle.or_else(|| missing_user(state)).into_iter().fold(plan, Plan::expect_failure).unpredictable()
}

/// One run of a command or a script.
struct Task {
    call: Call,
    /// What comments call it.
    label: String,
    ignore_timeout: bool,
    stateful: bool,
    obstacle: Option<String>,
}

impl Task {
    fn perform(self, execute: impl FnOnce(&Call) -> CallResult<Value>) -> CallResult<Outcome> {
        if let Some(reason) = self.obstacle {
            return fail(reason);
        }
        // A stateful command's output is data, and its last line decides.
        let call = self.call.clone().kwarg("cut_output", !self.stateful);
        let mut ran = execute(&call)?.as_map().cloned().unwrap_or_default();
        if ran.get("cache_error").is_some_and(Value::is_truthy) {
            let source = self.call.args.first().cloned().unwrap_or_default();
            let environment = self.call.kwargs.get_str("saltenv").unwrap_or_default();
            let comment = format!("Unable to cache script {source} from saltenv '{environment}'");
            return Ok(Outcome::failed(comment).with_changes(ran));
        }
        let timed_out = ran.get("retcode") == Some(&Value::Int(1))
            && ran.get_str("stdout").is_some_and(|stdout| stdout.contains("Timed out after"));
        if self.ignore_timeout && timed_out {
            ran.insert("retcode", 0);
        }
        let verdict =
            if ran.get("retcode").is_some_and(Value::is_truthy) { Verdict::Failed } else { Verdict::Succeeded };
        Ok(match self.stateful {
            true => stateful::interpret(verdict, ran),
            false => Outcome::new(verdict, format!("{} run", self.label), ran),
        })
    }
}

fn missing_folder(state: Observer<'_>, cwd: Option<&Path>) -> Option<String> {
    let cwd = cwd.filter(|cwd| !cwd.as_os_str().is_empty())?;
    let exists =
        state.foresees_at(cwd).map_or_else(|| cwd.is_dir(), |made| !matches!(made, None | Some(Thing::File(_))));
    (!exists).then(|| format!("Desired working directory \"{}\" is not available", cwd.display()))
}

fn missing_user(state: Observer<'_>) -> Option<String> {
    let user = state.view.runas()?;
    let exists = state.foresees(&Thing::User(user.to_owned())).unwrap_or_else(|| state.view.require_user(user).is_ok());
    (!exists).then(|| format!("User '{user}' is not available"))
}

/// Whether a script is known not to exist. One on the web is not looked for.
fn is_missing(state: Observer<'_>, source: &str) -> CallResult<bool> {
    if let Some(url) = SaltUrl::parse(source) {
        let manifest = state.minion.files()?.manifest(url.environment.as_deref().unwrap_or(state.environment()))?;
        return Ok(!manifest.files.contains_key(&url.path));
    }
    let path = Path::new(source.strip_prefix("file://").unwrap_or(source));
    Ok(path.is_absolute() && state.foresees_at(path).map_or_else(|| !path.exists(), |made| made.is_none()))
}
