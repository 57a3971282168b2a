//! Packages and their repositories, on apt, dnf and zypper: `pkg.*` and `pkgrepo.*`.
//!
//! - `client` runs the tools, and reads and edits their files.
//! - `manager` has what is the same for all: which version to take, and what a transaction has changed.
//! - `functions`, and `states` with their `actions` and `resources`, build on that.
//! - `repository` has the functions, states and actions for repositories.

mod actions;
mod arguments;
mod client;
mod functions;
mod manager;
mod repository;
mod resources;
mod restore;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub(crate) use self::client::{LockFile, when_unlocked};
pub(crate) use self::resources::Package;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    repository::register(library);
    library.restore::<Package>().restore::<resources::PackageHold>();
}
