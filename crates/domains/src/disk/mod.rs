//! `disk.*`: how full file systems are, and making and removing them. This domain has functions only.

mod devices;
mod usage;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    usage::register(&mut library.functions);
    devices::register(&mut library.functions);
}
