//! The states that send an event to the master. The function `event.send` is the minion's own.

mod actions;
mod states;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    states::register(library);
}
