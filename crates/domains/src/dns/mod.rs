//! Looking up names, and serial numbers for zone files: the modules `dig` and `dnsutil`.

mod lookup;
mod serial;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    lookup::register(&mut library.functions);
    serial::register(&mut library.functions);
}
