//! The restarts and other reactions that are owed, as one empty file for each.

use std::path::{Path, PathBuf};

use natron_engine::OwedReactions;
use natron_model::ContentHash;

pub struct OwedFiles {
    folder: PathBuf,
}

impl OwedFiles {
    pub fn new(data_dir: &Path) -> OwedFiles {
        OwedFiles { folder: data_dir.join("owed") }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(ContentHash::of(name.as_bytes()).to_string())
    }
}

impl OwedReactions for OwedFiles {
    fn is_owed(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// A run must be possible on a full disk, so a failure is no error.
    fn owe(&self, name: &str) {
        let written =
            natron_fs::make_folders(&self.folder).and_then(|()| natron_fs::write_durably(&self.path(name), b""));
        if let Err(error) = written {
            tracing::warn!("cannot write in {}: {error}", self.folder.display());
        }
    }

    fn settle(&self, name: &str) {
        let _ = natron_fs::remove_file(self.path(name));
    }
}
