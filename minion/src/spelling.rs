//! Which declarations decide whether a typed argument of a minion's function is text.

use natron_model::{Call, Signature};
use natron_value::Value;

use crate::functions;

/// The signature of a call's function, and then those of the functions that it hands its other keywords to.
pub fn signatures_for(call: &Call) -> Vec<&'static Signature> {
    let Some(own) = functions::signature(&call.function) else { return Vec::new() };
    let mut signatures = vec![own];
    if call.function.starts_with("state.") {
        let shared = functions::documented_signatures().find(|(name, _)| *name == "state.*");
        signatures.extend(shared.map(|(_, options)| options));
    }
    if call.function == "state.single" {
        let wanted = call.kwargs.get("fun").or(call.args.first()).and_then(Value::as_str);
        let state = natron_states::signatures().find(|(name, _)| Some(*name) == wanted);
        signatures.extend(state.map(|(_, signature)| signature));
    }
    signatures
}
