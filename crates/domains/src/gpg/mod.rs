//! OpenPGP, through the `gpg` program: keyrings, signatures, and the decryption behind the renderer `gpg`.

mod actions;
mod claims;
mod client;
mod functions;
mod key;
mod keyring;
mod render;
mod states;
#[cfg(test)]
mod tests;
mod verify;

use natron_engine::Library;
pub use render::{Render, render};
pub use verify::{Verification, verify};

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
