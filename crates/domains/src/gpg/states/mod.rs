//! The `gpg` states.

mod absent;
mod present;

use natron_engine::Library;

use super::actions::{KeySet, PublicKey};

pub fn register(library: &mut Library) {
    library.add(present::present).add(absent::absent);
}

/// The keys that a state is about: those of `keys`, or else the one that it is named after.
fn named_keys(set: &KeySet, name: &str, keys: &[String]) -> Vec<PublicKey> {
    let names = if keys.is_empty() { vec![name.to_owned()] } else { keys.to_vec() };
    names.into_iter().map(|name| PublicKey { set: set.clone(), name }).collect()
}
