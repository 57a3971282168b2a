//! `salt.runner`, `salt.wheel` and `salt.wait_for_event`, the steps that send no job to minions.

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_model::{Keywords, OneOrMany, arguments};
use natron_value::{Map, Value, map};

use super::actions::{AwaitEvents, CallRunner, SeenEvents};
use super::require_master;

arguments! {
    /// In an orchestration, runs a runner on the master.
    pub struct SaltRunner for "salt.runner" {
        /// The runner, such as `manage.up`.
        name: String,
        /// The environment, for a runner that takes one.
        saltenv: Option<String>,
        /// The runner's arguments. They can also stand under `arg` and `kwarg`.
        arguments: Keywords,
    }

    /// In an orchestration, runs a wheel function on the master.
    pub struct SaltWheel for "salt.wheel" {
        /// The function, such as `key.accept`.
        name: String,
        /// Its arguments, such as `match`.
        arguments: Keywords,
    }

    /// In an orchestration, waits until an event has come from each of a list of senders.
    pub struct WaitForEvent for "salt.wait_for_event" {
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

pub fn runner(state: Observer<'_>, args: SaltRunner) -> Planned<'_> {
    require_master(state)?;
    let SaltRunner { name, saltenv, arguments: Keywords(mut arguments) } = args;
    arguments.insert("saltenv", saltenv.as_deref().unwrap_or(state.environment()));
    call_on_master("Runner", CallRunner { through: "saltutil.runner", name, arguments })
}

pub fn wheel(state: Observer<'_>, SaltWheel { name, arguments: Keywords(arguments) }: SaltWheel) -> Planned<'_> {
    require_master(state)?;
    call_on_master("Wheel", CallRunner { through: "saltutil.wheel", name, arguments })
}

fn call_on_master<'a>(kind: &str, action: CallRunner) -> Planned<'a> {
    let subject = format!("{kind} function '{}'", action.name);
    let mut proposal = Proposal::pending(format!("{subject} would be executed."), Map::new());
    let ticket = proposal.push(action);
    let proposal = proposal.done_with(move |applied| {
        let returned = applied.output(ticket)?;
        let changes = map! { "return" => returned.value };
        if !returned.succeeded {
            return Ok(Outcome::failed(format!("{subject} failed.")).with_changes(changes));
        }
        Ok(Outcome::changed(format!("{subject} executed."), changes))
    });
    Ok(proposal.about_nothing())
}

pub fn wait_for_event(state: Observer<'_>, args: WaitForEvent) -> Planned<'_> {
    require_master(state)?;
    let WaitForEvent { name, id_list: OneOrMany(senders), event_id, timeout, node } = args;
    if node != "master" {
        return fail(format!("salt.wait_for_event: Natron does not support the node '{node}'"));
    }
    if !state.chunk.args.contains_key("id_list") {
        return fail("Missing parameter id_list for state salt.wait_for_event");
    }
    let mut proposal = Proposal::pending(format!("Orchestration would wait for event '{name}'"), Map::new());
    let seen = proposal.push(AwaitEvents { tag: name, senders: senders.clone(), sender_key: event_id, timeout });
    Ok(proposal.done_with(move |applied| Ok(outcome_of_wait(&senders, applied.output(seen)?))).about_nothing())
}

fn outcome_of_wait(expected: &[Value], seen: SeenEvents) -> Outcome {
    let missing = expected.iter().filter(|sender| !seen.senders.one_or_many().contains(sender));
    let missing: Vec<_> = missing.map(Value::to_string).collect();
    let mut changes = Map::new();
    if seen.senders.is_truthy() {
        changes.insert("minions_seen", seen.senders);
    }
    if !missing.is_empty() {
        let comment = format!("Timeout value reached.\nNo event came from: {}", missing.join(", "));
        return Outcome::failed(comment).with_changes(changes);
    }
    Outcome::changed(format!("All events seen in {:.3} seconds.", seen.waited.as_secs_f64()), changes)
}
