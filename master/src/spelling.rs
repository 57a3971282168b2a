//! Keeping the spelling of text arguments in the calls that the master reads from text.

use std::sync::OnceLock;

use natron_model::{Call, Signature};

type Lookup = fn(&Call) -> Vec<&'static Signature>;

static OF_MINIONS: OnceLock<Lookup> = OnceLock::new();

/// Tells the master how the minion's functions are declared, which only the program that holds both knows.
pub fn learn_minion_signatures(lookup: Lookup) {
    OF_MINIONS.get_or_init(|| lookup);
}

pub(crate) fn minion_signatures_for(call: &Call) -> Vec<&'static Signature> {
    OF_MINIONS.get().map(|lookup| lookup(call)).unwrap_or_default()
}

/// The signature of a runner or a wheel function.
pub(crate) fn signatures_for(call: &Call) -> Vec<&'static Signature> {
    crate::runners::signature(&call.function).into_iter().collect()
}
