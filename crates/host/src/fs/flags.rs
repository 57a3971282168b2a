//! The flags of a file that `lsattr` shows and `chattr` sets.

use std::fmt;
use std::fs::File;
use std::io;
use std::path::Path;
use std::str::FromStr;

use nix::fcntl::OFlag;
use rustix::fs::{IFlags, ioctl_getflags, ioctl_setflags};
use rustix::io::Errno;

use super::place::Place;
use super::{Links, attempt};
use crate::{Host, HostResult, View};

/// Each letter with the kernel's bit for it, in the order in which `lsattr` prints them.
const LETTERS: [(char, u32); 15] = [
    ('s', 0x1),
    ('u', 0x2),
    ('S', 0x8),
    ('D', 0x1_0000),
    ('i', 0x10),
    ('a', 0x20),
    ('d', 0x40),
    ('A', 0x80),
    ('c', 0x4),
    ('j', 0x4000),
    ('t', 0x8000),
    ('T', 0x2_0000),
    ('e', 0x8_0000),
    ('C', 0x80_0000),
    ('P', 0x2000_0000),
];

/// A set of flags, which is written and printed as `chattr`'s letters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileFlags(u32);

impl FileFlags {
    fn of_bits(bits: u32) -> FileFlags {
        FileFlags(LETTERS.iter().fold(0, |known, (_, bit)| known | (bits & bit)))
    }

    pub fn letters(self) -> impl Iterator<Item = char> {
        LETTERS.into_iter().filter(move |(_, bit)| self.0 & bit != 0).map(|(letter, _)| letter)
    }

    /// Those of these flags that are among `letters`.
    #[must_use]
    pub fn among(self, letters: &str) -> FileFlags {
        let chosen = LETTERS.iter().filter(|(letter, _)| letters.contains(*letter));
        FileFlags(chosen.fold(0, |kept, (_, bit)| kept | (self.0 & bit)))
    }

    #[must_use]
    pub fn with(self, other: FileFlags) -> FileFlags {
        FileFlags(self.0 | other.0)
    }

    /// Whether the file is immutable or append-only. It can then neither be replaced nor get another owner or mode.
    pub fn is_locked(self) -> bool {
        self.among("ia") != FileFlags::default()
    }
}

impl FromStr for FileFlags {
    /// The first character that is no flag.
    type Err = char;

    fn from_str(letters: &str) -> Result<FileFlags, char> {
        match letters.chars().find(|letter| LETTERS.iter().all(|(known, _)| known != letter)) {
            Some(unknown) => Err(unknown),
            None => Ok(FileFlags(u32::MAX).among(letters)),
        }
    }
}

impl fmt::Display for FileFlags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.letters().collect::<String>())
    }
}

impl View {
    /// The flags of what a path leads to, or `None` if its kind or its file system has none.
    pub fn file_flags(&self, path: impl AsRef<Path>) -> HostResult<Option<FileFlags>> {
        let path = path.as_ref();
        // Opening a device can set it going.
        if self.stat(path)?.is_some_and(|stat| !stat.is_file() && !stat.is_dir()) {
            return Ok(None);
        }
        let file = self.open(path)?;
        let bits = attempt(path, || read_bits(&file))?;
        Ok(bits.map(FileFlags::of_bits))
    }
}

impl Host {
    /// Gives what a path leads to exactly these flags. The kernel's flags that have no letter here stay.
    pub fn set_file_flags(&self, path: impl AsRef<Path>, wanted: FileFlags) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || {
            let place = Place::of(path, Links::Follow)?;
            let stat = place.existing()?.stat;
            if !stat.is_file() && !stat.is_dir() {
                return Err(Errno::NOTSUP.into());
            }
            let file = place.open(OFlag::O_RDONLY | OFlag::O_NOCTTY)?;
            let present = read_bits(&file)?.ok_or(Errno::NOTSUP)?;
            let unlettered = present & !FileFlags::of_bits(present).0;
            Ok(ioctl_setflags(&file, IFlags::from_bits_retain(unlettered | wanted.0))?)
        })
    }
}

fn read_bits(file: &File) -> io::Result<Option<u32>> {
    match ioctl_getflags(file) {
        Err(Errno::NOTTY | Errno::NOTSUP) => Ok(None),
        flags => Ok(Some(flags?.bits())),
    }
}
