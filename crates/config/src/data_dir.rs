//! A daemon's own folder.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

/// Makes the folder, which only its user may enter. The folders above it get the usual mode.
pub fn create_data_dir(dir: &Path) -> io::Result<()> {
    let created = natron_fs::make_folders(dir).and_then(|()| natron_fs::set_mode(dir, 0o700));
    created.map_err(|error| {
        let hint =
            if error.kind() == io::ErrorKind::PermissionDenied { "; run as root, or set `root_dir`" } else { "" };
        io::Error::new(error.kind(), format!("cannot use {}: {error}{hint}", dir.display()))
    })
}

/// Makes the folder this daemon's until the file is closed. A short wait lets one that is stopping finish.
pub fn lock_data_dir(dir: &Path) -> io::Result<File> {
    create_data_dir(dir)?;
    let path = dir.join("daemon.lock");
    let fail = |error: io::Error| io::Error::new(error.kind(), format!("cannot lock {}: {error}", path.display()));
    let file = natron_fs::create(&path).map_err(fail)?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if started.elapsed() < Duration::from_secs(2) => {
                std::thread::sleep(Duration::from_millis(20));
            }
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other(format!("another daemon is running on {}", dir.display())));
            }
            Err(TryLockError::Error(error)) => return Err(fail(error)),
        }
    }
}
