//! The modules, sites and configuration files of Apache, as Debian enables them.

mod functions;
mod item;
mod states;
mod switch;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
