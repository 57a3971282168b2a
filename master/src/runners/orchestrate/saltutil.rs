//! The execution functions that only the master has. The `salt.*` states are built on them.

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use natron_jobs::FullResult;
use natron_model::{
    Arguments, Call, CallError, CallResult, Jid, Keywords, Minion, MinionId, OneOrMany, Registry, Rest, Returned,
    arguments, glob,
};
use natron_value::{Map, Value, map};

use super::{MasterHost, python};
use crate::access::MasterFunction;
use crate::large_results::{self, RunSummary};
use crate::runners::{JobArguments, RUNNERS};

/// Runners that call each other deeper than this are taken to be in a loop.
const DEEPEST: usize = 8;

arguments! {
    /// Runs a function on minions, and gives `ret`, `retcode` and `ending` for each.
    struct Cmd for "saltutil.cmd" {
        /// Those of the runner `salt.execute`.
        arguments: Rest<Value>,
        /// Whether a large return may be replaced by a reference to the job's history.
        by_reference: bool = false,
        /// Further ones of the runner.
        keywords: Keywords,
    }

    /// Runs a runner and gives its return.
    struct Runner for "saltutil.runner" {
        /// The runner.
        name: String,
        /// Its positional arguments.
        arg: OneOrMany<Value>,
        /// Its keyword arguments.
        kwarg: Option<Map>,
        /// Gives a mapping with `return` and `success`, also when the runner could not run.
        full_return: bool = false,
        /// The environment, for a runner that takes one.
        saltenv: String = "base",
        /// Further keyword arguments.
        keywords: Keywords,
    }

    /// Runs a wheel function, and gives a mapping with `return` and `success`.
    struct Wheel for "saltutil.wheel" {
        /// The function, such as `key.list_all`.
        name: String,
        /// Its positional arguments.
        arguments: Rest<Value>,
        /// Whether to give that mapping. It always does.
        _full_return: Option<bool>,
        /// Its keyword arguments.
        keywords: Keywords,
    }

    /// Waits for an event from each of a list of senders, and gives those that sent one in time.
    struct WaitForEvent for "saltutil.wait_for_event" {
        /// A glob for the tag.
        tag: String,
        /// The senders.
        senders: Vec<Value>,
        /// The key of the event's data that names its sender.
        key: String,
        /// How many seconds to wait.
        timeout: Duration,
    }

    /// Publishes an event.
    #[unsupported(preload, with_env, with_grains, with_pillar)]
    struct Send for "event.send" {
        /// The tag.
        tag: String,
        /// The data.
        data: Option<Map>,
        /// Further data.
        more: Keywords,
    }

    /// Lists functions.
    struct ListFunctions for "sys.list_functions" {
        /// The beginnings of their names.
        prefixes: Rest<String>,
    }
}

pub(super) static FUNCTIONS: LazyLock<Registry<Arc<MasterHost>>> = LazyLock::new(|| {
    let mut registry = Registry::default();
    registry.add(cmd).add(runner).add(wheel).add(wait_for_event).add(send).add(list_functions);
    natron_vault::register(&mut registry);
    registry.add(python::render).add(python::renderer);
    registry
});

fn cmd(host: &Arc<MasterHost>, Cmd { arguments, by_reference, keywords }: Cmd) -> CallResult<Map> {
    let bound = JobArguments::SIGNATURE.bind(&arguments.0, &keywords.0)?;
    bound.refuse_unknown(|_| true)?;
    let mut job = JobArguments::from_bound(bound)?;
    let caller = &host.context.caller;
    job.failhard = job.failhard.or(host.opts().get("failhard").map(Value::is_truthy));
    let may_refer = by_reference && !host.keeps_all_results.load(Ordering::Relaxed);
    let entry = |jid: &Jid, minion: &MinionId, result: FullResult| {
        let stored = &result.redacted;
        let mut entry = map! { "retcode" => stored.retcode, "ending" => stored.status.name() };
        if !stored.status.has_returned() {
            entry.insert("failed", true);
        }
        // A step judges a run by these, so it need not look into the return.
        if by_reference {
            let RunSummary { changed_states, is_pending } = RunSummary::of(stored);
            entry.update(&map! { "changed" => changed_states > 0, "pending" => is_pending });
        }
        // A step shows a compile's errors in its comment.
        let is_errors = stored.is_state_run && stored.value.as_data().is_some_and(|data| data.as_map().is_none());
        if may_refer && !is_errors && !caller.budget.admits(&result) {
            entry.insert("ret", large_results::reference(jid, minion, stored));
        } else {
            entry.insert("ret", caller.reveal(result));
        }
        entry
    };
    let entries = host.context.gather(job.into_order(caller.user.name())?, entry)?;
    Ok(entries.into_iter().map(|(minion, entry)| (Value::from(&minion), entry)).collect())
}

