//! The zones and services of firewalld.

mod actions;
mod client;
mod functions;
mod settings;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::present).add(states::service);
}
