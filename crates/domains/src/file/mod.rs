//! Files, folders and links.
//!
//! A state looks at a [`Disk`](natron_engine::files::Disk), and proposes some of the [`actions`]. Other domains that
//! keep a file use the same actions, so a dry run sees their edits and those of the file states together.

pub mod actions;
mod arguments;
mod current;
mod entries;
mod functions;
mod planning;
pub mod states;
#[cfg(test)]
mod tests;

pub use arguments::{Account, Mode, expand_home};
pub use current::current_text;
pub use entries::{Entries, EntryFile, EntryFormat, plan_entries};
use natron_engine::Library;
pub use planning::path_id;
pub use states::access::Access;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
