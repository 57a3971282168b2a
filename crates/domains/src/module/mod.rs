//! `module.run`: calling execution functions from a state. Nobody knows what they change, so the change is opaque.

mod calls;
mod states;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    states::register(library);
}
