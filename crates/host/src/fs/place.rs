//! Finding the folder that holds a path, without being led astray.
//!
//! A path is walked one name at a time on descriptors, so nothing can be swapped between a check and its use.
//! A symbolic link on the way is followed if any of these holds, and is an error otherwise:
//!
//! - root, or the user that Natron runs as, owns the link;
//! - only they can write to the folder that holds it;
//! - the link's owner also owns what it leads to, or the folder in which that would be made.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat, readlinkat};
use nix::sys::stat::Mode;
use nix::unistd::geteuid;

use super::{Links, Stat, if_present};

/// The kernel's own limit for one path.
const MOST_LINKS: u32 = 40;

/// A name in a folder that is held open. Nothing need exist under the name.
pub(super) struct Place {
    pub folder: File,
    pub name: OsString,
}

/// A file of any kind, held open without access to its content.
pub(super) struct Handle {
    pub file: File,
    pub stat: Stat,
}

impl Place {
    pub fn of(path: &Path, links: Links) -> io::Result<Place> {
        let here = openat(AT_FDCWD, if path.has_root() { "/" } else { "." }, handle_flags(), Mode::empty())?;
        Walk { links_left: MOST_LINKS }.to(here.into(), path, links)
    }

    /// Like [`Place::of`] for `top`, and follows no link from there on.
    pub fn below(top: &Path, relative: &Path) -> io::Result<Place> {
        let mut place = Place::of(top, Links::Follow)?;
        for part in relative.components() {
            let Component::Normal(name) = part else { return Err(Errno::EINVAL.into()) };
            let folder = place.existing()?;
            if !folder.stat.is_dir() {
                return Err(io::Error::other(format!("'{}' is no longer a folder", place.name.display())));
            }
            place = Place { folder: folder.file, name: name.to_owned() };
        }
        Ok(place)
    }

    /// What is there now, without following it.
    pub fn handle(&self) -> io::Result<Option<Handle>> {
        let Some(file) = if_present(self.open(handle_flags()))? else { return Ok(None) };
        Ok(Some(Handle { stat: file.metadata()?.into(), file }))
    }

    pub fn existing(&self) -> io::Result<Handle> {
        self.handle()?.ok_or_else(|| Errno::ENOENT.into())
    }

    /// Never follows a symbolic link, and never waits for the other end of a pipe.
    pub fn open(&self, access: OFlag) -> io::Result<File> {
        let flags = access | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK;
        Ok(openat(&self.folder, self.name.as_os_str(), flags, Mode::S_IRUSR | Mode::S_IWUSR)?.into())
    }

    /// An unused, hidden name in the same folder.
    pub fn temporary_sibling(&self) -> io::Result<Place> {
        let random = ring::rand::generate::<[u8; 8]>(&ring::rand::SystemRandom::new());
        let random = random.map_err(|_| io::Error::other("the kernel gave no random bytes"))?.expose();
        Ok(Place { folder: self.folder.try_clone()?, name: format!(".natron-{}~", hex::encode(random)).into() })
    }
}

fn handle_flags() -> OFlag {
    OFlag::O_PATH | OFlag::O_CLOEXEC
}

/// A path that names an open file, for the calls that take no descriptor.
pub(super) fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

pub(super) fn is_privileged(uid: u32) -> bool {
    uid == 0 || uid == geteuid().as_raw()
}

struct Walk {
    links_left: u32,
}

impl Walk {
    fn to(&mut self, start: File, path: &Path, links: Links) -> io::Result<Place> {
        let mut names = path.components().map(Component::as_os_str);
        let mut place = Place { folder: start, name: names.next().unwrap_or(OsStr::new("")).to_owned() };
        for name in names {
            let folder = self.follow(place)?.1.ok_or(Errno::ENOENT)?;
            if !folder.stat.is_dir() {
                return Err(Errno::ENOTDIR.into());
            }
            place = Place { folder: folder.file, name: name.to_owned() };
        }
        if links == Links::Follow { Ok(self.follow(place)?.0) } else { Ok(place) }
    }

    /// Where `place` leads, and what is there.
    fn follow(&mut self, place: Place) -> io::Result<(Place, Option<Handle>)> {
        let link = match place.handle()? {
            Some(link) if link.stat.is_symlink() => link,
            other => return Ok((place, other)),
        };
        self.links_left = self.links_left.checked_sub(1).ok_or(Errno::ELOOP)?;
        let holder = Stat::from(place.folder.metadata()?);
        let written = PathBuf::from(readlinkat(&link.file, "")?);
        let next = self.to(place.folder, &written, Links::NoFollow)?;
        let (end, target) = self.follow(next)?;
        let target_owner = match &target {
            Some(target) => target.stat.uid,
            None => Stat::from(end.folder.metadata()?).uid,
        };
        if may_follow(link.stat.uid, &holder, target_owner) {
            return Ok((end, target));
        }
        Err(io::Error::other(format!(
            "refusing to follow the symbolic link '{}', which uid {} owns, to {}, which uid {target_owner} owns",
            place.name.display(),
            link.stat.uid,
            written.display(),
        )))
    }
}

pub(super) fn may_follow(link_owner: u32, holder: &Stat, target_owner: u32) -> bool {
    is_privileged(link_owner) || link_owner == target_owner || (is_privileged(holder.uid) && holder.mode & 0o022 == 0)
}
