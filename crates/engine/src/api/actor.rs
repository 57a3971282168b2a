//! Applying an action, and recording what it did.

use natron_host::Host;
use natron_model::{Call, CallResult, Change, Chunk, MinionView, ResourceId, ResourceState, Undo};

use super::{Action, AnyAction, FollowUp, Opaque, Recorder, Resources, Step};
use crate::Executor;

/// What an action is applied with.
pub struct Actor<'a> {
    /// The host, with the state's `runas` and `umask`.
    pub host: &'a Host,
    pub minion: MinionView<'a>,
    /// Where the state's `salt://` paths are looked up.
    pub environment: &'a str,
    executor: &'a dyn Executor,
    chunk: &'a Chunk,
    recorder: Option<&'a dyn Recorder>,
    /// That of the action which is being applied.
    undo: Undo,
    /// How many actions are being applied, one within the other.
    depth: usize,
    /// Each with the depth of the action that made it.
    changes: Vec<(usize, Change)>,
}

impl<'a> Actor<'a> {
    pub fn new(
        host: &'a Host,
        executor: &'a dyn Executor,
        chunk: &'a Chunk,
        recorder: Option<&'a dyn Recorder>,
    ) -> Actor<'a> {
        Actor {
            host,
            minion: MinionView::new(executor),
            environment: chunk.args.get_str("saltenv").unwrap_or(&chunk.environment),
            executor,
            chunk,
            recorder,
            undo: Undo::NotNeeded,
            depth: 0,
            changes: Vec::new(),
        }
    }

    /// Calls any execution function, with the state's `runas` and `umask`.
    pub fn call(&self, call: &Call) -> CallResult {
        self.executor.call_on(self.host, call)
    }

    /// Records a change that [`Action::resources`] could not foresee, such as a package that came as a dependency.
    pub fn record(&mut self, resource: ResourceId, before: ResourceState, after: ResourceState) {
        if before != after || after == ResourceState::Unknown {
            self.changes.push((self.depth, Change { resource, before, after, undo: self.undo.clone() }));
        }
    }

    /// Applies an action, and records what became of its resources.
    /// An action calls this for the further actions that it can only choose once it is being applied.
    pub fn apply<A: Action>(&mut self, action: A) -> CallResult<A::Output> {
        let resources = Action::resources(&action, self.host);
        let undo = Action::undo(&action);
        let step = self.recorder.map(|_| self.step_of(&action, &resources));
        self.track(&resources, undo, step, |actor| Action::apply(action, actor))
    }

    /// For undo, whose changes are recorded and saved like those of any action.
    pub fn put_back<T>(&mut self, resources: Resources, work: impl FnOnce(&mut Self) -> T) -> T {
        let step = self.step(Undo::Exact, &resources, false, None);
        self.track(&resources, Undo::Exact, Some(step), work)
    }

    /// Records that something has run whose effects nobody knows, and that was no action.
    pub(crate) fn record_opaque(&mut self, function: &str) {
        let none = Resources::none();
        let step = self.step(Opaque::undo(), &none, false, None);
        self.track(&none, Opaque::undo(), Some(step), |actor| Opaque::record(actor, function));
    }

    /// For a dry run: why the action could not be taken back, if it could not.
    pub(super) fn foresee(&self, recorder: &dyn Recorder, action: &dyn AnyAction) -> Option<String> {
        recorder.foresee(&self.step_of(action, &action.resources(self.host)))
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.changes.into_iter().map(|(_, change)| change).collect()
    }

    fn step_of(&self, action: &dyn AnyAction, resources: &Resources) -> Step<'a> {
        let saved = action.saved(self.host);
        self.step(action.undo(), saved.as_ref().unwrap_or(resources), saved.is_some(), action.follow_up())
    }

    fn step(&self, undo: Undo, saved: &Resources, covers_all_changes: bool, follow_up: Option<FollowUp>) -> Step<'a> {
        let targets = saved.0.iter().map(|resource| resource.target(self.host)).collect();
        Step { chunk: self.chunk, view: self.host, minion: self.minion, undo, targets, covers_all_changes, follow_up }
    }

    fn track<T>(
        &mut self,
        resources: &Resources,
        undo: Undo,
        step: Option<Step<'a>>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer_undo = std::mem::replace(&mut self.undo, undo);
        self.depth += 1;
        let first_change = self.changes.len();
        let earlier: Vec<_> = resources.0.iter().map(|resource| resource.state(self.host, self.minion)).collect();
        let begun = self.recorder.zip(step).map(|(recorder, step)| (recorder, recorder.begin(&step), step));

        let output = work(self);
        self.host.note_activity();

        for (resource, before) in resources.0.iter().zip(earlier) {
            self.record(resource.id(), before, resource.state(self.host, self.minion));
        }
        if let Some((recorder, number, step)) = begun {
            let own = self.changes[first_change..].iter_mut().filter(|(depth, _)| *depth == self.depth);
            recorder.end(number, &step, &mut own.map(|(_, change)| change).collect::<Vec<_>>());
        }
        self.depth -= 1;
        self.undo = outer_undo;
        output
    }
}
