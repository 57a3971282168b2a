//! Syncing the tree's own Python in the middle of a run.

use natron_engine::{Library, Observer, Outcome, Plan, Planned};
use natron_model::{Call, Keywords, arguments};
use natron_value::{Map, Value, map};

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
    SyncPillar for "saltutil.sync_pillar";
}

fn sync<'a>(state: Observer<'a>, function: &'static str, arguments: Keywords) -> Planned<'a> {
    let call = Call { kwargs: arguments.0, ..Call::new(function) };
    Ok(Plan::change(format!("{function} would have been run"), Map::new(), move |_| {
        let kind = function.trim_start_matches("saltutil.sync_");
        let (by_kind, comment) = match state.call(call)? {
            Value::Map(by_kind) => (by_kind, "Sync performed".to_owned()),
            files => (map! { kind => files }, format!("Updated {kind}.")),
        };
        let changes: Map = by_kind.iter().filter(|(_, files)| files.is_truthy()).collect();
        Ok(Outcome::changed(if changes.is_empty() { "No updates to sync" } else { &comment }, changes))
    }))
}
