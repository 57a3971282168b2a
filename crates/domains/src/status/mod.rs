//! How a machine is doing: its uptime, clock, load, memory and disks. Nothing here changes them.

mod disk;
mod functions;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    disk::register(&mut library.functions);
}
