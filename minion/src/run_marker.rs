//! Lets beacons see state runs, whichever process starts them, without ever making one fail or queue.
//!
//! Whoever watches the marker with inotify gets `IN_MODIFY` when a run begins, and `IN_ATTRIB` when the last one has
//! ended. These stand in one queue with the events of other files, and so tell exactly which of those fell into a run.

use std::fs::{File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const FILE_NAME: &str = "state.running";
const TURN_FILE_NAME: &str = "state.looking";

/// What a look at the marker showed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct StateRuns {
    pub is_under_way: bool,
    /// When the latest one began.
    pub latest: Option<SystemTime>,
}

pub struct Held {
    marker: File,
    data_dir: PathBuf,
}

impl Drop for Held {
    fn drop(&mut self) {
        in_turn(&self.data_dir, || {
            let _ = self.marker.unlock();
            // The lock shows that no other run is under way, and keeps one from beginning before the end is told.
            if self.marker.try_lock().is_ok() {
                let _ = self.marker.set_permissions(Permissions::from_mode(0o600));
                let _ = self.marker.unlock();
            }
        });
    }
}

/// Trying the marker's lock takes it for a moment, which any other thread or process would take for a run.
fn in_turn<T>(data_dir: &Path, work: impl FnOnce() -> T) -> T {
    let turn = natron_fs::append(data_dir.join(TURN_FILE_NAME)).ok().filter(|turn| turn.lock().is_ok());
    let outcome = work();
    // Closing the file is not enough, since a process that is just being started has it open too.
    turn.iter().for_each(|turn| drop(turn.unlock()));
    outcome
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
    Some(Held { marker, data_dir: data_dir.to_owned() })
}

pub fn look(data_dir: &Path) -> StateRuns {
    let Ok(marker) = File::open(data_dir.join(FILE_NAME)) else { return StateRuns::default() };
    let is_under_way = in_turn(data_dir, || {
        let tried = marker.try_lock();
        let _ = marker.unlock();
        matches!(tried, Err(TryLockError::WouldBlock))
    });
    StateRuns { is_under_way, latest: marker.metadata().and_then(|file| file.modified()).ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_seen_and_another_look_is_not_taken_for_one() {
        let folder = tempfile::tempdir().unwrap();
        let run = hold(folder.path());
        assert!(look(folder.path()).is_under_way);
        drop(run);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!((0..2000).all(|_| !look(folder.path()).is_under_way)));
            }
        });
    }
}
