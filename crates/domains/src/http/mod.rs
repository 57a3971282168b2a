//! The module `http`: requests that a tree or a user makes. The client is the host's, in `natron_host::http`.

mod expectation;
mod functions;
mod request;
mod states;
#[cfg(test)]
mod tests;
mod xml;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
