//! Turns a tree's files into data and text: Salt's Jinja dialect, the shebang pipeline and the pure functions.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod ahead;
mod functions;
pub mod gpg;
mod jinja;
mod logging;
mod pillar_secrets;
mod pipeline;
mod rendered;
mod renderer;
mod salt_filters;
mod stateconf;
pub use ahead::RenderAhead;
pub use functions::registry as pure_functions;

pub use jinja::resident_mib;
use logging::warn;
pub use pillar_secrets::{Logger, guard_pillar, hold_message, note_pillar_secret};
pub use renderer::{DataFile, Renderer};
