//! What the domains share that put questions to a server through its client program.

use natron_host::Output;
use natron_model::Returned;
use natron_value::Value;

/// What `read` makes of a client's output, or `empty` if the client failed.
///
/// Templates ask before the server is set up, and count on an empty answer then. As a job, the call fails.
pub fn answer_or(output: Output, read: fn(&str) -> Value, empty: Value) -> Returned {
    match output.checked() {
        Ok(printed) => read(&printed).into(),
        Err(error) => {
            tracing::warn!("{error}");
            Returned { value: empty, retcode: 1 }
        }
    }
}
