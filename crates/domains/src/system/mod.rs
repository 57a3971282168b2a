//! The `system` functions for the machine's clock and description. Those that stop it are in `power`.

mod clock;
mod description;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    clock::register(&mut library.functions);
    description::register(&mut library.functions);
}
