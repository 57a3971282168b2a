//! The names of addresses in `/etc/hosts`.

mod functions;
mod states;
mod table;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
