//! Sending an event to the master.

use natron_engine::{Library, Observer, Outcome, Plan, Planned};
use natron_model::{Call, Keywords, Unsupported, Verdict, arguments};
use natron_value::{Map, Value, map};

pub fn register(library: &mut Library) {
    library.add_open(send).add_open(|_, _: Wait| Ok(Plan::nothing(""))).on_watch("event", send);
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

fn send(state: Observer<'_>, args: SendEvent) -> Planned<'_> {
    let changes = if args.show_changed {
        map! { "tag" => &args.name, "data" => args.data.clone() }
    } else {
        Map::new()
    };
    let call = Call { kwargs: args.more.0, ..Call::new("event.send").arg(args.name).arg(args.data) };
    let call = call
        .kwarg("with_env", args.with_env)
        .kwarg("with_grains", args.with_grains)
        .kwarg("with_pillar", args.with_pillar);
    Ok(Plan::change("Event would have been fired", changes.clone(), move |_| {
        if !state.call(call)?.is_truthy() {
            return Ok(Outcome::new(Verdict::Failed, "The event was not sent, since there is no master", changes));
        }
        Ok(Outcome::changed("Event fired", changes))
    }))
}
