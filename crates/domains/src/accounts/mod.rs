//! accounts

pub mod functions;
pub mod group_states;
pub mod user_states;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    user_states::register(library);
    group_states::register(library);
}
