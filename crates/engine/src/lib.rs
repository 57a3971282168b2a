//! The engine that runs states, and the types that a domain is written against.
//!
//! - `api`: a state function observes, and returns a plan of actions. Start there.
//! - [`files`] and [`command`] are the two things that most domains and the engine itself work with.
//! - `run` decides which chunks run. It is the only code that applies an action or knows of `test=True`.

mod api;
pub mod command;
pub mod files;
mod run;

pub use api::*;
pub use run::{
    Executor, OwedReactions, Problem, Report, RunOptions, Runner, Severity, Trace, TreeCall, TreeStates, is_hidden,
};
