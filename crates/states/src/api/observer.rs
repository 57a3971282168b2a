//! All that a state function may look at.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use natron_host::{Host, View};
use natron_model::{Call, CallResult, Chunk, ChunkIndex, LowState, Minion, RequisiteKind};
use natron_modules::Context;
use natron_value::Value;
use parking_lot::Mutex;

use super::{Forecast, Thing};

/// A state's window on the host and the run. It is `Copy`, so a plan's step can `move` it in.
#[derive(Clone, Copy)]
pub struct Observer<'a> {
    /// The host, with this state's `runas` and `umask`.
    pub view: &'a View,
    /// Grains, pillar, config, the tree's files, templates and execution functions.
    pub minion: &'a Arc<dyn Minion>,
    pub chunk: &'a Chunk,
    pub(crate) run: &'a RunState<'a>,
    /// Set in a dry run only, so that a step never rests on something that was only previewed.
    pub(crate) forecast: Option<&'a Forecast>,
}

/// What the states of one run share.
pub(crate) struct RunState<'a> {
    pub low: &'a LowState,
    pub scratch: Scratch,
    /// Whether each chunk has reported changes.
    pub changed: Mutex<Vec<bool>>,
}

#[derive(Default)]
pub(crate) struct Scratch(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl<'a> Observer<'a> {
    /// The environment that this state's `salt://` paths are looked up in.
    pub fn environment(&self) -> &'a str {
        self.chunk.args.get_str("saltenv").unwrap_or(&self.chunk.environment)
    }

    /// Calls an execution function and gives its value.
    pub fn call(&self, call: Call) -> CallResult<Value> {
        Ok(self.minion.call(&call)?.value)
    }

    /// Every chunk of the run, in order.
    pub fn chunks(&self) -> &'a [Chunk] {
        &self.run.low.chunks
    }

    /// The chunks that this one names in requisites of one kind, or that name it in the `_in` form.
    pub fn requisites(&self, kind: RequisiteKind) -> impl Iterator<Item = &'a Chunk> + use<'a> {
        let chunks = self.chunks();
        self.targets(kind).filter_map(move |index| chunks.get(index))
    }

    /// Those of [`Observer::requisites`] that have reported changes.
    pub fn changed_requisites(&self, kind: RequisiteKind) -> Vec<&'a Chunk> {
        let changed = self.run.changed.lock();
        let indices = self.targets(kind).filter(|index| changed.get(*index) == Some(&true));
        indices.filter_map(|index| self.chunks().get(index)).collect()
    }

    fn targets(&self, kind: RequisiteKind) -> impl Iterator<Item = ChunkIndex> + use<'a> {
        let groups = &self.run.low.groups;
        let requisites = self.chunk.requisites.iter().filter(move |requisite| requisite.kind == kind);
        requisites.filter_map(move |requisite| groups.get(requisite.targets)).flatten().copied()
    }

    /// Works on the run's one value of type `T`, which starts as its default. Calls for the same `T` must not nest.
    pub fn scratch<T: Default + Send + 'static, R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let fresh = || Arc::new(Mutex::<T>::default()) as Arc<dyn Any + Send + Sync>;
        let slot = self.run.scratch.0.lock().entry(TypeId::of::<T>()).or_insert_with(fresh).clone();
        work(&mut slot.downcast::<Mutex<T>>().expect("slots are keyed by their type").lock())
    }

    /// Whether earlier states of a dry run would have made (`true`) or removed (`false`) the thing.
    /// `None` leaves it to the host, as is always so in a real run: `state.foresees(&user).unwrap_or(exists_now)`.
    pub fn foresees(&self, thing: &Thing) -> Option<bool> {
        self.forecast?.exists(thing)
    }

    /// Like [`Observer::foresees`], for whatever is at a path. `Some(None)` means that it would have been removed.
    pub fn foresees_at(&self, path: &Path) -> Option<Option<Thing>> {
        self.forecast?.at(path)
    }

    /// Whether a dry run has passed over a command, a package or another step that could have made anything.
    pub fn foresees_unknown_changes(&self) -> bool {
        self.forecast.is_some_and(Forecast::is_uncertain)
    }
}

/// Calls an execution function so that the host's `runas` and `umask` apply to the commands that it starts.
pub(crate) fn call_on(host: &Host, minion: &Arc<dyn Minion>, call: &Call) -> CallResult {
    let registry = natron_modules::registry();
    // The minion lists the functions that the tree's `_modules` replace.
    let overridden = minion.opts().get("__overridden").cloned().unwrap_or_default();
    let is_overridden = overridden.one_or_many().iter().any(|name| name.as_str() == Some(&call.function));
    match registry.signature(&call.function).filter(|_| !is_overridden) {
        Some(_) => registry.call(&Context { host: host.clone(), minion: minion.clone() }, call),
        None => minion.call(call),
    }
}
