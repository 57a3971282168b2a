//! The machine's time zone, and whether its hardware clock runs on UTC.

mod actions;
mod client;
mod functions;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::system);
    library.watch::<actions::SystemTimeZone>();
}
