//! This machine's interfaces, addresses and routes, and whether it reaches another. Nothing here changes them.

mod connect;
mod describe;
mod functions;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.functions.add(connect::connect);
}
