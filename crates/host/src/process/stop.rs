//! Stopping a run from another thread, where it has no process of its own to signal.

use std::collections::HashSet;
use std::io;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::tree;
use crate::{Host, HostError, HostResult, View};

#[derive(Default)]
pub(super) struct Switch {
    state: Mutex<Stopping>,
    stopped: Condvar,
}

#[derive(Default)]
struct Stopping {
    is_stopped: bool,
    kills_commands: bool,
    /// The commands under way. One is waited for only under the lock, so no id here can have been reused.
    children: HashSet<u32>,
}

impl Switch {
    /// Starts a command, unless the run's commands were killed.
    pub fn start(&self, spawn: impl FnOnce() -> HostResult<Child>) -> HostResult<Child> {
        if self.state.lock().kills_commands {
            return Err(HostError::other("the run was cancelled"));
        }
        let child = spawn()?;
        let mut state = self.state.lock();
        state.children.insert(child.id());
        if state.kills_commands {
            tree::kill(child.id());
        }
        Ok(child)
    }

    /// The status of a command that [`Switch::start`] started, if it has ended.
    pub fn try_wait(&self, child: &mut Child) -> io::Result<Option<ExitStatus>> {
        let mut state = self.state.lock();
        let status = child.try_wait();
        if !matches!(status, Ok(None)) {
            state.children.remove(&child.id());
        }
        status
    }
}

impl Host {
    /// Has the run take no further step. What is under way goes on to its end.
    pub fn stop(&self) {
        let switch = self.slot::<Switch>();
        switch.state.lock().is_stopped = true;
        switch.stopped.notify_all();
    }

    /// Stops the run, and kills its commands with all that they started. Later commands fail to start.
    pub fn kill_commands(&self) {
        self.stop();
        let switch = self.slot::<Switch>();
        let mut state = switch.state.lock();
        state.kills_commands = true;
        state.children.iter().for_each(|child| tree::kill(*child));
    }
}

impl View {
    pub fn is_stopped(&self) -> bool {
        self.slot::<Switch>().state.lock().is_stopped
    }

    /// Sleeps for so long, or until the run is stopped.
    pub fn pause(&self, time: Duration) {
        let switch = self.slot::<Switch>();
        switch.stopped.wait_while_for(&mut switch.state.lock(), |state| !state.is_stopped, time);
    }
}
