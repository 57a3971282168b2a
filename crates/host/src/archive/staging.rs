//! The private folder that an archive is unpacked in, and moving its content into place.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use tempfile::TempDir;

use super::{ArchiveMember, inheritance};
use crate::accounts::current_uid;
use crate::fs::{FileKind, Links, Stat};
use crate::{AtPath, Host, HostError, HostResult, View};

const SETGID: u32 = 0o2000;

/// What becomes of a file that the archive has too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Existing {
    Replace,
    Keep,
    KeepNewer,
}

/// The folder is removed when this is dropped.
pub(super) struct Staging {
    folder: TempDir,
    handle: File,
}

impl Staging {
    /// It is made inside the target, so that moving its content into place takes only renames.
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

    /// Makes a stand-in for each folder of the target that gets members, so that they inherit what they would there.
    pub fn imitate(&self, view: &View, target: &Path, members: &[ArchiveMember]) -> HostResult<()> {
        let mut folders = BTreeSet::new();
        for member in members {
            let path = member.path();
            for folder in path.ancestors().skip(usize::from(member.kind != FileKind::Directory)) {
                // Once a folder is known, so are all those above it.
                if !folders.insert(folder.to_owned()) {
                    break;
                }
            }
        }
        let content = self.content();
        let mut imitated = HashSet::new();
        // Each comes after the one that it is in. The first is the target itself, which alone may be a link.
        for folder in &folders {
            let real = target.join(folder);
            let stat = match folder.parent() {
                None => view.stat(&real)?,
                Some(parent) if imitated.contains(parent) => view.lstat(&real)?,
                Some(_) => None,
            };
            if let Some(stat) = stat.filter(Stat::is_dir) {
                let stand_in = content.join(folder);
                fs::create_dir_all(&stand_in).and_then(|()| inheritance::imitate(&real, stat, &stand_in)).at(&real)?;
                imitated.insert(folder.as_path());
            }
        }
        Ok(())
    }

    /// Merges folders, and replaces all else. A link in the target is replaced and never entered.
    pub fn move_to(self, host: &Host, target: &Path, members: &[ArchiveMember], existing: Existing) -> HostResult<()> {
        let content = self.folder.path().join("content");
        let listed: HashSet<PathBuf> = members.iter().map(ArchiveMember::path).collect();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for name in host.list_dir(self.content().join(&folder))? {
                let path = folder.join(name);
                let from = content.join(&path);
                let to = target.join(&path);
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

/// Makes a folder of the staged content, and those above it that are missing.
pub(super) fn make_folder(view: &View, path: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        apply_umask(view, folder, 0o777)?;
    }
    Ok(())
}

/// Gives a new file its mode by the run's umask. Without one the kernel has done so, by the process's or a default ACL.
pub(super) fn apply_umask(view: &View, path: &Path, mode: u32) -> io::Result<()> {
    view.umask_override().map_or(Ok(()), |umask| set_mode(path, mode & !umask))
}

/// As with the program `chmod`, a folder stays setgid.
pub(super) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let present = Stat::from(fs::metadata(path)?);
    let kept = if present.is_dir() { present.mode & SETGID } else { 0 };
    fs::set_permissions(path, fs::Permissions::from_mode(mode | kept))
}
