//! One state run at a time on a minion, whichever process starts it.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use crate::job::JobContext;

/// Held for the length of a run. The kernel releases it if the process dies.
pub struct RunLock {
    _file: File,
}

impl RunLock {
    /// Unless `wait` is set, fails with a message that names the job that holds the lock.
    pub fn take(job: &JobContext, wait: bool) -> Result<RunLock, String> {
        natron_config::create_data_dir(&job.data_dir).map_err(|error| error.to_string())?;
        let path = job.data_dir.join("state.lock");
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

    fn try_take(path: &Path, job: &JobContext, wait: bool) -> io::Result<Option<RunLock>> {
        let mut file = natron_fs::append(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) if wait => file.lock()?,
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let function = &job.function;
        let pid = std::process::id();
        let jid = &job.jid;
        // A run must be possible on a full disk, since it may be what frees it.
        let note = format!("The function \"{function}\" is running as PID {pid} with jid {jid}");
        let _ = file.set_len(0).and_then(|()| file.write_all(note.as_bytes()));
        Ok(Some(RunLock { _file: file }))
    }
}
