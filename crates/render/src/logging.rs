//! Logging from a render.
#![expect(clippy::disallowed_methods, reason = "what logs here keeps its render private")]

/// Logs a warning. The render is then not shared, so that it is logged for every minion that it concerns.
pub fn warn(inputs: &natron_inputs::Inputs, message: &str) {
    inputs.keep_private();
    if !inputs.is_trial() {
        tracing::warn!("{message}");
    }
}
