//! Lets beacons see state runs, whichever process starts them, without ever making one fail or queue.

use std::fs::{File, TryLockError};
use std::path::Path;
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

/// To be held for the length of a run. A run must be possible on a full disk, so a failure is no error.
pub fn hold(data_dir: &Path) -> Option<File> {
    let marker = natron_fs::append(data_dir.join(FILE_NAME)).ok()?;
    marker.lock_shared().ok()?;
    let _ = marker.set_modified(SystemTime::now());
    Some(marker)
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
