//! Writing to the log of the process that renders.
#![expect(clippy::disallowed_methods, reason = "`write` keeps the render private")]

use natron_model::{Registry, arguments};
use natron_value::{Value, map};
use tracing::Level;

use super::Context;
use crate::pillar_secrets::{self, Logger};

/// Logs a message without the secrets in it.
fn write(inputs: &Context, log: Logger, message: &Value) {
    inputs.keep_private();
    if inputs.is_trial() {
        return;
    }
    let Some(text) = pillar_secrets::hold_message(log, message.to_string()) else { return };
    let mut secrets = inputs.no_secrets_yet();
    inputs.teach(&mut secrets);
    secrets.learn_arguments(&map! { "message" => message });
    inputs.follow_trail(&mut secrets);
    log(&secrets.redactor().text(&text));
}

macro_rules! levels {
    ($($(#[doc = $doc:literal])* $name:ident for $($function:literal)|+ => $level:ident;)*) => {
        arguments! {$(
            $(#[doc = $doc])*
            #[nature(read_only, reads_pillar, carries_undefined)]
            struct $name for $($function)|+ {
                /// What to write.
                message: Value,
            }
        )*}

        pub fn register(registry: &mut Registry<Context>) {$(
            registry.add(|inputs, $name { message }| {
                if tracing::enabled!(Level::$level) {
                    write(inputs, |text| tracing::event!(Level::$level, "{text}"), &message);
                }
                Ok(true)
            });
        )*}
    };
}

levels! {
    /// Logs a message at the debug level.
    AtDebug for "log.debug" => DEBUG;
    /// Logs a message at the info level.
    AtInfo for "log.info" => INFO;
    /// Logs a warning.
    AtWarning for "log.warning" => WARN;
    /// Logs an error.
    AtError for "log.error" | "log.critical" | "log.exception" => ERROR;
}
