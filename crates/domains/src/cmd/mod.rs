//! Users' own commands and scripts. Nobody knows what they change, so their states record an opaque change.

mod functions;
mod invocation;
mod script;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub use self::functions::as_typed;

pub(crate) fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
