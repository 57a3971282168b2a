//! Turns a tree's files into data and text: Salt's Jinja dialect, the shebang pipeline and the pure functions.

mod functions;
mod jinja;
mod pipeline;
mod rendered;
mod renderer;
mod salt_filters;
pub use functions::registry as pure_functions;

pub use renderer::{DataFile, Renderer};
