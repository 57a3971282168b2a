//! Looking at files.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use super::place::Place;
use super::{Checksum, HashAlgorithm, Links, Stat, attempt, if_present};
use crate::{HostResult, View};

/// The most bytes of one file that are read into memory. Copying and hashing stream, and have no limit.
pub const LARGEST_READ: u64 = 256 << 20;

/// Something found under a folder.
#[derive(Clone, Debug)]
pub struct Entry {
    pub path: PathBuf,
    /// Of the entry itself, even if it is a symbolic link.
    pub stat: Stat,
    /// 1 for the folder's own children.
    pub depth: usize,
}

impl View {
    /// The metadata of what `path` leads to, or `None` if that does not exist.
    pub fn stat(&self, path: impl AsRef<Path>) -> HostResult<Option<Stat>> {
        let path = path.as_ref();
        attempt(path, || if_present(fs::metadata(path).map(Stat::from)))
    }

    /// Like [`View::stat`], but of a symbolic link itself.
    pub fn lstat(&self, path: impl AsRef<Path>) -> HostResult<Option<Stat>> {
        let path = path.as_ref();
        attempt(path, || if_present(fs::symlink_metadata(path).map(Stat::from)))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().exists()
    }

    pub fn is_file(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().is_file()
    }

    pub fn is_dir(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().is_dir()
    }

    pub fn is_symlink(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().is_symlink()
    }

    /// Opens a file for streaming.
    pub fn open(&self, path: impl AsRef<Path>) -> HostResult<File> {
        let path = path.as_ref();
        attempt(path, || open(path))
    }

    /// A whole file of at most [`LARGEST_READ`] bytes, or `None` if it does not exist.
    pub fn read(&self, path: impl AsRef<Path>) -> HostResult<Option<Vec<u8>>> {
        let path = path.as_ref();
        attempt(path, || if_present(open(path))?.as_ref().map(read_whole).transpose())
    }

    /// Like [`View::read`], but follows only the symbolic links that a change would. Use it where the content
    /// is written back to a folder that a user controls, or the user could have any file copied there.
    pub fn read_guarded(&self, path: impl AsRef<Path>) -> HostResult<Option<Vec<u8>>> {
        let path = path.as_ref();
        let open = || super::place::Place::of(path, super::Links::Follow)?.open(OFlag::O_RDONLY | OFlag::O_NOCTTY);
        attempt(path, || if_present(open())?.as_ref().map(read_whole).transpose())
    }

    /// A whole UTF-8 file without its byte-order mark, or `None` if it does not exist.
    pub fn read_text(&self, path: impl AsRef<Path>) -> HostResult<Option<String>> {
        let path = path.as_ref();
        let text = self.read(path)?.map(natron_value::decode_text).transpose();
        attempt(path, || text.map_err(|error| io::Error::other(format!("line {error}"))))
    }

    pub fn checksum(&self, path: impl AsRef<Path>, algorithm: HashAlgorithm) -> HostResult<Checksum> {
        let path = path.as_ref();
        attempt(path, || algorithm.digest(open(path)?))
    }

    /// A symbolic link's target as written.
    pub fn read_link(&self, path: impl AsRef<Path>) -> HostResult<PathBuf> {
        let path = path.as_ref();
        attempt(path, || fs::read_link(path))
    }

    /// Like [`View::read_link`], but `None` if there is no link at `path`.
    pub fn link_target(&self, path: impl AsRef<Path>) -> HostResult<Option<PathBuf>> {
        let is_link = self.lstat(&path)?.is_some_and(|stat| stat.is_symlink());
        is_link.then(|| self.read_link(path)).transpose()
    }

    /// An existing path with every symbolic link resolved.
    pub fn real_path(&self, path: impl AsRef<Path>) -> HostResult<PathBuf> {
        let path = path.as_ref();
        attempt(path, || fs::canonicalize(path))
    }

    /// Why a change to `path` would be refused for a symbolic link on the way, if it would.
    pub fn refusal(&self, path: impl AsRef<Path>, links: Links) -> Option<String> {
        let error = Place::of(path.as_ref(), links).err().filter(|error| error.raw_os_error().is_none())?;
        Some(format!("{}: {error}", path.as_ref().display()))
    }

    /// The names in a folder, sorted. A folder that does not exist has none.
    pub fn list_dir(&self, path: impl AsRef<Path>) -> HostResult<Vec<OsString>> {
        let path = path.as_ref();
        attempt(path, || {
            let entries = if_present(fs::read_dir(path))?.into_iter().flatten();
            let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
            names.sort();
            Ok(names)
        })
    }

    /// Everything under a folder down to `max_depth`, sorted, parents first. It never descends into a symbolic link.
    pub fn walk(&self, top: impl AsRef<Path>, max_depth: usize) -> HostResult<Vec<Entry>> {
        let mut found = Vec::new();
        let mut folders = vec![(top.as_ref().to_owned(), 1)];
        while let Some((folder, depth)) = folders.pop().filter(|_| max_depth > 0) {
            for name in self.list_dir(&folder)? {
                let path = folder.join(name);
                let Some(stat) = self.lstat(&path)? else { continue };
                if stat.is_dir() && depth < max_depth {
                    folders.push((path.clone(), depth + 1));
                }
                found.push(Entry { path, stat, depth });
            }
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }
}

/// Does not block, so that a named pipe where a file should be cannot hang a run.
fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits()).open(path)
}

pub(super) fn read_whole(file: &File) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it is larger than the limit of {} MiB", LARGEST_READ >> 20));
    let size = file.metadata()?.len();
    if size > LARGEST_READ {
        return Err(too_large());
    }
    let mut content = Vec::with_capacity(size as usize + 1);
    file.take(LARGEST_READ + 1).read_to_end(&mut content)?;
    if content.len() as u64 > LARGEST_READ { Err(too_large()) } else { Ok(content) }
}
