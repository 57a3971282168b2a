//! Tar and zip archives. The code that reads and unpacks them is in [`natron_host::archive`].

mod actions;
mod arguments;
mod cache;
mod contents;
mod extraction;
mod functions;
mod options;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::extracted);
}
