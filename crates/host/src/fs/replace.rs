//! Replacing a file so that it is always whole: write beside it, fsync, rename.

use std::fs::{File, Permissions};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, FallocateFlags, OFlag, fallocate, openat, renameat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

use super::place::{Place, descriptor_path};
use super::{Attributes, Links, Stat, attempt};
use crate::{Host, HostResult, View};

/// The path of a file that is removed when this is dropped.
pub type TemporaryFile = tempfile::TempPath;

impl Host {
    /// Replaces or creates the file that `path` leads to. See [`Host::write_stream`].
    pub fn write_file(&self, path: impl AsRef<Path>, content: &[u8], attributes: Attributes) -> HostResult<()> {
        self.write_stream(path, content, attributes, Links::Follow)
    }

    /// Replaces or creates a file, which appears complete and with its final owner and mode, or not at all.
    ///
    /// What `attributes` leaves open is kept from the old file, as are its ACL and SELinux label. A file that no rename
    /// can replace (a bind mount, a setting under `/sys`) is overwritten once all of `content` has been read.
    pub fn write_stream(
        &self,
        path: impl AsRef<Path>,
        content: impl Read,
        attributes: Attributes,
        links: Links,
    ) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || replace(&Place::of(path, links)?, content, attributes, self.umask()))
    }

    /// Writes a file for a program to read, in `folder` or the system's. Only its owner can read it, unless asked.
    pub fn temporary_file(
        &self,
        folder: Option<&Path>,
        suffix: &str,
        content: impl Read,
        attributes: Attributes,
    ) -> HostResult<TemporaryFile> {
        let folder = folder.map_or_else(std::env::temp_dir, Path::to_owned);
        attempt(&folder, || {
            let mut file = tempfile::Builder::new().prefix("natron-").suffix(suffix).tempfile_in(&folder)?;
            fill(file.as_file_mut(), content)?;
            set_attributes(file.as_file(), attributes)?;
            Ok(file.into_temp_path())
        })
    }
}

impl View {
    /// Holds a stream on disk, in a file that has no name and so changes nothing. It goes to `folder` if that exists.
    pub fn spool(&self, folder: &Path, content: impl Read) -> io::Result<File> {
        let mut file = tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile())?;
        fill(&mut file, content)?;
        Ok(file)
    }
}

fn replace(target: &Place, content: impl Read, asked: Attributes, umask: u32) -> io::Result<()> {
    let old = target.handle()?.map(|handle| handle.stat).filter(|stat| !stat.is_symlink());
    match old {
        Some(stat) if stat.is_dir() => return Err(Errno::EISDIR.into()),
        Some(stat) if !stat.is_file() => return Err(io::Error::other("it is not a regular file")),
        _ => {}
    }
    let attributes = asked.or(old.map_or(Attributes::mode(0o666 & !umask), |old| old.attributes()));
    let mut draft = match Draft::beside(target) {
        Err(error) if old.is_some() && is_any(&error, &[Errno::EROFS, Errno::EACCES, Errno::EPERM, Errno::ENOENT]) => {
            let mut spool = tempfile::tempfile()?;
            fill(&mut spool, content)?;
            return overwrite(target, &mut spool, attributes);
        }
        draft => draft?,
    };
    fill(&mut draft.file, content)?;
    if let Some(Ok(old)) = old.map(|_| target.open(OFlag::O_RDONLY)) {
        copy_extended_attributes(&old, &draft.file);
    }
    set_attributes(&draft.file, attributes)?;
    draft.file.sync_all()?;
    match draft.move_to(target) {
        Err(error) if is_any(&error, &[Errno::EBUSY]) => overwrite(target, &mut draft.file, attributes),
        moved => moved,
    }
}

fn is_any(error: &io::Error, numbers: &[Errno]) -> bool {
    numbers.iter().any(|number| error.raw_os_error() == Some(*number as i32))
}

fn fill(file: &mut File, content: impl Read) -> io::Result<()> {
    io::copy(&mut BufReader::with_capacity(128 << 10, content), file).map(drop)
}

/// Sets only what differs, since some file systems refuse even a change to the same owner.
fn set_attributes(file: &File, wanted: Attributes) -> io::Result<()> {
    let now = Stat::from(file.metadata()?);
    let (uid, gid) = (wanted.uid.filter(|uid| *uid != now.uid), wanted.gid.filter(|gid| *gid != now.gid));
    let changes_owner = uid.or(gid).is_some();
    if changes_owner {
        fchown(file, uid, gid)?;
    }
    let mode = wanted.mode.filter(|mode| changes_owner || *mode != now.mode);
    mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))
}

/// Capabilities and integrity signatures vouch for the old content, so they stay behind.
/// A failure is no error: many file systems have no such attributes.
fn copy_extended_attributes(old: &File, new: &File) {
    const LARGEST: usize = 64 << 10;
    let mut names = vec![0_u8; LARGEST];
    let Ok(length @ 1..) = flistxattr(old, &mut names[..]) else { return };
    let mut value = vec![0_u8; LARGEST];
    for name in names[..length].split(|byte| *byte == 0) {
        let is_kept = name == b"security.selinux" || name == b"system.posix_acl_access" || name.starts_with(b"user.");
        if is_kept && let Ok(length) = fgetxattr(old, name, &mut value[..]) {
            let _ = fsetxattr(new, name, &value[..length], XattrFlags::empty());
        }
    }
}

/// Space is reserved first, so that a full disk still leaves the old content.
fn overwrite(target: &Place, content: &mut File, attributes: Attributes) -> io::Result<()> {
    let mut file = target.open(OFlag::O_WRONLY)?;
    let size = content.metadata()?.len();
    let reserved = fallocate(&file, FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, size.try_into().map_err(|_| Errno::EFBIG)?);
    if let Err(error @ (Errno::ENOSPC | Errno::EDQUOT)) = reserved {
        return Err(error.into());
    }
    set_attributes(&file, attributes)?;
    content.rewind()?;
    fill(&mut file, content)?;
    // The kernel's own files can be neither cut nor synced.
    match file.set_len(size).and_then(|()| file.sync_all()) {
        Err(error) if is_any(&error, &[Errno::EINVAL]) => Ok(()),
        finished => finished,
    }
}

/// The next content of a file. Where the file system allows, it has no name until it is complete,
/// so that a killed run leaves nothing behind.
struct Draft {
    file: File,
    place: Place,
    is_named: bool,
}

impl Draft {
    fn beside(target: &Place) -> io::Result<Draft> {
        let place = target.temporary_sibling()?;
        let flags = OFlag::O_TMPFILE | OFlag::O_RDWR | OFlag::O_CLOEXEC;
        match openat(&place.folder, ".", flags, Mode::S_IRUSR | Mode::S_IWUSR).map(File::from) {
            Ok(file) if descriptor_path(&file).exists() => Ok(Draft { file, place, is_named: false }),
            _ => Ok(Draft { file: place.open(OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL)?, place, is_named: true }),
        }
    }

    fn move_to(&mut self, target: &Place) -> io::Result<()> {
        let (folder, name) = (&self.place.folder, self.place.name.as_os_str());
        if !self.is_named {
            linkat(AT_FDCWD, &descriptor_path(&self.file), folder, name, AtFlags::AT_SYMLINK_FOLLOW)?;
            self.is_named = true;
        }
        renameat(folder, name, &target.folder, target.name.as_os_str())?;
        self.is_named = false;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_named {
            let _ = unlinkat(&self.place.folder, self.place.name.as_os_str(), UnlinkatFlags::NoRemoveDir);
        }
    }
}
