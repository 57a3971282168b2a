//! The private folder that an archive is unpacked in, and moving its content into place.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use tempfile::TempDir;

use super::Member;
use crate::accounts::current_uid;
use crate::fs::{Links, Stat};
use crate::{AtPath, Host, HostError, HostResult};

/// What becomes of a file that the archive has too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Existing {
    Replace,
    Keep,
    KeepNewer,
}

/// Removed when dropped.
pub(super) struct Staging {
    folder: TempDir,
    handle: File,
}

impl Staging {
    /// Inside the target, so that moving is renaming.
    pub fn inside(host: &Host, target: &Path) -> HostResult<Staging> {
        if let Some(reason) = host.refusal(target, Links::Follow) {
            return Err(HostError::other(reason));
        }
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(".natron-").permissions(private).tempdir_in(target).at(target)?;
        let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW;
        let handle = File::options().read(true).custom_flags(flags.bits()).open(folder.path()).at(target)?;
        let stat = Stat::from(handle.metadata().at(target)?);
        if stat.uid != current_uid() || stat.mode & 0o022 != 0 {
            return Err(HostError::other(format!("{}: unable to make a private folder there", target.display())));
        }
        let staging = Staging { folder, handle };
        fs::create_dir(staging.content()).at(target)?;
        Ok(staging)
    }

    /// Where to unpack. It is one level down, since an archive may set the mode and owner of its root.
    /// The path goes by descriptor, because the target's owner could put a link in the folder's place.
    pub fn content(&self) -> PathBuf {
        let pinned = PathBuf::from(format!("/proc/self/fd/{}", self.handle.as_raw_fd()));
        if pinned.exists() { &pinned } else { self.folder.path() }.join("content")
    }

    /// Merges folders, and replaces all else. A link in the target is replaced and never entered.
    pub fn move_to(self, host: &Host, target: &Path, members: &[Member], existing: Existing) -> HostResult<()> {
        let content = self.folder.path().join("content");
        let listed: HashSet<PathBuf> = members.iter().map(Member::path).collect();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for name in host.list_dir(self.content().join(&folder))? {
                let path = folder.join(name);
                let (from, to) = (content.join(&path), target.join(&path));
                match (host.lstat(self.content().join(&path))?, host.lstat(&to)?) {
                    (Some(new), Some(old)) if new.is_dir() && old.is_dir() => {
                        if existing == Existing::Replace && listed.contains(&path) {
                            host.set_attributes(&to, new.attributes(), Links::NoFollow)?;
                        }
                        folders.push(path);
                    }
                    (_, Some(_)) if existing == Existing::Keep => {}
                    (Some(new), Some(old)) if existing == Existing::KeepNewer && old.mtime >= new.mtime => {}
                    _ => host.rename(from, to)?,
                }
            }
        }
        Ok(())
    }
}
