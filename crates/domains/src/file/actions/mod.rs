//! The changes that states make to files, folders and links. Other domains use these too.

mod attributes;
mod check;
mod content;
mod download;
mod marks;
mod nodes;
mod paths;

pub use attributes::{SetAttributes, SetTimes};
pub use check::{CheckCommands, CheckContent};
pub use content::{EditFile, WriteFile, WriteFiles};
pub use download::DropCachedCopy;
pub(super) use download::{CacheDownload, StoreInCache};
pub(super) use marks::{FlagsOf, LabelOf, SetFlags, SetLabel, persist_label, set_flags};
pub(super) use nodes::{MakeHardLink, MakeNode};
pub use paths::{CopyPath, MakeDirs, MakeSymlink, RemoveBelow, RemovePath, RenamePath};
