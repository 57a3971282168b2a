//! accounts

pub mod functions;
pub mod group_states;
mod resources;
pub mod user_states;

use natron_engine::Library;

pub use self::resources::{group_exists, user_exists};

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    user_states::register(library);
    group_states::register(library);
}
