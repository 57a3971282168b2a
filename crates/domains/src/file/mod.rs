//! file

pub mod actions;
mod current;
pub mod functions;
pub mod states;

pub use current::current_text;
pub use functions::{Account, Mode, expand_home};
use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
