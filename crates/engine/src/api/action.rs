//! Actions: the only way in which a state changes a host.

use std::any::Any;

use natron_host::{Host, View};
use natron_model::{Call, CallError, CallResult, Change, MinionView, ResourceId, ResourceState, Returned, Undo};

use super::{Resources, Simulator};
use crate::Executor;

/// One change to a host, as data. It borrows nothing, and holds no closure.
pub trait Action: 'static {
    /// What the state's report needs to know afterwards, such as a tool's output. Most actions have `()`.
    type Output: 'static;

    /// What it may change. The engine reads each of these just before and after [`Action::apply`], also if that
    /// fails, and records a [`Change`] for those that differ.
    fn resources(&self, view: &View) -> Resources;

    fn undo(&self) -> Undo;

    /// Why the host is sure to refuse it. [`Observer::propose`](super::Observer::propose) then blocks the whole
    /// proposal, so that nothing is left half done, and a dry run warns.
    fn obstacle(&self, _: &View) -> Option<String> {
        None
    }

    /// Tells the later states of a dry run what it would have done.
    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()>;

    /// An error fails the state, whatever its report says.
    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Self::Output>;
}

/// What an action is applied with.
pub struct Actor<'a> {
    /// The host, with the state's `runas` and `umask`.
    pub host: &'a Host,
    pub minion: MinionView<'a>,
    /// Where the state's `salt://` paths are looked up.
    pub environment: &'a str,
    executor: &'a dyn Executor,
    /// That of the action which is being applied.
    undo: Undo,
    changes: Vec<Change>,
}

impl<'a> Actor<'a> {
    pub(crate) fn new(host: &'a Host, executor: &'a dyn Executor, environment: &'a str) -> Actor<'a> {
        let minion = MinionView::new(executor);
        Actor { host, minion, environment, executor, undo: Undo::NotNeeded, changes: Vec::new() }
    }

    /// Calls any execution function, with the state's `runas` and `umask`.
    pub fn call(&self, call: &Call) -> CallResult {
        self.executor.call_on(self.host, call)
    }

    /// Records a change that [`Action::resources`] could not foresee, such as a package that came as a dependency.
    pub fn record(&mut self, resource: ResourceId, before: ResourceState, after: ResourceState) {
        if before != after || after == ResourceState::Unknown {
            self.changes.push(Change { resource, before, after, undo: self.undo.clone() });
        }
    }

    /// Applies an action, and records what became of its resources.
    /// An action calls this for the further actions that it can only choose once it is being applied.
    pub fn apply<A: Action>(&mut self, action: A) -> CallResult<A::Output> {
        let outer_undo = std::mem::replace(&mut self.undo, action.undo());
        let resources = action.resources(self.host).0;
        let earlier: Vec<_> = resources.iter().map(|resource| resource.state(self.host, self.minion)).collect();
        let output = action.apply(self);
        for (resource, before) in resources.iter().zip(earlier) {
            self.record(resource.id(), before, resource.state(self.host, self.minion));
        }
        self.undo = outer_undo;
        output
    }

    /// Records that something ran whose effects nobody knows.
    pub(crate) fn record_opaque(&mut self, function: &str) {
        self.undo = Opaque::undo();
        self.record(ResourceId::new("opaque", function), ResourceState::Unknown, ResourceState::Unknown);
    }

    pub(crate) fn into_changes(self) -> Vec<Change> {
        self.changes
    }
}

/// An [`Action`] of any type.
pub(crate) trait AnyAction {
    fn obstacle(&self, view: &View) -> Option<String>;
    fn undo(&self) -> Undo;
    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()>;
    fn apply(self: Box<Self>, actor: &mut Actor<'_>) -> CallResult<Box<dyn Any>>;
}

impl<A: Action> AnyAction for A {
    fn obstacle(&self, view: &View) -> Option<String> {
        Action::obstacle(self, view)
    }

    fn undo(&self) -> Undo {
        Action::undo(self)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        Action::simulate(self, simulator)
    }

    fn apply(self: Box<Self>, actor: &mut Actor<'_>) -> CallResult<Box<dyn Any>> {
        Ok(Box::new(actor.apply(*self)?))
    }
}

/// A call whose effects nobody can know. It is only for what a user wrote: a command, or the function of a
/// `module.run`.
pub struct Opaque(pub Call);

impl Opaque {
    fn undo() -> Undo {
        Undo::impossible("nobody knows what it did")
    }
}

impl Action for Opaque {
    type Output = Returned;

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Opaque::undo()
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.note_unknown_changes();
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Returned> {
        let returned = actor.call(&self.0);
        let never_began =
            matches!(&returned, Err(error) if error.is_refusal() || matches!(error, CallError::NotAvailable(_)));
        if !never_began {
            actor.record_opaque(&self.0.function);
        }
        returned
    }
}
