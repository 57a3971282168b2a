//! What a state function is written against.
//!
//! A state function looks at the host through an [`Observer`] and returns a [`Plan`]. It changes nothing itself
//! and never learns whether the run is a dry one: the engine shows the plan's preview or takes its step.
//! `library/environ.rs` is a short example.

mod forecast;
mod observer;
mod plan;
mod registry;

pub(crate) use forecast::Forecast;
pub use forecast::Thing;
pub use observer::Observer;
pub(crate) use observer::{RunState, Scratch, call_on};
pub use plan::{Outcome, Plan, Planned, fail};
pub(crate) use registry::{Library, StateFunction};
