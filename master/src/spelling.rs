//! Keeping the spelling of text arguments in the calls that the master reads from text.

use natron_model::{Call, Signature};

/// The signature of a runner or a wheel function.
pub(crate) fn signatures_for(call: &Call) -> Vec<&'static Signature> {
    crate::runners::signature(&call.function).into_iter().collect()
}
