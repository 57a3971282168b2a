//! Actions: the only way in which a state changes a host.

use std::any::Any;

use natron_host::View;
use natron_model::{Call, CallError, CallResult, ResourceId, ResourceState, Returned, Undo};

use super::{Actor, FollowUp, Resources, Simulator};

/// One change to a host, as data. It borrows nothing, and holds no closure.
pub trait Action: 'static {
    /// What the state's report needs to know afterwards, such as a tool's output. Most actions have `()`.
    type Output: 'static;

    /// What it may change. The engine reads each of these just before and after [`Action::apply`], also if that
    /// fails, and records a [`Change`](natron_model::Change) for those that differ.
    fn resources(&self, view: &View) -> Resources;

    fn undo(&self) -> Undo;

    /// What undo saves and puts back in place of [`Action::resources`], such as the file that holds them.
    fn saved(&self, _: &View) -> Option<Resources> {
        None
    }

    fn follow_up(&self) -> Option<FollowUp> {
        None
    }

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

/// An [`Action`] of any type.
pub(crate) trait AnyAction: Any {
    fn resources(&self, view: &View) -> Resources;
    fn saved(&self, view: &View) -> Option<Resources>;
    fn follow_up(&self) -> Option<FollowUp>;
    fn obstacle(&self, view: &View) -> Option<String>;
    fn undo(&self) -> Undo;
    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()>;
    fn apply(self: Box<Self>, actor: &mut Actor<'_>) -> CallResult<Box<dyn Any>>;
}

impl<A: Action> AnyAction for A {
    fn resources(&self, view: &View) -> Resources {
        Action::resources(self, view)
    }

    fn saved(&self, view: &View) -> Option<Resources> {
        Action::saved(self, view)
    }

    fn follow_up(&self) -> Option<FollowUp> {
        Action::follow_up(self)
    }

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
    pub(crate) fn undo() -> Undo {
        Undo::impossible("nobody knows what it did")
    }

    pub(super) fn record(actor: &mut Actor<'_>, function: &str) {
        actor.record(ResourceId::new("opaque", function), ResourceState::Unknown, ResourceState::Unknown);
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
            Opaque::record(actor, &self.0.function);
        }
        returned
    }
}
