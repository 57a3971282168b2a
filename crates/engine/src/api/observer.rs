//! All that a state function may look at.

use std::any::{Any, TypeId};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use natron_host::View;
use natron_model::{Arguments, CallResult, Chunk, ChunkIndex, LowState, MinionView, RequisiteKind, ResourceId};
use parking_lot::Mutex;

use super::{Proposal, Resource, Simulation};
use crate::files::Disk;

/// A state's window on the host and the run. Nothing that it offers can change either.
#[derive(Clone, Copy)]
pub struct Observer<'a> {
    /// The host as it really is, with this state's `runas` and `umask`.
    pub view: &'a View,
    /// Grains, pillar, config, the tree's files, templates and read-only functions.
    pub minion: MinionView<'a>,
    pub chunk: &'a Chunk,
    pub(crate) companions: &'a [ChunkIndex],
    pub(crate) run: &'a RunState<'a>,
    /// Set in a dry run only, so that an action never rests on something that was only previewed.
    pub(crate) simulation: Option<&'a Simulation>,
}

/// What the states of one run share.
pub(crate) struct RunState<'a> {
    pub low: &'a LowState,
    pub scratch: Scratch,
    /// Whether each chunk has reported changes.
    pub changed: Mutex<Vec<bool>>,
    /// The reactions that earlier runs have left undone, by [`reaction_name`].
    pub owed: Mutex<HashSet<String>>,
}

/// Names a chunk's reaction from one run to the next. It holds neither the ID nor the SLS, which a mended tree may change.
pub fn reaction_name(chunk: &Chunk) -> String {
    format!("{} {}", chunk.full_function(), chunk.name)
}

#[derive(Default)]
pub(crate) struct Scratch(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl<'a> Observer<'a> {
    /// The environment that this state's `salt://` paths are looked up in.
    pub fn environment(&self) -> &'a str {
        self.chunk.args.get_str("saltenv").unwrap_or(&self.chunk.environment)
    }

    /// Whether this is a dry run. Only for what a state may write while it observes, such as a cache.
    pub fn is_dry_run(&self) -> bool {
        self.simulation.is_some()
    }

    /// The same window for another chunk of the run.
    #[must_use]
    pub fn for_chunk(self, chunk: &'a Chunk) -> Observer<'a> {
        Observer { chunk, companions: &[], ..self }
    }

    /// Every chunk of the run, in order.
    pub fn chunks(&self) -> &'a [Chunk] {
        &self.run.low.chunks
    }

    /// The arguments of the later states whose work this one may do too, since the run aggregates them. They differ
    /// from its own only in the name and the [`Aggregator::subject_keywords`](super::Aggregator::subject_keywords).
    /// One with a mistake in them is left out, and fails in its own turn.
    pub fn companions<A: Arguments>(&self) -> Vec<A> {
        let arguments = |chunk: &Chunk| {
            let mut given = chunk.args.clone();
            given.retain(|key, _| A::SIGNATURE.keywords().any(|keyword| key.as_str() == Some(keyword)));
            given.insert("name", &chunk.name);
            A::from_bound(A::SIGNATURE.bind(&[], &given).ok()?).ok()
        };
        self.companions.iter().filter_map(|index| arguments(self.chunks().get(*index)?)).collect()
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

    /// Whether an earlier run should have had this chunk react to a change, and did not.
    pub fn owes_reaction(&self) -> bool {
        let owed = self.run.owed.lock();
        !owed.is_empty() && owed.contains(&reaction_name(self.chunk))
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

    /// The host's files. In a dry run they are as the earlier states would have left them.
    pub fn disk(&self) -> Disk<'a> {
        Disk::new(*self)
    }

    /// A resource as it is. In a dry run it is as the earlier states would have left it.
    pub fn current<R: Resource>(&self, resource: &R) -> CallResult<Option<R::State>> {
        match self.simulated(resource) {
            Some(state) => Ok(state),
            None => resource.read(self.view, self.minion),
        }
    }

    /// What the earlier states of a dry run would have made of a resource.
    /// `None` means that none of them touches it, as is always so in a real run.
    pub fn simulated<R: Resource>(&self, resource: &R) -> Option<Option<R::State>> {
        match self.simulation?.resource(&resource.id())? {
            Some(state) => state.downcast_ref().cloned().map(Some),
            None => Some(None),
        }
    }

    /// Like [`Observer::simulated`], for a caller that only asks whether the resource would be there.
    pub fn would_exist(&self, resource: &ResourceId) -> Option<bool> {
        Some(self.simulation?.resource(resource)?.is_some())
    }

    /// Whether a dry run has passed over a command, a package or another action that could have made anything.
    pub fn expects_unknown_changes(&self) -> bool {
        self.simulation.is_some_and(Simulation::is_uncertain)
    }

    /// Whether a program is missing only because a dry run has passed over what may install it.
    pub fn awaits_program(&self, program: &str) -> bool {
        self.expects_unknown_changes() && self.view.which(program).is_none()
    }

    /// Makes a proposal that builds on the earlier states of a dry run. An error becomes a proposal that fails.
    ///
    /// Salt previews each state against the host as it is. So if earlier states bear on this one, `decide` is asked
    /// again without them, and that gives the preview. A warning then says where a real run will differ.
    /// Do the costly work, such as a download or a render, before or only once.
    pub fn propose(self, decide: impl Fn(Observer<'a>) -> CallResult<Proposal<'a>>) -> Proposal<'a> {
        let simulated_answers = || self.simulation.map_or(0, Simulation::answers);
        let before = simulated_answers();
        let mut proposal = decide(self).unwrap_or_else(|error| Proposal::report(error.into()));
        if simulated_answers() != before
            && let Ok(actual) = decide(Observer { simulation: None, ..self })
        {
            proposal.take_preview_of(actual);
        }
        proposal.blocked_by_actions(self.view).warn_of_surprise(self)
    }
}
