//! The handles to the machine, and the context of one run that they carry.
//!
//! Umask, working directory, environment and user are never set on Natron's own process, where
//! parallel states would trip over them. They are applied to each command as it starts.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

/// Read-only access to the machine. Clones belong to the same run.
#[derive(Clone)]
pub struct View {
    run: Arc<Run>,
    umask: Option<u32>,
    cwd: Option<Arc<Path>>,
    runas: Option<Arc<str>>,
}

/// The right to change the machine. Clones belong to the same run.
#[derive(Clone)]
pub struct Host(View);

#[derive(Default)]
struct Run {
    changes: AtomicU64,
    activity: AtomicU64,
    /// `None` hides a variable of the process.
    environment: Mutex<BTreeMap<String, Option<String>>>,
    slots: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

/// A value, with the count of changes from before it was read.
struct Cached<T>(Mutex<Option<(u64, Arc<T>)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Cached(Mutex::new(None))
    }
}

impl View {
    /// The umask for new files: the run's, or else the process's.
    pub fn umask(&self) -> u32 {
        self.umask.unwrap_or_else(process_umask)
    }

    pub(crate) fn umask_override(&self) -> Option<u32> {
        self.umask
    }

    /// Where commands start unless they say otherwise.
    pub fn cwd(&self) -> Option<&Path> {
        self.cwd.as_deref()
    }

    /// Whom commands run as unless they say otherwise.
    pub fn runas(&self) -> Option<&str> {
        self.runas.as_deref()
    }

    /// A variable of the run's environment.
    pub fn env(&self, name: &str) -> Option<String> {
        let changed = self.run.environment.lock().get(name).cloned();
        changed.unwrap_or_else(|| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    /// The process's environment with the run's changes.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let mut variables: BTreeMap<_, _> = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
            .collect();
        for (name, value) in self.environment_changes() {
            match value {
                Some(value) => variables.insert(name, value),
                None => variables.remove(&name),
            };
        }
        variables
    }

    pub(crate) fn environment_changes(&self) -> BTreeMap<String, Option<String>> {
        self.run.environment.lock().clone()
    }

    /// Goes up whenever a changing command runs. What was read at an equal count still holds.
    pub fn change_count(&self) -> u64 {
        self.run.changes.load(Ordering::SeqCst)
    }

    /// Goes up whenever the run does anything at all to the host.
    pub fn activity_count(&self) -> u64 {
        self.run.activity.load(Ordering::SeqCst)
    }

    /// The run's one value of type `T`, made at first use. It is kept whatever changes.
    pub fn slot<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let slot = self.run.slots.lock().entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default())).clone();
        slot.downcast().expect("slots are keyed by their type")
    }

    /// The run's one value of type `T`, read again only after something may have changed it.
    /// Errors are not kept. `read` may use other cached types, but not `T`.
    pub fn cached<T: Send + Sync + 'static, E>(&self, read: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let slot = self.slot::<Cached<T>>();
        let mut held = slot.0.lock();
        let now = self.change_count();
        match &*held {
            Some((then, value)) if *then == now => Ok(value.clone()),
            _ => Ok(held.insert((now, Arc::new(read()?))).1.clone()),
        }
    }
}

impl Host {
    /// Starts a run, with the process's umask, environment and user.
    pub fn new() -> Host {
        Host(View { run: Arc::default(), umask: None, cwd: None, runas: None })
    }

    /// The same run with another umask.
    #[must_use]
    pub fn with_umask(&self, umask: u32) -> Host {
        Host(View { umask: Some(umask & 0o777), ..self.0.clone() })
    }

    /// The same run with another default user for commands.
    #[must_use]
    pub fn with_runas(&self, user: &str) -> Host {
        Host(View { runas: Some(user.into()), ..self.0.clone() })
    }

    /// The same run with another default folder for commands.
    #[must_use]
    pub fn with_cwd(&self, cwd: &Path) -> Host {
        Host(View { cwd: Some(cwd.into()), ..self.0.clone() })
    }

    /// Sets a variable for the rest of the run, or with `None` removes it.
    pub fn set_env(&self, name: &str, value: Option<&str>) {
        self.run.environment.lock().insert(name.to_owned(), value.map(str::to_owned));
    }

    /// Drops what is [cached](View::cached). Running a command does so by itself.
    pub fn note_change(&self) {
        self.run.changes.fetch_add(1, Ordering::SeqCst);
        self.note_activity();
    }

    /// See [`View::activity_count`].
    pub fn note_activity(&self) {
        self.run.activity.fetch_add(1, Ordering::SeqCst);
    }
}

impl Default for Host {
    fn default() -> Host {
        Host::new()
    }
}

impl Deref for Host {
    type Target = View;

    fn deref(&self) -> &View {
        &self.0
    }
}

/// From `/proc`, since the system call can only read the umask by setting it.
fn process_umask() -> u32 {
    static UMASK: OnceLock<u32> = OnceLock::new();
    *UMASK.get_or_init(|| {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let digits = status.lines().find_map(|line| line.strip_prefix("Umask:"));
        digits.and_then(|digits| u32::from_str_radix(digits.trim(), 8).ok()).unwrap_or(0o022)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Command;

    #[test]
    fn a_cached_value_lasts_until_a_changing_command() {
        let host = Host::new();
        let read = |value: u8| *host.with_umask(0o077).cached(|| Ok::<_, ()>(value)).unwrap();
        assert_eq!(read(1), 1);
        host.query(&Command::new("true")).unwrap();
        assert_eq!(read(2), 1);
        host.run(&Command::new("true")).unwrap();
        assert_eq!(read(3), 3);
    }
}
