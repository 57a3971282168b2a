//! Copying files from the tree or the web onto the machine. This domain has functions only.

mod cache;
mod functions;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    cache::register(&mut library.functions);
}
