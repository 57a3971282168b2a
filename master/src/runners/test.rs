//! `test.*`: runners for trying out orchestrations and reactions.

use std::time::Duration;

use natron_model::{Keywords, Registry, Rest, arguments};
use natron_value::{Value, map};

use super::RunnerContext;

arguments! {
    /// Returns its arguments.
    struct Arg for "test.arg" {
        /// Any positional arguments.
        args: Rest<Value>,
        /// Any keyword arguments.
        kwargs: Keywords,
    }

    /// Waits, and returns `True`.
    struct Sleep for "test.sleep" {
        /// How many seconds.
        s_time: Duration = 10,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(|_, Arg { args, kwargs }| Ok(map! { "args" => args.0, "kwargs" => kwargs.0 }));
    registry.add(|_, Sleep { s_time }| {
        std::thread::sleep(s_time);
        Ok(true)
    });
}
