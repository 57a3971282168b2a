//! Files, as states see them and as a dry run simulates them.
//!
//! A state reads through a [`Disk`], and names a path as a [`PathResource`]. An action tells a dry run what it would
//! do to paths with the methods that this module adds to [`Simulator`](crate::Simulator).

mod content;
mod disk;
mod intent;
mod resource;
mod simulated;
mod sources;

use std::path::Path;

pub use content::Content;
pub use disk::{Disk, Node};
pub use intent::{IntendedContent, IntendedFile, IntendedTemplate};
pub use resource::{PathResource, PathState};
pub(crate) use simulated::SimulatedFiles;
pub use sources::Sources;

/// How many symbolic links the kernel follows in one path.
const MOST_LINKS: u32 = 40;

/// The root is its own parent.
pub fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
