//! `saltutil.sync_all` and its kin.

use natron_engine::{Library, Observer, Outcome, Planned, Proposal};
use natron_model::{Keywords, arguments};
use natron_value::{Map, Value, map};

use super::actions::SyncPython;

/// Declares and registers a state for each function.
macro_rules! syncs {
    ($($name:ident for $function:literal;)*) => {
        arguments! {$(
            /// Calls the execution function of this name. A run has synced by itself when it starts.
            struct $name for $function {
                /// Has no effect.
                _name: Value,
                /// The function's arguments.
                arguments: Keywords,
            }
        )*}

        pub fn register(library: &mut Library) {
            $(library.add_open(|state, args: $name| sync(state, $function, args.arguments));)*
        }
    };
}

syncs! {
    SyncAll for "saltutil.sync_all";
    SyncModules for "saltutil.sync_modules";
    SyncStates for "saltutil.sync_states";
    SyncGrains for "saltutil.sync_grains";
    SyncUtils for "saltutil.sync_utils";
    SyncRenderers for "saltutil.sync_renderers";
    SyncReturners for "saltutil.sync_returners";
    SyncBeacons for "saltutil.sync_beacons";
    SyncPillar for "saltutil.sync_pillar";
}

fn sync<'a>(_: Observer<'a>, function: &'static str, Keywords(arguments): Keywords) -> Planned<'a> {
    let kind = function.trim_start_matches("saltutil.sync_");
    let mut proposal = Proposal::pending(format!("{function} would have been run"), Map::new());
    let synced = proposal.push(SyncPython { kind, arguments });
    Ok(proposal.done_with(move |applied| Ok(outcome(kind, applied.output(synced)?))).about_nothing())
}

fn outcome(kind: &str, synced: Value) -> Outcome {
    let (mut changes, comment) = match synced {
        Value::Map(by_kind) => (by_kind, "Sync performed".to_owned()),
        modules => (map! { kind => modules }, format!("Updated {kind}.")),
    };
    changes.retain(|_, modules| modules.is_truthy());
    if changes.is_empty() {
        return Outcome::unchanged("No updates to sync");
    }
    Outcome::changed(comment, changes)
}
