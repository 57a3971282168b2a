//! Replacing a file so that it is always whole: write beside it, fsync, rename.

use std::fs::{File, Permissions};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, OFlag, fallocate};

use super::draft::Draft;
use super::place::Place;
use super::{Attributes, LARGEST_READ, Links, Stat, attempt, edit, xattr};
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
    /// can replace (a bind mount, a setting under `/sys`) is edited in place once all of `content` has been read.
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
        Some(_) => edit::restore(target)?,
        None => {}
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
    if old.is_some() {
        xattr::carry_over(&target.open(OFlag::O_RDONLY)?, &draft.file)?;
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
pub(super) fn set_attributes(file: &File, wanted: Attributes) -> io::Result<()> {
    let now = Stat::from(file.metadata()?);
    let uid = wanted.uid.filter(|uid| *uid != now.uid);
    let gid = wanted.gid.filter(|gid| *gid != now.gid);
    let changes_owner = uid.or(gid).is_some();
    if changes_owner {
        fchown(file, uid, gid)?;
    }
    let mode = wanted.mode.filter(|mode| changes_owner || *mode != now.mode);
    mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))
}

/// Gives a file that no rename can replace the content of `spool`.
fn overwrite(target: &Place, spool: &mut File, attributes: Attributes) -> io::Result<()> {
    let mut file = target.open(OFlag::O_WRONLY)?;
    let size = spool.metadata()?.len();
    spool.rewind()?;
    if size.max(file.metadata()?.len()) <= LARGEST_READ {
        set_attributes(&file, attributes)?;
        drop(file);
        let mut content = Vec::new();
        spool.read_to_end(&mut content)?;
        return edit::apply(target, None, &content);
    }
    // It is too large for a journal. Space is reserved first, so that a full disk still leaves the old content.
    let reserved = fallocate(&file, FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, size.try_into().map_err(|_| Errno::EFBIG)?);
    if let Err(error @ (Errno::ENOSPC | Errno::EDQUOT)) = reserved {
        return Err(error.into());
    }
    set_attributes(&file, attributes)?;
    fill(&mut file, spool)?;
    file.set_len(size)?;
    file.sync_all()
}
