//! The options and sections of INI files.
//!
//! An edit changes the lines of the options and sections that it names. All others stay as they were written.

mod document;
mod entries;
mod functions;
mod section;
mod states;
mod syntax;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
