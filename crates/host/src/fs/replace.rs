//! Replacing a file so that it is always whole: write beside it, fsync, rename.

use std::fs::{File, Permissions};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, OFlag, fallocate};
use nix::sys::resource::{Resource, getrlimit};
use parking_lot::{Mutex, MutexGuard};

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
        self.change(path, || {
            let Some(written) = write_beside(Place::of(path, links)?, content, attributes, self.umask())? else {
                return Ok(());
            };
            written.draft.file.sync_all()?;
            written.take_place()
        })
    }

    /// Starts to write several files, which then wait for the disk together.
    pub fn write_group(&self) -> WriteGroup<'_> {
        static GATHERING: Mutex<()> = Mutex::new(());
        let has_descriptors = getrlimit(Resource::RLIMIT_NOFILE).is_ok_and(|(limit, _)| limit >= 1024);
        WriteGroup {
            host: self,
            written: Vec::new(),
            right_to_gather: GATHERING.try_lock().filter(|_| has_descriptors),
        }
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

/// Files that are written like those of [`Host::write_stream`]. Each is still synced before it gets its name, but a
/// file system serves syncs that come at the same time with one commit.
pub struct WriteGroup<'a> {
    host: &'a Host,
    written: Vec<(PathBuf, Written)>,
    /// Only one group at a time has it, since parallel states share the process's descriptors.
    right_to_gather: Option<MutexGuard<'static, ()>>,
}

impl WriteGroup<'_> {
    /// Each takes three descriptors until the group is finished.
    pub const MOST_FILES: usize = 64;
    const SYNCS_AT_ONCE: usize = 16;

    pub fn add(&mut self, path: PathBuf, content: impl Read, attributes: Attributes, links: Links) -> HostResult<()> {
        if self.right_to_gather.is_none() {
            return self.host.write_stream(path, content, attributes, links);
        }
        let write = || write_beside(Place::of(&path, links)?, content, attributes, self.host.umask());
        if let Some(written) = self.host.change(&path, write)? {
            self.written.push((path, written));
        }
        Ok(())
    }

    /// Puts the files in their places, up to the first that fails.
    pub fn finish(self) -> HostResult<()> {
        let sync = |share: &[(PathBuf, Written)]| {
            share.iter().try_for_each(|(path, written)| attempt(path, || written.draft.file.sync_all()))
        };
        std::thread::scope(|scope| {
            let shares = self.written.chunks(self.written.len().div_ceil(Self::SYNCS_AT_ONCE).max(1));
            let start = |share| (share, std::thread::Builder::new().spawn_scoped(scope, move || sync(share)));
            shares.map(start).collect::<Vec<_>>().into_iter().try_for_each(|(share, thread)| match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(_) => sync(share),
            })
        })?;
        self.written.into_iter().try_for_each(|(path, written)| self.host.change(&path, || written.take_place()))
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

/// A file's next content, complete but not yet synced.
struct Written {
    draft: Draft,
    target: Place,
    attributes: Attributes,
}

impl Written {
    fn take_place(mut self) -> io::Result<()> {
        match self.draft.move_to(&self.target) {
            Err(error) if is_any(&error, &[Errno::EBUSY]) => {
                overwrite(&self.target, &mut self.draft.file, self.attributes)
            }
            moved => moved,
        }
    }
}

/// `None` if nothing can be made beside the file, which has then been overwritten.
fn write_beside(place: Place, content: impl Read, asked: Attributes, umask: u32) -> io::Result<Option<Written>> {
    let target = &place;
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
            return overwrite(target, &mut spool, attributes).map(|()| None);
        }
        draft => draft?,
    };
    fill(&mut draft.file, content)?;
    if old.is_some() {
        xattr::carry_over(&target.open(OFlag::O_RDONLY)?, &draft.file)?;
    }
    set_attributes(&draft.file, attributes)?;
    Ok(Some(Written { draft, target: place, attributes }))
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
