//! Ruby's packages, through `gem`.

mod actions;
mod client;
mod functions;
mod requirement;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
