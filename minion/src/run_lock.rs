//! One state run at a time on a minion, whichever process starts it.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use natron_model::Jid;

use crate::job::JobContext;
use crate::run_marker;

/// Held for the length of a run. The kernel releases it if the process dies.
pub struct RunLock {
    file: File,
}

const FILE_NAME: &str = "state.lock";

/// Salt's sentence about a job that is running.
pub fn describe(function: &str, pid: u32, jid: &Jid) -> String {
    let time = jid.time().map(|time| time.strftime("%Y, %b %d %T.%6f").to_string()).unwrap_or_default();
    format!("The function \"{function}\" is running as PID {pid} and was started at {time} with jid {jid}")
}

impl Drop for RunLock {
    fn drop(&mut self) {
        let _ = self.file.set_len(0);
    }
}

impl RunLock {
    /// Unless `wait` is set, fails with a message that names the job that holds the lock.
    pub fn take(job: &JobContext, wait: bool) -> Result<RunLock, String> {
        natron_config::create_data_dir(&job.data_dir).map_err(|error| error.to_string())?;
        let path = job.data_dir.join(FILE_NAME);
        match RunLock::try_take(&path, job, wait) {
            Ok(Some(lock)) => Ok(lock),
            Ok(None) => {
                let holder = std::fs::read_to_string(&path).ok().filter(|text| !text.is_empty());
                let holder = holder.unwrap_or_else(|| "Another state run is under way".to_owned());
                Err(format!("{holder}. Use queue=True to wait for it."))
            }
            Err(error) => Err(format!("cannot lock {}: {error}", path.display())),
        }
    }

    /// Describes the job that holds the lock. Trying the lock itself could make a run fail that is just starting.
    pub fn holder(data_dir: &Path) -> Option<String> {
        // A job that was killed has left its note behind.
        let note = std::fs::read_to_string(data_dir.join(FILE_NAME)).ok();
        note.filter(|note| !note.is_empty() && run_marker::look(data_dir).is_under_way)
    }

    fn try_take(path: &Path, job: &JobContext, wait: bool) -> io::Result<Option<RunLock>> {
        let mut file = natron_fs::append(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) if wait => file.lock()?,
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // A run must be possible on a full disk, since it may be what frees it.
        let note = describe(&job.function, std::process::id(), &job.jid);
        let _ = file.set_len(0).and_then(|()| file.write_all(note.as_bytes()));
        Ok(Some(RunLock { file }))
    }
}
