//! What a state function is written against.
//!
//! A state function looks at the host through an [`Observer`], and returns a [`Plan`]: the [`Resource`]s that it
//! answers for, the [`Action`]s that would put them right, and the words to report. It changes nothing itself, and
//! never learns whether the run is a dry one. The engine applies the actions, or hands them a [`Simulator`].

mod action;
mod actor;
mod applied;
mod kinds;
mod library;
mod observer;
mod outcome;
mod parts;
mod plan;
mod recorder;
mod resource;
mod simulation;

pub(crate) use action::AnyAction;
pub use action::{Action, Opaque};
pub use actor::Actor;
pub use applied::{Applied, Ticket};
pub use kinds::{Findable, Restorable, Restorer, Wanted, Watch};
pub(crate) use library::StateFunction;
pub use library::{Aggregator, Context, Library};
pub use observer::Observer;
pub use observer::reaction_name;
pub(crate) use observer::{RunState, Scratch};
pub use outcome::{Outcome, fail};
pub use parts::Reports;
pub use plan::{Plan, Planned, Proposal};
pub use recorder::{Extent, FollowUp, Recorder, Step, Target};
pub use resource::{Resource, Resources};
pub(crate) use simulation::Simulation;
pub use simulation::Simulator;
