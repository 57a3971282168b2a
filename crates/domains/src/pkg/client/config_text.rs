//! The text of the files that define repositories. Whatever an edit does not touch is written back byte for byte.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use natron_engine::files::Disk;
use natron_host::fs::{Attributes, Links, lines, stray};
use natron_host::{Host, HostError, HostResult, View};
use natron_model::CallError;

/// Where the files are read from.
pub enum RepositoryFiles<'a> {
    OnHost(&'a View),
    /// In a dry run they are as the earlier states would have left them.
    OfState(Disk<'a>),
}

fn host_error(error: CallError) -> HostError {
    HostError::other(error.to_string())
}

impl RepositoryFiles<'_> {
    /// A file that does not exist is empty.
    pub(super) fn read(&self, path: &Path) -> HostResult<String> {
        match self {
            RepositoryFiles::OnHost(view) => Ok(stray::decode(&view.read(path)?.unwrap_or_default())),
            RepositoryFiles::OfState(disk) => {
                let Some(node) = disk.node(path, Links::Follow).map_err(host_error)? else { return Ok(String::new()) };
                Ok(stray::decode(&node.content.read(disk.state.view).map_err(host_error)?))
            }
        }
    }

    pub(super) fn names_in(&self, folder: &Path) -> HostResult<Vec<OsString>> {
        match self {
            RepositoryFiles::OnHost(view) => view.list_dir(folder),
            RepositoryFiles::OfState(disk) => {
                let entries = disk.walk(folder, 1).map_err(host_error)?;
                Ok(entries.iter().filter_map(|(path, _)| path.file_name()).map(OsString::from).collect())
            }
        }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        match self {
            RepositoryFiles::OnHost(view) => view.is_file(path),
            RepositoryFiles::OfState(disk) => {
                matches!(disk.stat(path, Links::Follow), Ok(Some(stat)) if stat.is_file())
            }
        }
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        match self {
            RepositoryFiles::OnHost(view) => view.is_dir(path),
            RepositoryFiles::OfState(disk) => disk.is_dir(path).unwrap_or(false),
        }
    }
}

/// What is to become of one file.
pub struct FileUpdate {
    pub path: PathBuf,
    /// `None` removes the file.
    pub(super) text: Option<String>,
}

impl FileUpdate {
    pub fn removes_file(&self) -> bool {
        self.text.is_none()
    }

    /// The bytes that the file is to hold, or `None` if it is to go.
    pub fn content(&self) -> HostResult<Option<Vec<u8>>> {
        let Some(text) = &self.text else { return Ok(None) };
        if text.contains('\0') {
            return Err(HostError::other(format!(
                "{}: it has NUL bytes, as UTF-16 does, and the package manager cannot read that; save it as UTF-8",
                self.path.display()
            )));
        }
        Ok(Some(stray::encode(text)))
    }

    /// The file is replaced in one step, so that a package manager never reads half of it.
    pub fn save(&self, host: &Host) -> HostResult<()> {
        match self.content()? {
            Some(content) => host.write_file(&self.path, &content, Attributes::KEEP),
            None => host.remove(&self.path).map(drop),
        }
    }
}

/// What a line says: without its ending or a byte-order mark, and fit to be shown.
pub(super) fn meaning(line: &str) -> String {
    stray::shown(lines::content(line).trim_start_matches('\u{feff}')).into_owned()
}
