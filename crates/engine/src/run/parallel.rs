//! Threads for `parallel` states.

use std::thread::{Builder, Scope};

use natron_value::Value;
use parking_lot::{Condvar, Mutex};

/// How many run at once unless `state_max_parallel` says otherwise.
const DEFAULT_LIMIT: usize = 256;
/// States render templates, which recurse.
const STACK_BYTES: usize = 16 << 20;

pub(super) struct Workers {
    free: Mutex<usize>,
    freed: Condvar,
}

impl Workers {
    pub fn new(limit: Option<&Value>) -> Workers {
        let limit = limit.and_then(Value::as_int).and_then(|limit| usize::try_from(limit).ok());
        Workers { free: limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LIMIT).into(), freed: Condvar::new() }
    }

    /// Starts work as soon as the limit allows. If the system has no thread to give, the caller does the work.
    pub fn start<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, work: impl Fn() + Copy + Send + 'scope) {
        {
            let mut free = self.free.lock();
            self.freed.wait_while(&mut free, |free| *free == 0);
            *free -= 1;
        }
        let work_and_leave = move || {
            work();
            *self.free.lock() += 1;
            self.freed.notify_one();
        };
        if Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work_and_leave).is_err() {
            work_and_leave();
        }
    }
}
