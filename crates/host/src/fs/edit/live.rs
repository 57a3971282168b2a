//! A file that other programs may be appending to while it is edited.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::statvfs::fstatvfs;

use super::lease::Lease;
use crate::fs::place::{Place, is_privileged};
use crate::fs::read::read_whole;
use crate::fs::replace::set_attributes;
use crate::fs::{Attributes, Stat};

const POLL: Duration = Duration::from_millis(1);
/// How long a file that is open elsewhere must keep its length before it is shortened.
const QUIET: Duration = Duration::from_millis(100);
/// How long to wait for that.
const LONGEST_PAUSE_WAIT: Duration = Duration::from_secs(2);
/// How long to wait for a lock. Anybody who can read a file can lock it, so after this the edit goes ahead.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(5);

/// A blank line of `length` bytes, which holds room in a file and means nothing in most formats.
pub(super) fn filler(length: usize) -> Vec<u8> {
    let mut line = vec![b' '; length];
    if let Some(last) = line.last_mut() {
        *last = b'\n';
    }
    line
}

/// Whether it is one of the kernel's own files, as under `/proc` and `/sys`, which take no space and keep no content.
pub(super) fn is_kernel_setting(place: &Place) -> io::Result<bool> {
    let handle = place.existing()?;
    let takes_space = handle.file.metadata()?.blocks() > 0 || fstatvfs(&handle.file)?.blocks() > 0;
    // They claim to be empty or a page long.
    Ok(handle.stat.is_file() && !takes_space && matches!(handle.stat.size, 0 | 4096 | 16_384 | 65_536))
}

/// Writes as a shell's `>>` or `>` does, since the kernel takes a value from a single write.
pub(super) fn tell_kernel(place: &Place, value: &[u8], appends: bool) -> io::Result<()> {
    let position = if appends { OFlag::O_APPEND } else { OFlag::O_TRUNC };
    place.open(OFlag::O_WRONLY | position)?.write_all(value)
}

/// Whether a file can be shortened now without cutting off what somebody appends.
pub(super) enum Pause<'f> {
    /// Nobody else has it open, or can open it while the lease is held.
    Alone {
        _lease: Lease<'f>,
    },
    /// It is open elsewhere, but has stopped growing.
    Quiet,
    Busy,
}

pub(super) struct LiveFile {
    file: File,
    mode: u32,
}

