//! What is known about a file, and what can be asked of one.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use rustix::fs::{major, minor};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileKind {
    #[default]
    File,
    Directory,
    Symlink,
    CharDevice,
    BlockDevice,
    Pipe,
    Socket,
}

/// Which device a node stands for. Other files have zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceNumber {
    pub major: u32,
    pub minor: u32,
}

/// A file's metadata. Times are seconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stat {
    pub kind: FileKind,
    /// The permission bits, with setuid, setgid and sticky.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    pub file_system: u64,
    pub inode: u64,
    /// How many hard links it has.
    pub links: u64,
    pub device: DeviceNumber,
    pub atime: f64,
    pub mtime: f64,
    pub ctime: f64,
}

impl Stat {
    pub fn is_file(&self) -> bool {
        self.kind == FileKind::File
    }

    pub fn is_dir(&self) -> bool {
        self.kind == FileKind::Directory
    }

    pub fn is_symlink(&self) -> bool {
        self.kind == FileKind::Symlink
    }

    /// Whether both are of one file, under whatever names.
    pub fn is_same_file(&self, other: &Stat) -> bool {
        self.file_system == other.file_system && self.inode == other.inode
    }

    pub fn attributes(&self) -> Attributes {
        Attributes { uid: Some(self.uid), gid: Some(self.gid), mode: Some(self.mode) }
    }
}

impl From<Metadata> for Stat {
    fn from(metadata: Metadata) -> Stat {
        let kind = match metadata.file_type() {
            kind if kind.is_dir() => FileKind::Directory,
            kind if kind.is_symlink() => FileKind::Symlink,
            kind if kind.is_char_device() => FileKind::CharDevice,
            kind if kind.is_block_device() => FileKind::BlockDevice,
            kind if kind.is_fifo() => FileKind::Pipe,
            kind if kind.is_socket() => FileKind::Socket,
            _ => FileKind::File,
        };
        let seconds = |whole: i64, nanoseconds: i64| whole as f64 + nanoseconds as f64 * 1e-9;
        Stat {
            kind,
            mode: metadata.mode() & 0o7777,
            uid: metadata.uid(),
            gid: metadata.gid(),
            size: metadata.len(),
            file_system: metadata.dev(),
            inode: metadata.ino(),
            links: metadata.nlink(),
            device: DeviceNumber { major: major(metadata.rdev()), minor: minor(metadata.rdev()) },
            atime: seconds(metadata.atime(), metadata.atime_nsec()),
            mtime: seconds(metadata.mtime(), metadata.mtime_nsec()),
            ctime: seconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// An owner and a mode. What is `None` stays as it is, or for a new file follows the process and the umask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

impl Attributes {
    /// Asks for nothing.
    pub const KEEP: Attributes = Attributes { uid: None, gid: None, mode: None };

    pub fn mode(mode: u32) -> Attributes {
        Attributes { mode: Some(mode), ..Attributes::KEEP }
    }

    #[must_use]
    pub fn owned_by(self, uid: u32, gid: u32) -> Attributes {
        Attributes { uid: Some(uid), gid: Some(gid), ..self }
    }

    /// These, with the gaps filled from `other`.
    #[must_use]
    pub fn or(self, other: Attributes) -> Attributes {
        Attributes { uid: self.uid.or(other.uid), gid: self.gid.or(other.gid), mode: self.mode.or(other.mode) }
    }
}

/// What is meant when a path ends in a symbolic link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Links {
    /// What the link leads to.
    Follow,
    /// The link itself.
    NoFollow,
}

impl Links {
    pub fn follow_if(follow: bool) -> Links {
        if follow { Links::Follow } else { Links::NoFollow }
    }
}
