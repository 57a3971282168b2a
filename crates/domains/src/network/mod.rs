//! This machine's name, interfaces, addresses, routes and sockets, and whether it reaches another.

mod connect;
mod describe;
mod functions;
mod host_name;
mod reach;
mod rings;
mod sockets;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    reach::register(&mut library.functions);
    rings::register(&mut library.functions);
    sockets::register(&mut library.functions);
    library.functions.add(connect::connect).add(host_name::mod_hostname);
}
