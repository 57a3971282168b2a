//! The steps of an orchestration: the states of the module `salt`.
//!
//! They run on the master, and reach the fleet through functions that only the master has.

mod actions;
mod master_states;
mod returns;
mod salt_function;
mod salt_state;

use natron_engine::{Library, Observer, fail};
use natron_model::CallResult;

pub fn register(library: &mut Library) {
    library.add(salt_state::plan).add(salt_function::plan);
    library.add_open(master_states::runner).add_open(master_states::wheel).add(master_states::wait_for_event);
}

fn require_master(state: Observer<'_>) -> CallResult<()> {
    if state.minion.has("saltutil.cmd") {
        return Ok(());
    }
    let function = state.chunk.full_function();
    fail(format!("Natron runs {function} only on the master: use natron-run state.orchestrate"))
}
