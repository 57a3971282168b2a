//! Removing, copying and moving whole trees. None of it descends into a symbolic link.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{OFlag, renameat};
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::place::Place;
use super::{Attributes, FileKind, Links, Stat, attempt, edit, if_present, xattr};
use crate::{Host, HostResult};

impl Host {
    /// Removes a file, a link, or a folder with all that it holds. Tells whether there was anything.
    pub fn remove(&self, path: impl AsRef<Path>) -> HostResult<bool> {
        let path = path.as_ref();
        self.change(path, || {
            if path.file_name().is_none() {
                return Err(io::Error::other("the path does not end in a name"));
            }
            let Some(place) = if_present(Place::of(path, Links::NoFollow))? else { return Ok(false) };
            edit::restore(&place)?;
            remove_tree(place)
        })
    }

    /// Removes a folder that is empty.
    pub fn remove_empty_dir(&self, path: impl AsRef<Path>) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || Ok(unlink(&Place::of(path, Links::NoFollow)?, UnlinkatFlags::RemoveDir)?))
    }

    /// Removes a path below the folder `top`, and follows no link between the two, whoever owns it.
    /// A folder has to be empty, unless `with_content` is set. A path that is missing is no error.
    pub fn remove_below(&self, top: &Path, relative: &Path, with_content: bool) -> HostResult<()> {
        self.change(&top.join(relative), || {
            let Some(place) = if_present(Place::below(top, relative))? else { return Ok(()) };
            edit::restore(&place)?;
            if with_content {
                return remove_tree(place).map(drop);
            }
            match unlink(&place, UnlinkatFlags::NoRemoveDir) {
                Err(Errno::EISDIR) => Ok(unlink(&place, UnlinkatFlags::RemoveDir)?),
                Err(Errno::ENOENT) => Ok(()),
                unlinked => Ok(unlinked?),
            }
        })
    }

    /// Renames, or between file systems copies and removes.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> HostResult<()> {
        let from = from.as_ref();
        let to = to.as_ref();
        let old = self.change(from, || Place::of(from, Links::NoFollow))?;
        let stat = attempt(from, || old.existing())?.stat;
        let new = attempt(to, || Place::of(to, Links::NoFollow))?;
        attempt(from, || edit::restore(&old))?;
        attempt(to, || edit::restore(&new))?;
        match renameat(&old.folder, old.name.as_os_str(), &new.folder, new.name.as_os_str()) {
            Err(Errno::EXDEV) => {
                self.copy_tree(from, stat, to, &Stat::attributes)?;
                self.carry_attributes_over(from, stat, to)?;
                self.remove(from).map(drop)
            }
            renamed => self.change(to, || Ok(renamed?)),
        }
    }

    /// Copies the file or folder that `from` leads to, over or into whatever `to` is.
    /// `attributes` gives the owner and mode of each copy from its original's.
    pub fn copy(
        &self,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
        attributes: impl Fn(&Stat) -> Attributes,
    ) -> HostResult<()> {
        let from = from.as_ref();
        let original = attempt(from, || Place::of(from, Links::Follow))?;
        attempt(from, || edit::restore(&original))?;
        let stat = attempt(from, || original.existing())?.stat;
        self.copy_tree(&self.real_path(from)?, stat, to.as_ref(), &attributes)
    }

    /// Gives the copy of a tree the ACLs and labels that a rename would have kept.
    fn carry_attributes_over(&self, from: &Path, stat: Stat, to: &Path) -> HostResult<()> {
        let open = |path: &Path| Place::of(path, Links::NoFollow)?.open(OFlag::O_RDONLY);
        let carry = |original: &Path, copy: &Path| attempt(copy, || xattr::carry_over(&open(original)?, &open(copy)?));
        let below = if stat.is_dir() { self.walk(from, usize::MAX)? } else { Vec::new() };
        for entry in below.iter().filter(|entry| !entry.stat.is_symlink()) {
            let Ok(relative) = entry.path.strip_prefix(from) else { continue };
            carry(&entry.path, &to.join(relative))?;
        }
        if stat.is_symlink() { Ok(()) } else { carry(from, to) }
    }

    fn copy_tree(
        &self,
        from: &Path,
        stat: Stat,
        to: &Path,
        attributes: &dyn Fn(&Stat) -> Attributes,
    ) -> HostResult<()> {
        // Listed first, so that copying a folder into itself ends.
        let below = if stat.is_dir() { self.walk(from, usize::MAX)? } else { Vec::new() };
        let below = below
            .iter()
            .filter_map(|entry| Some((entry.path.as_path(), entry.stat, to.join(entry.path.strip_prefix(from).ok()?))));
        let mut new_folders = Vec::new();
        for (original, stat, copy) in std::iter::once((from, stat, to.to_owned())).chain(below) {
            match stat.kind {
                FileKind::Directory if self.is_dir(&copy) => {}
                FileKind::Directory => {
                    self.make_dirs(&copy, Attributes::mode(0o700))?;
                    new_folders.push((copy, attributes(&stat).or(Attributes::mode(0o777 & !self.umask()))));
                }
                FileKind::Symlink => self.symlink(&copy, self.read_link(original)?, attributes(&stat))?,
                FileKind::File => {
                    let open = || Place::of(original, Links::NoFollow)?.open(OFlag::O_RDONLY);
                    self.write_stream(&copy, attempt(original, open)?, attributes(&stat), Links::NoFollow)?;
                }
                _ => return attempt(original, || Err(io::Error::other("it is not a regular file"))),
            }
        }
        // Last, since a folder's own mode may forbid filling it.
        new_folders
            .into_iter()
            .rev()
            .try_for_each(|(folder, wanted)| self.set_attributes(folder, wanted, Links::NoFollow))
    }
}

fn unlink(place: &Place, kind: UnlinkatFlags) -> nix::Result<()> {
    unlinkat(&place.folder, place.name.as_os_str(), kind)
}

/// A loop and not recursion, since the depth is up to whoever made the tree.
fn remove_tree(top: Place) -> io::Result<bool> {
    if top.handle()?.is_none() {
        return Ok(false);
    }
    let mut emptying = Vec::new();
    let mut next = Some(top);
    loop {
        if let Some(place) = next.take() {
            match unlink(&place, UnlinkatFlags::NoRemoveDir) {
                Ok(()) | Err(Errno::ENOENT) => {}
                Err(Errno::EISDIR) => {
                    let inside = place.open(OFlag::O_RDONLY | OFlag::O_DIRECTORY)?;
                    emptying.push((
                        place.name,
                        place.folder,
                        names_in(Dir::from_fd(inside.try_clone()?.into())?)?,
                        inside,
                    ));
                }
                Err(error) => return Err(error.into()),
            }
        }
        let Some((name, parent, names, inside)) = emptying.last_mut() else { return Ok(true) };
        match names.pop() {
            Some(name) => next = Some(Place { folder: inside.try_clone()?, name }),
            None => {
                unlinkat(&*parent, name.as_os_str(), UnlinkatFlags::RemoveDir)?;
                emptying.pop();
            }
        }
    }
}

fn names_in(mut folder: Dir) -> io::Result<Vec<OsString>> {
    let names = folder.iter().map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned()));
    names.filter(|name| !matches!(name, Ok(name) if name == "." || name == "..")).collect()
}