impl LiveFile {
    /// Waits for other edits of the file. With `only_appends`, the file may be marked append-only.
    pub fn open(place: &Place, only_appends: bool) -> io::Result<LiveFile> {
        let stat = place.existing()?.stat;
        if !stat.is_file() {
            return Err(if stat.is_dir() {
                Errno::EISDIR.into()
            } else {
                io::Error::other("it is not a regular file")
            });
        }
        let position = if only_appends { OFlag::O_APPEND } else { OFlag::empty() };
        let file = open_even_if_read_only(place, OFlag::O_RDWR | OFlag::O_NOCTTY | position)?;
        refuse_planted_link(place, &file)?;
        let deadline = Instant::now() + LONGEST_LOCK_WAIT;
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
            sleep(POLL);
        }
        Ok(LiveFile { file, mode: stat.mode })
    }

    pub fn len(&self) -> io::Result<usize> {
        Ok(self.file.metadata()?.len() as usize)
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        (&self.file).rewind()?;
        read_whole(&self.file)
    }

    pub fn read_range(&self, range: Range<usize>) -> io::Result<Vec<u8>> {
        if range.start > range.end {
            return Err(io::Error::other("something else shortened it during the edit"));
        }
        let mut bytes = vec![0; range.len()];
        self.file.read_exact_at(&mut bytes, range.start as u64)?;
        Ok(bytes)
    }

    pub fn write_at(&self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        fcntl(&self.file, FcntlArg::F_SETFL(OFlag::empty()))?;
        self.file.write_all_at(bytes, offset as u64)
    }

    /// Adds all of `bytes` at the end or none, and tells where they landed.
    pub fn append(&self, bytes: &[u8]) -> io::Result<Range<usize>> {
        fcntl(&self.file, FcntlArg::F_SETFL(OFlag::O_APPEND))?;
        // One write, so that nobody's line comes between its parts.
        let written = (&self.file).write(bytes)?;
        let end = (&self.file).stream_position()? as usize;
        if written < bytes.len() {
            self.cut(end - written..end, false)?;
            return Err(Errno::ENOSPC.into());
        }
        Ok(end - written..end)
    }

    /// Takes a stretch out, and moves up what was appended after it. Gives `false`, and leaves the stretch, if the
    /// appending never pauses. `was_quiet` saves waiting again after [`Pause::Quiet`].
    pub fn cut(&self, stretch: Range<usize>, was_quiet: bool) -> io::Result<bool> {
        if stretch.is_empty() {
            return Ok(true);
        }
        if was_quiet && self.len()? == stretch.end {
            return self.file.set_len(stretch.start as u64).map(|()| true);
        }
        let pause = self.wait_for_pause()?;
        if matches!(pause, Pause::Busy) {
            return Ok(false);
        }
        let mut appended = Vec::new();
        (&self.file).seek(SeekFrom::Start(stretch.end as u64))?;
        (&self.file).read_to_end(&mut appended)?;
        self.write_at(stretch.start, &appended)?;
        self.file.set_len((stretch.start + appended.len()) as u64)?;
        Ok(true)
    }

    pub fn wait_for_pause(&self) -> io::Result<Pause<'_>> {
        let start = Instant::now();
        let mut last_growth = start;
        let mut length = self.len()?;
        loop {
            if let Some(lease) = Lease::take(&self.file) {
                return Ok(Pause::Alone { _lease: lease });
            }
            let now = Instant::now();
            let previous = std::mem::replace(&mut length, self.len()?);
            if length != previous {
                last_growth = now;
            }
            if now - last_growth >= QUIET {
                return Ok(Pause::Quiet);
            }
            if now - start >= LONGEST_PAUSE_WAIT {
                return Ok(Pause::Busy);
            }
            sleep(POLL);
        }
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_all()
    }

    /// A write by anybody but root clears the setuid and setgid bits.
    pub fn restore_mode(&self) -> io::Result<()> {
        let lost = self.mode & !Stat::from(self.file.metadata()?).mode & 0o6000;
        if lost == 0 { Ok(()) } else { set_attributes(&self.file, Attributes::mode(self.mode)) }
    }
}

/// An owner may edit their read-only file. It is writable only for as long as it takes to open it.
fn open_even_if_read_only(place: &Place, access: OFlag) -> io::Result<File> {
    const OWNER_WRITES: u32 = 0o200;
    let refusal = match place.open(access) {
        Err(error) if error.raw_os_error() == Some(Errno::EACCES as i32) => error,
        opened => return opened,
    };
    let reader = place.open(OFlag::O_RDONLY | OFlag::O_NOCTTY)?;
    let mode = Stat::from(reader.metadata()?).mode;
    if mode & OWNER_WRITES != 0 || set_attributes(&reader, Attributes::mode(mode | OWNER_WRITES)).is_err() {
        return Err(refusal);
    }
    let opened = place.open(access);
    set_attributes(&reader, Attributes::mode(mode))?;
    opened
}

/// Where the kernel lets users make hard links to files that they cannot write, a user could have any file edited by
/// linking it into a folder of theirs.
fn refuse_planted_link(place: &Place, file: &File) -> io::Result<()> {
    let metadata = file.metadata()?;
    if metadata.nlink() < 2 {
        return Ok(());
    }
    let folder = Stat::from(place.folder.metadata()?);
    let is_closed = folder.mode & 0o022 == 0 && (is_privileged(folder.uid) || folder.uid == metadata.uid());
    if is_closed || !std::fs::read("/proc/sys/fs/protected_hardlinks").is_ok_and(|setting| setting.starts_with(b"0")) {
        return Ok(());
    }
    Err(io::Error::other("refusing to edit a hard link that another user may have made; set fs.protected_hardlinks"))
}