fn runner(host: &Arc<MasterHost>, args: Runner) -> CallResult<Value> {
    let mut context = host.context.fork();
    context.caller.depth += 1;
    if context.caller.depth > DEEPEST {
        return Err(CallError::Failed(format!("runners call each other deeper than the limit of {DEEPEST}")));
    }
    let mut call = Call { function: args.name, args: args.arg.0, kwargs: args.kwarg.unwrap_or_default() };
    call.kwargs.update(&args.keywords.0);
    let position =
        RUNNERS.signature(&call.function).and_then(|runner| runner.keywords().position(|key| key == "saltenv"));
    if position.is_some_and(|position| position >= call.args.len()) {
        call.kwargs.get_or_insert_with("saltenv", || args.saltenv.into());
    }
    Ok(match context.call(MasterFunction::Runner, &call) {
        Ok(returned) if args.full_return => {
            map! { "return" => returned.value, "success" => returned.retcode == 0 }.into()
        }
        Err(error) if args.full_return => map! { "return" => error.to_string(), "success" => false }.into(),
        plain => plain?.value,
    })
}

fn wheel(host: &Arc<MasterHost>, Wheel { name, arguments, keywords, .. }: Wheel) -> CallResult {
    let call = Call { function: name, args: arguments.0, kwargs: keywords.0 };
    let context = host.context.fork();
    let failed = |error: CallError| Returned { value: error.to_string().into(), retcode: 1 };
    let Returned { value, retcode } = context.call(MasterFunction::Wheel, &call).unwrap_or_else(failed);
    let function = format!("wheel.{}", call.function);
    let user = context.caller.user.name();
    let value = map! { "fun" => function, "user" => user, "return" => value, "success" => retcode == 0 };
    Ok(Returned { value: value.into(), retcode })
}

fn wait_for_event(host: &Arc<MasterHost>, args: WaitForEvent) -> CallResult<Vec<Value>> {
    let WaitForEvent { tag, senders: mut missing, key, timeout } = args;
    let context = &host.context;
    let remark = format!("  waiting for {tag}");
    let mut events = context.master.events.subscribe("salt.wait_for_event", move |other| glob::matches(&tag, other));
    context.caller.remark(&remark);
    let mut seen = Vec::new();
    let listen = async {
        while !missing.is_empty()
            && let Some(event) = events.next().await
        {
            let named = event.data.get(key.as_str()).or_else(|| event.data.get("data")?.get(&key));
            seen.extend(
                missing.extract_if(.., |sender| named.is_some_and(|named| named.one_or_many().contains(sender))),
            );
        }
    };
    let _ = context
        .wait_unless_stopped(async { tokio::time::timeout(timeout, listen).await })
        .map_err(CallError::Failed)?;
    Ok(seen)
}

fn send(host: &Arc<MasterHost>, Send { tag, data, more: Keywords(mut all) }: Send) -> CallResult<bool> {
    all.update(&data.unwrap_or_default());
    host.context.publish(&tag, map! { "id" => host.opts().get("id"), "tag" => &tag, "data" => all }).map(|()| true)
}

fn list_functions(
    host: &Arc<MasterHost>,
    ListFunctions { prefixes: Rest(prefixes) }: ListFunctions,
) -> CallResult<Value> {
    let is_asked = |name: &str| prefixes.is_empty() || prefixes.iter().any(|prefix| name.starts_with(prefix));
    let mut names: Vec<&str> =
        natron_catalogue::resolver::names::<MasterHost>().filter(|name| is_asked(name)).collect();
    if names.is_empty() {
        names.extend(prefixes.iter().map(String::as_str).filter(|name| python::adds(host, name)));
    }
    Ok(names.into_iter().collect())
}
