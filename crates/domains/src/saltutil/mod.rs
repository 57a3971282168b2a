//! saltutil

pub mod states;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    states::register(library);
}
