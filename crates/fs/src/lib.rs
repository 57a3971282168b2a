//! Writing Natron's own files: keys, caches, the journal, locks, sockets and output.
//!
//! A file that a state or a function manages goes through `Host` instead, which knows of dry runs, owners and hostile
//! links. `clippy.toml` bans the standard library's ways to write everywhere but in these two crates.
#![expect(clippy::disallowed_methods, reason = "this is one of the two layers that write")]

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

/// A file that gets its name only once it is whole, so that no reader sees half of it. Only its owner can read it.
pub struct WholeFile(NamedTempFile);

impl WholeFile {
    pub fn new_in(folder: &Path) -> io::Result<WholeFile> {
        NamedTempFile::new_in(folder).map(WholeFile)
    }

    pub fn file(&self) -> &File {
        self.0.as_file()
    }

    /// Replaces what is at `path`, which must be in the same folder.
    pub fn replace(self, path: &Path) -> io::Result<File> {
        Ok(self.0.persist(path)?)
    }

    /// Fails with `AlreadyExists` if something is at `path`.
    pub fn create(self, path: &Path) -> io::Result<File> {
        Ok(self.0.persist_noclobber(path)?)
    }
}

impl Write for WholeFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes a [`WholeFile`] in one go. It is not synced, so it suits what can be made again after a power cut.
pub fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = WholeFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(content)?;
    file.replace(path).map(drop)
}

/// Like [`write_whole`], and returns only once the file and its name are on the disk.
pub fn write_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = WholeFile::new_in(folder)?;
    file.write_all(content)?;
    file.file().sync_all()?;
    file.replace(path)?;
    File::open(folder)?.sync_all()
}

/// Opens a file for writing, and empties it. A new one gets the umask's mode.
pub fn create(path: impl AsRef<Path>) -> io::Result<File> {
    File::create(path)
}

/// Writes over a file in place.
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> io::Result<()> {
    fs::write(path, content)
}

/// Opens a file for writing at its end, and makes it if it is missing.
pub fn append(path: impl AsRef<Path>) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

/// Like [`append`]. If the file is made, only its owner can read it.
pub fn append_private(path: impl AsRef<Path>) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}

/// Opens a file for reading and writing. If it is made, only its owner can read it.
pub fn open_private(path: impl AsRef<Path>, makes_it: bool) -> io::Result<File> {
    File::options().read(true).write(true).create(makes_it).mode(0o600).open(path)
}

pub fn make_folders(path: impl AsRef<Path>) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Makes a folder for files that are still being written, and removes those that nobody has added to for a day.
pub fn prepare_scratch_folder(path: &Path) -> io::Result<()> {
    const ABANDONED_AFTER: std::time::Duration = std::time::Duration::from_secs(86_400);
    fs::create_dir_all(path)?;
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED_AFTER) {
            // Another process may be clearing the folder too.
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn symlink(target: impl AsRef<Path>, path: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    fs::rename(from, to)
}

pub fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    fs::remove_file(path)
}

pub fn remove_empty_folder(path: impl AsRef<Path>) -> io::Result<()> {
    fs::remove_dir(path)
}

/// Removes a folder with all that is in it.
pub fn remove_tree(path: impl AsRef<Path>) -> io::Result<()> {
    fs::remove_dir_all(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_file_is_private_and_shows_only_when_it_is_done() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("new");
        make_folders(&folder).unwrap();
        let path = folder.join("key");
        write_whole(&path, b"first").unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        let mut second = WholeFile::new_in(&folder).unwrap();
        second.write_all(b"second").unwrap();
        assert_eq!(second.create(&path).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(fs::read(&path).unwrap(), b"first");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
