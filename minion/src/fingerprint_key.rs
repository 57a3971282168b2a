//! The key that makes the fingerprints of one run comparable with those of the next. It never leaves the host.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::session::Session;

impl Session {
    pub fn use_fingerprint_key(&self) -> io::Result<()> {
        let path = self.job.data_dir.join("fingerprint.key");
        let key = load_or_create(&self.job.data_dir, &path);
        let key =
            key.map_err(|error| io::Error::new(error.kind(), format!("cannot use {}: {error}", path.display())))?;
        self.host.use_fingerprint_key(key);
        Ok(())
    }
}

fn load_or_create(folder: &Path, path: &Path) -> io::Result<[u8; 32]> {
    if !path.exists() {
        natron_config::create_data_dir(folder)?;
        let mut file = natron_fs::WholeFile::new_in(folder)?;
        file.write_all(&natron_host::fs::random_key())?;
        file.file().sync_all()?;
        match file.create(path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    std::fs::read(path)?.try_into().map_err(|_| io::Error::other("it does not have 32 bytes"))
}
