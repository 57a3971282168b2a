//! The states that sync the tree's own Python in the middle of a run. The functions that they call are the minion's.

mod actions;
mod states;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    states::register(library);
}
