//! Changes to one name: folders, links, nodes, owners, modes and times.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, renameat};
use nix::sys::stat::{Mode, SFlag, UtimensatFlags, makedev, mkdirat, mknodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, UnlinkatFlags, fchownat, linkat, symlinkat, unlinkat};

use super::place::{Handle, Place, descriptor_path, is_privileged};
use super::{Attributes, DeviceNumber, FileKind, Links, edit};
use crate::{Host, HostResult};

const SET_ID_BITS: u32 = 0o6000;

impl Host {
    /// Sets an owner and a mode. A symbolic link has no mode of its own.
    ///
    /// A new owner clears the setuid and setgid bits of an unprivileged user's file, unless the mode asks for them.
    pub fn set_attributes(&self, path: impl AsRef<Path>, wanted: Attributes, links: Links) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || {
            let place = Place::of(path, links)?;
            set_attributes(&place, &place.existing()?, wanted)
        })
    }

    /// Makes a folder and its missing parents, each with `attributes`. Those that exist stay as they are.
    pub fn make_dirs(&self, path: impl AsRef<Path>, attributes: Attributes) -> HostResult<()> {
        let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
        let missing: Vec<&Path> = path.as_ref().ancestors().take_while(is_missing).collect();
        missing.into_iter().rev().try_for_each(|folder| {
            self.change(folder, || match make_dir(folder, attributes, self.umask()) {
                // A state that runs in parallel got there first.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists && folder.is_dir() => Ok(()),
                made => made,
            })
        })
    }

    /// Makes `path` a symbolic link, replacing in one step any file or link that is there.
    pub fn symlink(&self, path: impl AsRef<Path>, target: impl AsRef<Path>, owner: Attributes) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || {
            let place = Place::of(path, Links::NoFollow)?;
            let draft = place.temporary_sibling()?;
            let name = draft.name.as_os_str();
            symlinkat(target.as_ref(), &draft.folder, name)?;
            let finish = || {
                set_attributes(&draft, &draft.existing()?, Attributes { mode: None, ..owner })?;
                Ok(renameat(&draft.folder, name, &place.folder, place.name.as_os_str())?)
            };
            finish().inspect_err(|_: &io::Error| {
                let _ = unlinkat(&draft.folder, name, UnlinkatFlags::NoRemoveDir);
            })
        })
    }

    /// Makes `path` another name of the file `existing`.
    pub fn hard_link(&self, path: impl AsRef<Path>, existing: impl AsRef<Path>) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || {
            let old = Place::of(existing.as_ref(), Links::NoFollow)?;
            let new = Place::of(path, Links::NoFollow)?;
            Ok(linkat(&old.folder, old.name.as_os_str(), &new.folder, new.name.as_os_str(), AtFlags::empty())?)
        })
    }

    /// Like [`Host::hard_link`], and replaces in one step any file or link at `path`.
    pub fn replace_with_hard_link(&self, path: impl AsRef<Path>, existing: impl AsRef<Path>) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || {
            let old = Place::of(existing.as_ref(), Links::NoFollow)?;
            let new = Place::of(path, Links::NoFollow)?;
            edit::restore(&new)?;
            let draft = new.temporary_sibling()?;
            let name = draft.name.as_os_str();
            linkat(&old.folder, old.name.as_os_str(), &draft.folder, name, AtFlags::empty())?;
            let renamed = renameat(&draft.folder, name, &new.folder, new.name.as_os_str());
            // A rename between two names of one file succeeds and leaves both.
            let _ = unlinkat(&draft.folder, name, UnlinkatFlags::NoRemoveDir);
            Ok(renamed?)
        })
    }

    /// Makes a named pipe or a device node. Nobody else can open it until it has its owner and mode.
    pub fn make_node(
        &self,
        path: impl AsRef<Path>,
        kind: FileKind,
        device: DeviceNumber,
        attributes: Attributes,
    ) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || {
            let flag = match kind {
                FileKind::CharDevice => SFlag::S_IFCHR,
                FileKind::BlockDevice => SFlag::S_IFBLK,
                FileKind::Pipe => SFlag::S_IFIFO,
                _ => return Err(Errno::EINVAL.into()),
            };
            let place = Place::of(path, Links::NoFollow)?;
            let number = makedev(device.major.into(), device.minor.into());
            mknodat(&place.folder, place.name.as_os_str(), flag, Mode::empty(), number)?;
            let made = place.existing()?;
            if made.stat.kind != kind || made.stat.links != 1 {
                return Err(io::Error::other("something else replaced it meanwhile"));
            }
            set_attributes(&place, &made, attributes.or(Attributes::mode(0o666 & !self.umask())))
        })
    }

    /// Overwrites a part of a file that exists.
    pub fn write_at(&self, path: impl AsRef<Path>, offset: u64, data: &[u8]) -> HostResult<()> {
        self.change_in_place(path.as_ref(), |file| file.write_all_at(data, offset))
    }

    /// Cuts a file that exists to a length, or fills it up with zeros.
    pub fn truncate(&self, path: impl AsRef<Path>, length: u64) -> HostResult<()> {
        self.change_in_place(path.as_ref(), |file| file.set_len(length))
    }

    fn change_in_place(&self, path: &Path, operation: impl FnOnce(&fs::File) -> io::Result<()>) -> HostResult<()> {
        self.change(path, || {
            let place = Place::of(path, Links::Follow)?;
            edit::restore(&place)?;
            let file = place.open(OFlag::O_WRONLY | OFlag::O_NOCTTY)?;
            operation(&file)?;
            file.sync_all()
        })
    }

    /// Sets the access and modification times, in seconds since 1970. `None` is now.
    pub fn set_times(&self, path: impl AsRef<Path>, atime: Option<i64>, mtime: Option<i64>) -> HostResult<()> {
        let path = path.as_ref();
        let [atime, mtime] = [atime, mtime].map(|time| time.map_or(TimeSpec::UTIME_NOW, |time| TimeSpec::new(time, 0)));
        self.change(path, || {
            let Place { folder, name } = Place::of(path, Links::Follow)?;
            Ok(utimensat(folder, name.as_os_str(), &atime, &mtime, UtimensatFlags::NoFollowSymlink)?)
        })
    }
}

