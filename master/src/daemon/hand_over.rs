//! Giving the data folder to the master's user.
//!
//! That user may already be able to write in it. So root follows no link there, and looks at and changes each entry
//! through one descriptor, which cannot be swapped for another file in between.

use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, open, openat};
use nix::sys::stat::{Mode, SFlag, fstat};
use nix::unistd::{Gid, Uid, fchownat};

/// Far deeper than anything that the master makes.
const DEEPEST: usize = 100;

const HANDLE: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

/// Makes the folder if it is missing.
pub fn hand_over(data_dir: &Path, uid: Uid, gid: Gid) -> anyhow::Result<()> {
    natron_fs::make_folders(data_dir)?;
    // The folder itself may be a link that root has made to another disk.
    let is_roots = data_dir.symlink_metadata()?.uid() == 0;
    let links = if is_roots { OFlag::empty() } else { OFlag::O_NOFOLLOW };
    let folder = open(data_dir, HANDLE | OFlag::O_DIRECTORY | links, Mode::empty());
    give(&folder.context("it is neither a folder nor root's link to one")?, data_dir, (uid, gid), 0)
}

/// A folder changes hands after all that it holds, so that its new owner cannot meddle with what is still root's.
fn give(entry: &OwnedFd, path: &Path, (uid, gid): (Uid, Gid), depth: usize) -> anyhow::Result<()> {
    ensure!(depth < DEEPEST, "{} is nested too deeply", path.display());
    let at_path = || path.display().to_string();
    let found = fstat(entry).with_context(at_path)?;
    let is_folder = SFlag::from_bits_truncate(found.st_mode) & SFlag::S_IFMT == SFlag::S_IFDIR;
    if is_folder {
        for name in names_in(entry).with_context(at_path)? {
            match openat(entry, name.as_path(), HANDLE | OFlag::O_NOFOLLOW, Mode::empty()) {
                // A master that is running has just removed it.
                Err(Errno::ENOENT) => {}
                inner => give(&inner.with_context(at_path)?, &path.join(name), (uid, gid), depth + 1)?,
            }
        }
    }
    if found.st_uid != uid.as_raw() {
        let is_linked = !is_folder && found.st_nlink > 1;
        ensure!(!is_linked, "{} has other hard links; replace it with a copy, or change its owner", path.display());
        fchownat(entry, "", Some(uid), Some(gid), AtFlags::AT_EMPTY_PATH).with_context(at_path)?;
    }
    Ok(())
}

fn names_in(folder: impl AsFd) -> nix::Result<Vec<PathBuf>> {
    let mut listing = Dir::openat(folder, ".", OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty())?;
    let mut names = Vec::new();
    for entry in listing.iter() {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        if name != b"." && name != b".." {
            names.push(OsStr::from_bytes(name).into());
        }
    }
    Ok(names)
}
