//! Turns a tree's files into data and text: Salt's Jinja dialect, the shebang pipeline and the pure functions.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod functions;
pub mod gpg;
mod jinja;
mod pillar_secrets;
mod pipeline;
mod rendered;
mod renderer;
mod salt_filters;
pub use functions::registry as pure_functions;

pub use jinja::resident_mib;
pub use pillar_secrets::{Logger, guard_pillar, hold_message};
pub use renderer::{DataFile, Renderer};

/// Logs a warning. The render is then not shared, so that it is logged for every minion that it concerns.
#[expect(clippy::disallowed_macros, reason = "it keeps the render private")]
fn warn(inputs: &natron_inputs::Inputs, message: &str) {
    inputs.keep_private();
    tracing::warn!("{message}");
}
