//! Unpacking a tar archive of files, folders and links, with the owners, modes and times that GNU tar would give.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};

use super::staging::{make_folder, set_mode};
use super::tar::{self, MemberContent, MemberHeader, TarReading};
use crate::accounts::is_root;
use crate::{AtPath, Host, HostError, HostResult};

pub(super) fn unpack(host: &Host, archive: &Path, folder: &Path) -> HostResult<Vec<String>> {
    let mut unpacker = Unpacker { host, folder, deferred: BTreeMap::new() };
    let mut names = Vec::new();
    let reading = tar::read(host, archive, &mut |header, data| {
        let name = header.name.clone();
        names.push(name.to_string_lossy().trim_end_matches('/').to_owned());
        unpacker.add(header, data).at(archive.join(name))
    })?;
    if let TarReading::Stopped(reason) = reading {
        return Err(HostError::io(archive, reason));
    }
    // What is in a folder comes before the folder.
    for (path, header) in unpacker.deferred.iter().rev() {
        unpacker.finish(path, header).at(archive.join(&header.name))?;
    }
    Ok(names)
}

struct Unpacker<'a> {
    host: &'a Host,
    folder: &'a Path,
    /// Symbolic links are made last, so that nothing is written through one. So are the modes of folders, which may
    /// forbid writing.
    deferred: BTreeMap<PathBuf, MemberHeader>,
}

impl Unpacker<'_> {
    fn add(&mut self, header: MemberHeader, data: &mut dyn Read) -> io::Result<()> {
        let path = self.place(&header.name)?;
        if path != self.folder {
            make_folder(self.host, path.parent().unwrap_or(self.folder))?;
        }
        match &header.content {
            MemberContent::File { size } => {
                self.vacate(&path)?;
                let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
                if io::copy(data, &mut file)? != *size {
                    return Err(io::Error::other("the archive is cut short"));
                }
                self.finish(&path, &header)
            }
            MemberContent::HardLink(original) => self.add_hard_link(path, self.place(original)?, header),
            MemberContent::Folder => {
                if !path.is_dir() {
                    self.vacate(&path)?;
                    make_folder(self.host, &path)?;
                }
                self.deferred.insert(path, header);
                Ok(())
            }
            MemberContent::Symlink(_) => {
                self.vacate(&path)?;
                self.deferred.insert(path, header);
                Ok(())
            }
        }
    }

    fn add_hard_link(&mut self, path: PathBuf, original: PathBuf, header: MemberHeader) -> io::Result<()> {
        // Tar stores a file that it was given twice as a link to itself.
        if path == original {
            return Ok(());
        }
        self.vacate(&path)?;
        match self.deferred.get(&original).map(|original| &original.content) {
            Some(MemberContent::Symlink(target)) => {
                let content = MemberContent::Symlink(target.clone());
                self.deferred.insert(path, MemberHeader { content, ..header });
                Ok(())
            }
            _ => fs::hard_link(original, path),
        }
    }

    fn place(&self, name: &Path) -> io::Result<PathBuf> {
        let mut path = self.folder.to_owned();
        for part in name.components() {
            match part {
                Component::Normal(part) => path.push(part),
                Component::CurDir => {}
                _ => return Err(io::Error::other(format!("'{}' lies outside the archive", name.display()))),
            }
        }
        Ok(path)
    }

    /// A later member replaces an earlier one of its name.
    fn vacate(&mut self, path: &Path) -> io::Result<()> {
        self.deferred.remove(path);
        match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    fn finish(&self, path: &Path, header: &MemberHeader) -> io::Result<()> {
        if let MemberContent::Symlink(target) = &header.content {
            symlink(target, path)?;
        }
        if is_root() {
            let uid = self.host.user(&header.user.name).map_or(header.user.id, |user| user.uid);
            let gid = self.host.group(&header.group.name).map_or(header.group.id, |group| group.gid);
            lchown(path, Some(uid), Some(gid))?;
        }
        match header.content {
            MemberContent::Symlink(_) => {}
            _ if is_root() => fs::set_permissions(path, Permissions::from_mode(header.mode))?,
            _ => set_mode(path, header.mode & 0o777 & !self.host.umask())?,
        }
        let nanoseconds = header.modified.as_nanosecond();
        let last_modification = Timespec {
            tv_sec: nanoseconds.div_euclid(1_000_000_000) as _,
            tv_nsec: nanoseconds.rem_euclid(1_000_000_000) as _,
        };
        let times = Timestamps { last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT }, last_modification };
        Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}
