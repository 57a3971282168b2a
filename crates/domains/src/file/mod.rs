//! Files, folders and links.
//!
//! A state looks at a [`Disk`](natron_engine::files::Disk), and proposes some of the [`actions`]. Other domains that
//! keep a file use the same actions, so a dry run sees their edits and those of the file states together.

pub mod actions;
mod arguments;
mod backups;
mod current;
mod entries;
mod functions;
mod marks;
mod nodes;
mod planning;
mod pruning;
mod states;
#[cfg(test)]
mod tests;

pub use arguments::{Account, Mode, expand_home};
pub use current::current_text;
pub use entries::{DescribedEntries, EntryFile, EntryFormat, plan_entries};
pub use functions::expand_glob;
use natron_engine::Library;
pub use planning::{absolute, path_id, plan_path};
pub use states::access::OwnerAndMode;
pub use states::clean::PathPatterns;
pub use states::managed::write::{FileBody, FileWriter, backup_folder, not_created};

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.restore::<actions::FlagsOf>();
}
