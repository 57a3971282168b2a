//! Waiting while another program uses the package manager.
//!
//! The tools wait by themselves for some of their locks only, and each release words its refusal differently. So Natron
//! asks the kernel whether a lock is held.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use natron_host::{HostError, HostResult, Output};
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

const PATIENCE: Duration = Duration::from_secs(30 * 60);
const POLL: Duration = Duration::from_millis(200);
/// How often in a row a command is repeated that complains of a lock which nobody is seen to hold.
const BLIND_RETRIES: u32 = 4;

#[derive(Clone, Copy)]
pub enum LockFile {
    /// A file that is locked with `fcntl`, as apt, dpkg, rpm and dnf 5 do.
    Fcntl(&'static str),
    /// A file that is locked with `flock`, as debconf does.
    Flock(&'static str),
}

impl LockFile {
    fn path(self) -> &'static str {
        let (LockFile::Fcntl(path) | LockFile::Flock(path)) = self;
        path
    }

    /// A file that cannot be opened counts as free, and is left to the tool to complain of.
    fn is_held(self) -> bool {
        let Ok(file) = File::open(self.path()) else { return false };
        match self {
            LockFile::Fcntl(_) => {
                let mut whole_file = libc::flock {
                    l_type: libc::F_WRLCK as libc::c_short,
                    l_whence: libc::SEEK_SET as libc::c_short,
                    l_start: 0,
                    l_len: 0,
                    l_pid: 0,
                };
                let answered = fcntl(&file, FcntlArg::F_GETLK(&mut whole_file)).is_ok();
                answered && whole_file.l_type != libc::F_UNLCK as libc::c_short
            }
            LockFile::Flock(_) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)),
        }
    }
}

/// Runs a command once its locks are free, and again whenever another program has come first. Gives its output.
pub fn when_unlocked(locks: &[LockFile], run: impl Fn() -> HostResult<Output>) -> HostResult<String> {
    let deadline = Instant::now() + PATIENCE;
    // The only way to test an `flock` is to take it, which could trip another program. So that waits for a failure.
    let harmless_to_test: Vec<_> = locks.iter().copied().filter(|lock| matches!(lock, LockFile::Fcntl(_))).collect();
    wait_for(&harmless_to_test, deadline)?;
    let mut blind_retries = 0;
    loop {
        let error = match run()?.checked() {
            Ok(output) => return Ok(output),
            Err(error) => error,
        };
        if Instant::now() > deadline {
            return Err(error);
        }
        match wait_for(locks, deadline) {
            Ok(true) => blind_retries = 0,
            // The other program may have let go just after the tool gave up.
            Ok(false) if speaks_of_a_lock(&error) && blind_retries < BLIND_RETRIES => blind_retries += 1,
            Ok(false) | Err(_) => return Err(error),
        }
    }
}

/// Tells whether it had to wait.
fn wait_for(locks: &[LockFile], deadline: Instant) -> HostResult<bool> {
    let mut has_waited = false;
    while let Some(path) = locks.iter().find(|lock| lock.is_held()).map(|lock| lock.path()) {
        if Instant::now() > deadline {
            let minutes = PATIENCE.as_secs() / 60;
            return Err(HostError::other(format!("Another program still holds {path} after {minutes} minutes")));
        }
        if !has_waited {
            tracing::warn!("waiting for the lock on {path}, which another program holds");
            has_waited = true;
        }
        std::thread::sleep(POLL);
    }
    Ok(has_waited)
}

fn speaks_of_a_lock(error: &HostError) -> bool {
    let HostError::Exit { message, .. } = error else { return false };
    message.split(|letter: char| !letter.is_alphanumeric()).any(|word| matches!(word, "lock" | "locked"))
}
