//! What the domains share that put questions to a server through its client program.

use natron_engine::Context;
use natron_host::Output;
use natron_model::{Call, CallResult, Returned};
use natron_value::Value;

/// An argument's value, or else that of the config option `key`.
pub fn given_or_configured(context: &Context, given: Option<Value>, key: &str) -> CallResult<Option<String>> {
    let value = match given.filter(Value::is_truthy) {
        Some(given) => given,
        None => context.minion.call(&Call::new("config.option").arg(key))?.value,
    };
    Ok(value.is_truthy().then(|| value.to_string()))
}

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
