//! Telling from a file's metadata that it has not changed.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nix::fcntl::AtFlags;
use nix::sys::stat::fstatat;
use serde::{Deserialize, Serialize};

/// A file written this recently could be written again without a new timestamp, so its stamp is not trusted.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// Changes whenever the content of a file, folder or link may have.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Stamp {
    inode: (u64, u64),
    pub size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Stamp { inode: (metadata.dev(), metadata.ino()), size: metadata.len(), changed }
    }

    /// `None` if nothing can be seen at the path. A link is not followed.
    pub fn at(path: &Path) -> Option<Stamp> {
        std::fs::symlink_metadata(path).ok().as_ref().map(Stamp::of)
    }

    /// Like [`Stamp::at`], and spares the kernel the walk to the folder.
    #[allow(clippy::useless_conversion, reason = "the fields are narrower on some machines")]
    pub fn within(folder: &OwnedFd, name: &OsStr) -> Option<Stamp> {
        let stat = fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW).ok()?;
        Some(Stamp {
            inode: (stat.st_dev.into(), stat.st_ino.into()),
            size: stat.st_size.try_into().ok()?,
            changed: (stat.st_ctime.into(), stat.st_ctime_nsec.into()),
        })
    }

    /// Whether any change after `now` gives another stamp.
    pub fn is_settled(&self, now: SystemTime) -> bool {
        self.changed() < now - SETTLING_TIME
    }

    pub fn device(&self) -> u64 {
        self.inode.0
    }

    pub fn changed(&self) -> SystemTime {
        let (seconds, nanoseconds) = self.changed;
        let since_epoch = Duration::new(seconds.try_into().unwrap_or(0), nanoseconds.try_into().unwrap_or(0));
        UNIX_EPOCH.checked_add(since_epoch).unwrap_or(UNIX_EPOCH)
    }
}
