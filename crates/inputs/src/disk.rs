//! Files of the machine that compiles, which are in no snapshot. External pillar reads them.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use natron_model::FileError;

const LARGEST_MIB: u64 = 16;

/// Only [`Inputs::disk`](crate::Inputs::disk) makes one, and that keeps the work from being shared.
#[derive(Clone, Copy)]
pub struct Disk(pub(crate) ());

/// One name in a folder.
pub struct Entry {
    pub name: String,
    pub path: PathBuf,
    /// Whether it is a folder, or a link that leads to one.
    pub is_folder: bool,
    pub is_link: bool,
}

impl Disk {
    /// A folder that may not be entered is an error, and not one that is missing.
    pub fn is_folder(self, path: &Path) -> Result<bool, FileError> {
        Ok(unless_missing(path, path.metadata())?.is_some_and(|metadata| metadata.is_dir()))
    }

    /// In order of their names. What is not a folder has none.
    pub fn entries(self, folder: &Path) -> Result<Vec<Entry>, FileError> {
        let mut entries = Vec::new();
        for entry in unless_missing(folder, folder.read_dir())?.into_iter().flatten() {
            let entry = entry.map_err(|error| unreadable(folder, &error))?;
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            entries.push(Entry { name, is_folder: path.is_dir(), is_link: path.is_symlink(), path });
        }
        entries.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(entries)
    }

    /// `None` if there is no regular file.
    pub fn read(self, path: &Path) -> Result<Option<Vec<u8>>, FileError> {
        let Some(metadata) = unless_missing(path, path.metadata())?.filter(|metadata| metadata.is_file()) else {
            return Ok(None);
        };
        if metadata.len() > LARGEST_MIB << 20 {
            return Err(FileError(format!("{} is larger than the limit of {LARGEST_MIB} MiB", path.display())));
        }
        unless_missing(path, std::fs::read(path))
    }

    /// Like [`Disk::read`], for text. It comes without its byte-order mark.
    pub fn text(self, path: &Path) -> Result<Option<String>, FileError> {
        let text = self.read(path)?.map(natron_value::decode_text).transpose();
        text.map_err(|error| FileError(format!("{}:{error}", path.display())))
    }
}

fn unless_missing<T>(path: &Path, attempt: io::Result<T>) -> Result<Option<T>, FileError> {
    const MISSING: [ErrorKind; 3] = [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::InvalidFilename];
    match attempt {
        Ok(found) => Ok(Some(found)),
        Err(error) if MISSING.contains(&error.kind()) => Ok(None),
        Err(error) => Err(unreadable(path, &error)),
    }
}

fn unreadable(path: &Path, error: &io::Error) -> FileError {
    FileError(format!("cannot read {}: {error}", path.display()))
}
