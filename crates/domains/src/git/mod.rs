//! Git repositories and their settings.

mod actions;
mod client;
mod commands;
mod config;
mod functions;
mod latest;
mod remote;
mod repository;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    commands::register(&mut library.functions);
    library.add(latest::latest);
    states::register(library);
}
