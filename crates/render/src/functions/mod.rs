//! The `salt[...]` functions whose answers depend only on their arguments and on a render's [`Inputs`].

mod config;
mod grains;
pub(crate) mod hashutil;
mod log;
mod matching;
mod merging;
pub(crate) mod network;
pub(crate) mod paths;
mod pillar;
mod pkg;
pub(crate) mod random;
mod slsutil;
mod templates;
#[cfg(test)]
pub(crate) mod tests;
mod tree;

use std::sync::{Arc, LazyLock};

use natron_inputs::Inputs;
use natron_model::{CallError, CallResult, Registry};

pub(crate) type Context = Arc<Inputs>;

/// Every pure function, for templates and for the command line.
pub fn registry() -> &'static Registry<Arc<Inputs>> {
    static REGISTRY: LazyLock<Registry<Context>> = LazyLock::new(|| {
        let mut registry = Registry::default();
        config::register(&mut registry);
        grains::register(&mut registry);
        hashutil::register(&mut registry);
        log::register(&mut registry);
        matching::register(&mut registry);
        merging::register(&mut registry);
        network::register(&mut registry);
        paths::register(&mut registry);
        pillar::register(&mut registry);
        pkg::register(&mut registry);
        random::register(&mut registry);
        slsutil::register(&mut registry);
        templates::register(&mut registry);
        tree::register(&mut registry);
        registry
    });
    &REGISTRY
}

/// How many items or characters an argument may ask for.
pub(crate) const MOST_GENERATED: usize = 1 << 20;

/// Refuses to generate more than [`MOST_GENERATED`] of `what`.
pub(crate) fn check_size(count: impl TryInto<usize>, what: &str) -> CallResult<usize> {
    let count = count.try_into().ok().filter(|count| *count <= MOST_GENERATED);
    count.ok_or_else(|| CallError::failed(format!("the result would exceed the limit of {MOST_GENERATED} {what}")))
}
