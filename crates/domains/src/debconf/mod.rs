//! The answers that Debian's packages are configured with.

mod actions;
mod client;
mod functions;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub(crate) use self::actions::LoadSelections;
pub(crate) use self::client::LOCKS;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::set).add(states::set_file);
    library.watch::<actions::DebconfQuestion>();
}