fn make_dir(path: &Path, wanted: Attributes, umask: u32) -> io::Result<()> {
    let place = Place::of(path, Links::NoFollow)?;
    mkdirat(&place.folder, place.name.as_os_str(), Mode::S_IRWXU)?;
    let made = place.existing()?;
    if !made.stat.is_dir() {
        return Err(Errno::ENOTDIR.into());
    }
    let inherited = made.stat.mode & SET_ID_BITS;
    set_attributes(&place, &made, wanted.or(Attributes::mode(0o777 & !umask | inherited)))
}

fn set_attributes(place: &Place, Handle { file, stat }: &Handle, wanted: Attributes) -> io::Result<()> {
    let uid = wanted.uid.filter(|uid| *uid != stat.uid);
    let gid = wanted.gid.filter(|gid| *gid != stat.gid);
    let mut mode = wanted.mode.filter(|mode| *mode != stat.mode);
    if uid.or(gid).is_some() {
        fchownat(file, "", uid.map(Uid::from_raw), gid.map(Gid::from_raw), AtFlags::AT_EMPTY_PATH)?;
        // The kernel has just cleared these bits. Restoring a user's own would hand them the new owner's rights.
        let restored = (stat.mode & SET_ID_BITS != 0 && is_privileged(stat.uid)).then_some(stat.mode);
        mode = wanted.mode.or(restored);
    }
    let Some(mode) = mode.filter(|_| !stat.is_symlink()).map(Permissions::from_mode) else { return Ok(()) };
    match fs::set_permissions(descriptor_path(file), mode.clone()) {
        // A chroot may lack /proc.
        Err(error) if error.kind() == io::ErrorKind::NotFound => place.open(OFlag::O_RDONLY)?.set_permissions(mode),
        set => set,
    }
}
