//! The states that manage the minion's schedule. The `schedule` functions are the minion's own.

mod job;
mod states;

use natron_engine::Library;

pub(crate) use self::job::check;

pub fn register(library: &mut Library) {
    library.add_open(states::present).add(states::absent).add(states::enabled).add(states::disabled);
}
