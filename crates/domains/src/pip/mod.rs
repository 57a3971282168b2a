//! pip

pub mod client;
pub mod functions;
pub mod states;
pub mod virtualenv_states;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    virtualenv_states::register(library);
}
