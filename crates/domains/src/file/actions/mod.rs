//! The changes that states make to files, folders and links. Other domains use these too.

mod attributes;
mod check;
mod content;
mod download;
mod paths;

pub use attributes::{SetAttributes, SetTimes};
pub use check::{CheckCommands, CheckContent};
pub use content::{EditFile, WriteFile};
pub(super) use download::CacheDownload;
pub use paths::{CopyPath, MakeDirs, MakeSymlink, RemovePath, RenamePath};
