//! ssh

pub mod auth_states;
pub mod functions;
pub mod known_hosts_states;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    auth_states::register(library);
    known_hosts_states::register(library);
}
