//! Having a file to oneself for a moment.

use std::fs::File;
use std::os::fd::AsRawFd;

use nix::libc::{self, c_int};

/// From `fcntl.h`. The `libc` crate lacks it on most targets.
const F_SETSIG: c_int = 10;

/// The kernel grants a write lease only if nobody else has the file open, and makes those who open it wait.
pub(super) struct Lease<'f>(&'f File);

impl<'f> Lease<'f> {
    /// `None` if the file is open elsewhere, or its file system has no leases.
    pub fn take(file: &'f File) -> Option<Lease<'f>> {
        // The holder gets a signal when somebody waits. The default one would end the process; this one is ignored.
        let is_granted = control(file, F_SETSIG, libc::SIGURG) && control(file, libc::F_SETLEASE, libc::F_WRLCK);
        is_granted.then(|| Lease(file))
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        control(self.0, libc::F_SETLEASE, libc::F_UNLCK);
    }
}

/// Tells whether the command succeeded. Neither `nix` nor `rustix` has these commands.
#[allow(unsafe_code)]
fn control(file: &File, command: c_int, argument: c_int) -> bool {
    // SAFETY: The descriptor is open, and both commands that are used here take a number and touch no memory.
    unsafe { libc::fcntl(file.as_raw_fd(), command, argument) == 0 }
}
