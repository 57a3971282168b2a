//! The module `http`: requests that a tree or a user makes. The client is the host's, in `natron_host::http`.

mod functions;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
}
