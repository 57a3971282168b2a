//! Git repositories and their settings.

mod actions;
mod client;
mod commands;
mod config;
mod functions;
mod history;
mod latest;
mod remote;
mod repository;
mod settings;
mod states;
#[cfg(test)]
mod tests;
mod worktrees;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    commands::register(&mut library.functions);
    history::register(&mut library.functions);
    settings::register(&mut library.functions);
    worktrees::register(&mut library.functions);
    library.add(latest::latest);
    states::register(library);
}
