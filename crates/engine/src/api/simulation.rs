//! The one model of a dry run: the host as it would be after the actions that have been passed over.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use natron_model::ResourceId;
use parking_lot::Mutex;

use super::{Observer, Resource};
use crate::files::SimulatedFiles;

/// A [`Resource::State`], or `None` for a resource that would be gone.
type AnyState = Option<Arc<dyn Any + Send + Sync>>;

/// It holds only what would differ. Everything else is read from the host.
#[derive(Default)]
pub(crate) struct Simulation {
    /// Paths have a structure of their own, with folders and links.
    pub files: Mutex<SimulatedFiles>,
    pub(super) resources: Mutex<HashMap<ResourceId, AnyState>>,
    is_uncertain: AtomicBool,
    answers: AtomicUsize,
}

impl Simulation {
    /// `None` leaves the answer to the host.
    pub fn resource(&self, id: &ResourceId) -> Option<AnyState> {
        self.resources.lock().get(id).cloned().inspect(|_| self.note_answer())
    }

    /// Whether an action was passed over that could have made anything.
    pub fn is_uncertain(&self) -> bool {
        self.is_uncertain.load(Ordering::Relaxed)
    }

    pub fn note_answer(&self) {
        self.answers.fetch_add(1, Ordering::Relaxed);
    }

    /// How often an answer has come from here, and not from the host.
    pub fn answers(&self) -> usize {
        self.answers.load(Ordering::Relaxed)
    }
}

/// What an action is simulated with. Its methods for paths are in [`crate::files`].
pub struct Simulator<'a> {
    /// Sees the host as the actions so far would have left it.
    pub state: Observer<'a>,
    pub(crate) simulation: &'a Simulation,
}

impl Simulator<'_> {
    /// The resource would exist, and be like this.
    pub fn set<R: Resource>(&self, resource: &R, state: R::State) {
        self.simulation.resources.lock().insert(resource.id(), Some(Arc::new(state)));
    }

    /// The resource would be gone.
    pub fn remove(&self, resource: &impl Resource) {
        self.simulation.resources.lock().insert(resource.id(), None);
    }

    /// The action could make things that nobody can list beforehand, as a command or a package's scripts can.
    pub fn note_unknown_changes(&self) {
        self.simulation.is_uncertain.store(true, Ordering::Relaxed);
    }
}
