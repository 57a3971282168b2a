//! The states that manage the minion's beacons, and what the built-in beacons measure. The `beacons` functions are the
//! minion's own.

mod entry;
pub mod readings;
pub mod settings;
mod states;

use natron_engine::Library;

pub(crate) fn register(library: &mut Library) {
    library.add_open(states::present).add(states::absent).add(states::enabled).add(states::disabled);
}
