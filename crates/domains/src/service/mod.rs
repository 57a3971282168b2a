//! service

pub mod functions;
pub mod states;
pub mod systemd;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
