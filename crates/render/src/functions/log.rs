//! Writing to the log of the process that renders.

use natron_model::{Registry, Scope, Secrets, arguments};
use natron_value::Value;

use super::Context;

/// The message without pillar's secrets. It is worked out only if the level is on.
fn redacted(inputs: &Context, message: &Value) -> String {
    inputs.keep_private();
    let keys = inputs.get(Scope::Opts, "secret_keys").unwrap_or_default();
    let mut secrets = Secrets::new(&keys.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>());
    secrets.learn(&inputs.all(Scope::Pillar));
    secrets.redactor().text(&message.to_string())
}

macro_rules! levels {
    ($($(#[doc = $doc:literal])* $name:ident for $($function:literal)|+ => $level:ident;)*) => {
        arguments! {$(
            $(#[doc = $doc])*
            struct $name for $($function)|+ {
                /// What to write.
                message: Value,
            }
        )*}

        pub fn register(registry: &mut Registry<Context>) {$(
            registry.add(|inputs, $name { message }| {
                tracing::$level!("{}", redacted(inputs, &message));
                Ok(true)
            });
        )*}
    };
}

levels! {
    /// Logs a message at the debug level.
    AtDebug for "log.debug" => debug;
    /// Logs a message at the info level.
    AtInfo for "log.info" => info;
    /// Logs a warning.
    AtWarning for "log.warning" => warn;
    /// Logs an error.
    AtError for "log.error" | "log.critical" | "log.exception" => error;
}
