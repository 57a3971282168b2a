//! The locales that are generated, and the system's default one.

mod actions;
mod client;
mod functions;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::present).add(states::system);
    library.watch::<actions::DefaultLocale>().watch::<client::Locale>();
}
