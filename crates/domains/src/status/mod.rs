//! How a machine is doing: its uptime, clock, load, memory, counters and processes. Nothing here changes them.

mod activity;
mod counters;
mod functions;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    counters::register(&mut library.functions);
    activity::register(&mut library.functions);
}
