//! Packages for Node.js, through `npm`.

mod actions;
mod client;
mod functions;
mod spec;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
