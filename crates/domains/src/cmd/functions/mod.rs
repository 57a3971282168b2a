//! `cmd.*`: running users' commands and scripts.

mod functions;
mod request;
mod script;
#[cfg(test)]
mod tests;

pub use functions::as_typed;
pub(crate) use functions::register;
