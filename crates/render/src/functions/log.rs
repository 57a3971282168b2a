//! Writing to the log of the process that renders.

use natron_model::{Registry, arguments};
use natron_value::Value;

use super::Context;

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
            registry.add(|_, $name { message }| {
                tracing::$level!("{message}");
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
