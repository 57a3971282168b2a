//! The zones and services of firewalld.

mod actions;
mod client;
mod functions;
mod restore;
mod settings;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::present).add(states::service);
    library.restore::<client::DefaultZone>().watch::<client::Object>();
}
