//! A private, temporary folder in which a program works on copies.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::attempt;
use crate::{HostResult, View};

/// It is removed with all that it holds when this is dropped, so making one counts as no change to the host.
pub struct ScratchFolder(tempfile::TempDir);

impl View {
    /// Only Natron's own user can enter it.
    pub fn scratch_folder(&self) -> HostResult<ScratchFolder> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("natron-").permissions(Permissions::from_mode(0o700));
        attempt(&std::env::temp_dir(), || builder.tempdir().map(ScratchFolder))
    }
}

impl ScratchFolder {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Makes a new file and the folders above it, and gives its path. `relative` must not lead out of the folder.
    pub fn put(&self, relative: impl AsRef<Path>, mut content: impl Read, mode: u32) -> HostResult<PathBuf> {
        let path = self.path().join(relative);
        attempt(&path, || {
            fs::create_dir_all(path.parent().unwrap_or(self.path()))?;
            let mut file = File::create_new(&path)?;
            io::copy(&mut content, &mut file)?;
            file.set_permissions(Permissions::from_mode(mode))
        })?;
        Ok(path)
    }
}
