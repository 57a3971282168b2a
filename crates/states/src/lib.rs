//! State functions, and the engine that walks a low state and applies their plans.
//!
//! - `api` is what a state function is written against: it observes, and returns a plan.
//! - `library` holds the state functions, one module for each of Salt's state modules.
//! - `engine` decides which chunks run, and is the only code that applies a plan or knows of `test=True`.

mod api;
mod engine;
mod library;

pub use api::{Observer, Outcome, Plan, Planned, Thing, fail};
pub use engine::{
    Problem, Report, RunOptions, Severity, TreeCall, TreeStates, check, check_with_tree, run, run_barring,
};
pub use library::file::intent::{IntendedContent, IntendedFile, IntendedTemplate, intended_files};
use natron_model::Signature;

/// Every state function, aliases included, in alphabetical order.
pub fn signatures() -> impl Iterator<Item = (&'static str, &'static Signature)> {
    library::LIBRARY.signatures()
}

/// Whether the states of a module react to `watch` and `listen`.
pub fn has_mod_watch(module: &str) -> bool {
    library::LIBRARY.has_watcher(module)
}

pub(crate) use api::Library;
