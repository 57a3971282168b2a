//! Ending work on the master that nobody wants any more.

use natron_host::Host;
use tokio::sync::SetOnce;
use tokio::task::JoinHandle;

/// Shared by a piece of work and whoever may end it.
#[derive(Default)]
pub struct Stop {
    reason: SetOnce<String>,
    /// The master's machine, for the states and commands of that work.
    pub machine: Host,
}

impl Stop {
    /// The first reason stays.
    pub fn trigger(&self, reason: String) {
        let _ = self.reason.set(reason);
        self.machine.stop();
    }

    pub fn reason(&self) -> Option<&str> {
        self.reason.get().map(String::as_str)
    }

    /// Drops `work` at the stop, and gives the reason.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, String> {
        tokio::select! {
            biased;
            reason = self.reason.wait() => Err(reason.clone()),
            done = work => Ok(done),
        }
    }
}

/// Triggers a stop when it is dropped.
pub struct StopOnDrop(pub std::sync::Arc<Stop>, pub &'static str);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.trigger(self.1.to_owned());
    }
}

/// A task that ends when its handle is dropped.
pub struct OwnedTask<T>(pub JoinHandle<T>);

impl<T> Drop for OwnedTask<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
