//! `event.send` and `event.wait`.

use natron_engine::{Library, Observer, Outcome, Planned, Proposal};
use natron_model::{Keywords, Unsupported, arguments};
use natron_value::{Map, Value, map};

use super::actions::FireEvent;

pub fn register(library: &mut Library) {
    library.add_open(send).add_open(wait).on_watch("event", send);
}

arguments! {
    /// Sends an event to the master, on every run.
    struct SendEvent for "event.send" | "event.fire_master" {
        /// The event's tag.
        name: String,
        /// Its data.
        data: Option<Map>,
        _preload: Unsupported,
        /// `True` to add the environment variables, or a list of those to add.
        with_env: Value = false,
        /// `True` to add the grains, or a list of those to add.
        with_grains: Value = false,
        /// `True` to add the pillar, or a list of the keys to add.
        with_pillar: Value = false,
        /// Whether to report the event as a change.
        show_changed: bool = true,
        /// Further keys of the data.
        more: Keywords,
    }

    /// Does what `event.send` does, but only when a state that it watches has changed.
    struct Wait for "event.wait" {
        /// As for `event.send`.
        _arguments: Keywords,
    }
}

fn wait(_: Observer<'_>, _: Wait) -> Planned<'_> {
    Ok(Proposal::nothing("").about_nothing())
}

fn send(_: Observer<'_>, args: SendEvent) -> Planned<'_> {
    let mut changes = Map::new();
    if args.show_changed {
        changes = map! { "tag" => &args.name, "data" => args.data.clone() };
    }
    let mut options = args.more.0;
    options.insert("with_env", args.with_env);
    options.insert("with_grains", args.with_grains);
    options.insert("with_pillar", args.with_pillar);
    let fire = FireEvent { tag: args.name, data: args.data, options };
    let proposal = Proposal::pending("Event would have been fired", changes.clone()).then(fire);
    // The engine turns this into a failure, with the same changes, if the event was not sent.
    Ok(proposal.done_with(|_| Ok(Outcome::changed("Event fired", changes))).about_nothing())
}
