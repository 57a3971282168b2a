//! The changes that states make to files, folders and links. Other domains use these too.

mod attributes;
mod content;
mod paths;

pub use attributes::{SetAttributes, SetTimes};
pub use content::{EditFile, WriteFile};
pub use paths::{CopyPath, MakeDirs, MakeSymlink, RemovePath, RenamePath};
