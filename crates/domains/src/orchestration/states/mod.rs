//! The steps of an orchestration. They reach the fleet through functions that only the master has.

mod function;
mod returns;
mod state;

use natron_engine::{Library, Observer, Outcome, Plan, Planned, fail};
use natron_model::{Call, CallResult, Keywords, OneOrMany, Verdict, arguments};
use natron_value::{Map, Value, map};

pub fn register(library: &mut Library) {
    library.add(state::plan).add(function::plan).add_open(runner).add(wait_for_event);
}

arguments! {
    /// In an orchestration, runs a runner on the master.
    struct Runner for "salt.runner" {
        /// The runner, such as `manage.up`.
        name: String,
        /// The environment, for a runner that takes one.
        saltenv: Option<String>,
        /// The runner's arguments. They can also stand under `arg` and `kwarg`.
        arguments: Keywords,
    }

    /// In an orchestration, waits until an event has come from each of a list of senders.
    struct WaitForEvent for "salt.wait_for_event" {
        /// A glob for the events' tag.
        name: String,
        /// The senders.
        id_list: OneOrMany<Value>,
        /// The key of the event's data that names its sender.
        event_id: String = "id",
        /// How many seconds to wait.
        timeout: f64 = 300,
        /// Only `master` is supported.
        node: String = "master",
    }
}

fn require_master(state: Observer<'_>) -> CallResult<()> {
    if state.minion.has("saltutil.cmd") {
        return Ok(());
    }
    let function = state.chunk.full_function();
    fail(format!("Natron runs {function} only on the master: use natron-run state.orchestrate"))
}

fn runner(state: Observer<'_>, args: Runner) -> Planned<'_> {
    require_master(state)?;
    let Runner { name, saltenv, arguments: Keywords(mut kwargs) } = args;
    kwargs.insert("saltenv", saltenv.as_deref().unwrap_or(state.environment()));
    let call = Call { kwargs, ..Call::new("saltutil.runner") }.arg(&name).kwarg("full_return", true);
    let plan = Plan::change(format!("Runner function '{name}' would be executed."), Map::new(), move |_| {
        let full = state.call(call)?;
        let succeeded = full.get("success").is_some_and(Value::is_truthy);
        let (verdict, verb) = if succeeded { (Verdict::Succeeded, "executed") } else { (Verdict::Failed, "failed") };
        Ok(Outcome::new(verdict, format!("Runner function '{name}' {verb}."), map! { "return" => full.get("return") }))
    });
    Ok(plan.unpredictable())
}

fn wait_for_event(state: Observer<'_>, args: WaitForEvent) -> Planned<'_> {
    require_master(state)?;
    let WaitForEvent { name, id_list: OneOrMany(senders), event_id, timeout, node } = args;
    if node != "master" {
        return fail(format!("salt.wait_for_event: Natron does not support the node '{node}'"));
    } else if !state.chunk.args.contains_key("id_list") {
        return fail("Missing parameter id_list for state salt.wait_for_event");
    }
    Ok(Plan::change(format!("Orchestration would wait for event '{name}'"), Map::new(), move |_| {
        let since = std::time::Instant::now();
        let call = Call::new("saltutil.wait_for_event").arg(name).arg(senders.clone()).arg(event_id).arg(timeout);
        let seen = state.call(call)?;
        let missing = senders.iter().filter(|sender| !seen.one_or_many().contains(sender));
        let missing: Vec<_> = missing.map(Value::to_string).collect();
        let changes = if seen.is_truthy() {
            map! { "minions_seen" => seen }
        } else {
            Map::new()
        };
        Ok(if missing.is_empty() {
            Outcome::changed(format!("All events seen in {:.3} seconds.", since.elapsed().as_secs_f64()), changes)
        } else {
            let comment = format!("Timeout value reached.\nNo event came from: {}", missing.join(", "));
            Outcome::failed(comment).with_changes(changes)
        })
    }))
}
