//! Custom grains, which a minion keeps in the `grains` file beside its config.
//!
//! The functions that only read grains are pure ones, in `natron_render`.

mod actions;
mod edit;
mod file;
mod functions;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub(crate) use self::file::replace_grains;
pub use self::file::{LARGEST_FILE, LARGEST_REPORT, check_size};

pub(crate) fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.restore::<actions::Grain>();
}
