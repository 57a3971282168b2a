//! Lets beacons see state runs, whichever process starts them, without ever making one fail or queue.
//!
//! Whoever watches the marker with inotify gets `IN_MODIFY` when a run begins, and `IN_ATTRIB` when the last one has
//! ended. These stand in one queue with the events of other files, and so tell exactly which of those fell into a run.

use std::fs::{File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

const FILE_NAME: &str = "state.running";

/// What a look at the marker showed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct StateRuns {
    pub is_under_way: bool,
    /// When the latest one began.
    pub latest: Option<SystemTime>,
}

pub struct Held(File);

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.0.unlock();
        // The lock shows that no other run is under way, and keeps one from beginning before the end is told.
        if self.0.try_lock().is_ok() {
            let _ = self.0.set_permissions(Permissions::from_mode(0o600));
            let _ = self.0.unlock();
        }
    }
}

/// Makes the marker if no run has yet, so that it can be watched.
pub fn path_to_watch(data_dir: &Path) -> io::Result<PathBuf> {
    let path = data_dir.join(FILE_NAME);
    natron_fs::append(&path)?;
    Ok(path)
}

/// To be held for the length of a run. A run must be possible on a full disk, so a failure is no error.
pub fn hold(data_dir: &Path) -> Option<Held> {
    let marker = natron_fs::append(data_dir.join(FILE_NAME)).ok()?;
    marker.lock_shared().ok()?;
    let _ = marker.set_modified(SystemTime::now());
    Some(Held(marker))
}

pub fn look(data_dir: &Path) -> StateRuns {
    // One look would otherwise take another for a run.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let Ok(marker) = File::open(data_dir.join(FILE_NAME)) else { return StateRuns::default() };
    let is_under_way = matches!(marker.try_lock(), Err(TryLockError::WouldBlock));
    // Closing the file is not enough, since a process that is just being started has it open too.
    let _ = marker.unlock();
    StateRuns { is_under_way, latest: marker.metadata().and_then(|file| file.modified()).ok() }
}
