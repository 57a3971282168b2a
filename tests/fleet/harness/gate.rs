//! Holding a job at a known point.

use super::{Daemon, wait_until, write};

/// A shell command that counts its runs on each minion, and then waits until that minion's gate is open.
pub fn gate(name: &str) -> String {
    format!("cd $HOST_DIR; echo $$ >> {name}.runs; until test -e {name}.open; do sleep 0.05; done; echo passed")
}

impl Daemon {
    pub fn open_gate(&self, name: &str) {
        write(&self.host_path(&format!("{name}.open")), "");
    }

    /// How often the gate's command has started here.
    pub fn runs(&self, name: &str) -> usize {
        self.host_file(&format!("{name}.runs")).lines().count()
    }

    #[track_caller]
    pub fn wait_at_gate(&self, name: &str) {
        wait_until(&format!("a job is at the gate {name} of {}", self.dir.display()), || self.runs(name) > 0);
    }
}
