//! Compiles pillar, top files and SLS into ordered low chunks.

use std::sync::Arc;

use natron_model::{CompileRequest, Compiled, Diagnostic, Diagnostics, Inputs, LowState, PillarRequest};
use natron_value::{Map, Value};

/// The minion's pillar. `inputs` serves `pillar_roots`.
pub fn pillar(_inputs: &Arc<Inputs>, _request: &PillarRequest) -> Result<Map, Diagnostics> {
    Err(Diagnostic::new("pillar cannot be compiled yet").into())
}

/// Compiles states as far as the request's layer. `inputs` serves `file_roots` and holds the pillar.
pub fn states(_inputs: &Arc<Inputs>, _request: &CompileRequest) -> Result<Compiled, Diagnostics> {
    Err(Diagnostic::new("states cannot be compiled yet").into())
}

/// The list that `state.show_lowstate` returns.
pub fn show_chunks(_low: &LowState, _has_mod_watch: &dyn Fn(&str) -> bool) -> Value {
    Value::List(Vec::new())
}
