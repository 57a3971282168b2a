//! The links that choose among several programs for one job, as `update-alternatives` keeps them.

mod actions;
mod arguments;
mod client;
mod functions;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::install).add(states::remove).add(states::set).add(states::auto);
    library.restore::<actions::Alternative>();
}
