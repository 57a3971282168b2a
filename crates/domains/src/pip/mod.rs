//! Python's packages and virtual environments: `pip.*` and `virtualenv.*`.

mod actions;
mod arguments;
mod client;
mod functions;
mod resources;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
