//! `disk.*`: how full file systems are, making and removing them, and the drives below them. This domain has functions only.

mod blockdev;
mod devices;
mod drives;
mod iostat;
mod usage;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    usage::register(&mut library.functions);
    devices::register(&mut library.functions);
    blockdev::register(&mut library.functions);
    drives::register(&mut library.functions);
    library.functions.add(iostat::iostat);
}
