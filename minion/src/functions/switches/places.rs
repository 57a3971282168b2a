//! `process_count_max`: how many jobs may work at a time.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use natron_model::{CallError, CallResult};
use natron_value::Value;

const POLL: Duration = Duration::from_millis(50);

/// Waits for one of the places, if their number is limited. The kernel frees it when the file is closed.
pub fn take(data_dir: &Path, limit: Option<&Value>) -> CallResult<Option<File>> {
    let Some(limit) = limit.and_then(Value::as_int).filter(|limit| *limit > 0) else { return Ok(None) };
    let place = wait_for_place(data_dir, limit);
    place.map(Some).map_err(|error| CallError::Failed(format!("cannot keep to `process_count_max`: {error}")))
}

fn wait_for_place(data_dir: &Path, limit: i64) -> io::Result<File> {
    // Only the job at the head of the queue polls.
    let queue = natron_fs::create(data_dir.join("places.lock"))?;
    queue.lock()?;
    loop {
        for number in 0..limit {
            let place = natron_fs::create(data_dir.join(format!("place-{number}.lock")))?;
            match place.try_lock() {
                Ok(()) => return Ok(place),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        std::thread::sleep(POLL);
    }
}
