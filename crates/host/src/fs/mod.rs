//! Files: read through [`View`](crate::View), changed through [`Host`].
//!
//! Reading follows symbolic links as any program does. Changing works on descriptors and follows a link only if no
//! unprivileged user can have aimed it at something that is not theirs; `place` has the rule.

mod change;
mod draft;
mod edit;
mod fingerprint;
mod flags;
mod hash;
mod inspect;
pub mod lines;
mod place;
mod read;
mod replace;
mod scratch;
mod stat;
pub mod stray;
#[cfg(test)]
mod tests;
mod tree;
mod xattr;

use std::io;
use std::path::Path;

pub use fingerprint::random_key;
pub use flags::FileFlags;
pub use hash::{Checksum, HashAlgorithm, Hasher};
pub use inspect::Inspected;
pub use read::{Entry, LARGEST_READ};
pub use replace::{TemporaryFile, WriteGroup};
pub use scratch::ScratchFolder;
pub use stat::{Attributes, DeviceNumber, FileKind, Links, Stat};
pub use xattr::ExtendedAttributes;

use crate::{AtPath, Host, HostResult};

/// Where the files are that a run's cached answers rest on: accounts, units and package databases.
const CACHED_FROM: [&str; 12] = [
    "/etc/passwd",
    "/etc/group",
    "/etc/shadow",
    "/etc/gshadow",
    "/etc/nsswitch.conf",
    "/etc/init.d",
    "/etc/systemd",
    "/run/systemd",
    "/lib/systemd",
    "/usr/lib/systemd",
    "/var/lib/dpkg",
    "/var/lib/rpm",
];

/// Names the path in the error of an operation that has several steps.
fn attempt<T>(path: &Path, operation: impl FnOnce() -> io::Result<T>) -> HostResult<T> {
    operation().at(path)
}

impl Host {
    fn change<T>(&self, path: &Path, operation: impl FnOnce() -> io::Result<T>) -> HostResult<T> {
        let result = attempt(path, operation);
        self.note_activity();
        if CACHED_FROM.iter().any(|place| path.starts_with(place)) {
            self.note_change();
        }
        result
    }
}

/// Turns "there is no such file" into `None`.
fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
