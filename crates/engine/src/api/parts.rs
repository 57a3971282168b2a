//! A proposal that is put together from smaller ones, such as one for each file of a folder.

use std::any::Any;

use super::plan::Done;
use super::{Action, Outcome, Proposal};

/// What a proposal reports in each kind of run.
pub struct Reports {
    pub preview: Outcome,
    /// What a real run reports once all actions have succeeded.
    pub done: Outcome,
}

impl<'a> Proposal<'a> {
    /// An empty proposal. Go on with [`Proposal::absorb`], and end with [`Proposal::reported_as`].
    pub fn of_parts() -> Proposal<'a> {
        Proposal::previewed_as(Outcome::unchanged(""))
    }

    /// Adds the actions of a part, unless that part is blocked, and gives its reports.
    /// The part must know its report beforehand, so it cannot use [`Proposal::done_with`].
    pub fn absorb(&mut self, mut part: Proposal<'a>) -> Reports {
        let done = match part.done {
            Done::Known(outcome) => {
                self.actions.append(&mut part.actions);
                outcome
            }
            Done::Blocked(reason) => Outcome::failed(reason),
            Done::Worded(_) => Outcome::failed("This state ran into a bug in Natron: a part of it has no report"),
        };
        self.warnings.append(&mut part.warnings);
        Reports { preview: part.preview, done }
    }

    pub fn has_actions(&self) -> bool {
        !self.actions.is_empty()
    }

    /// Takes out the last action, if it is an `A` that would be applied. The caller has it applied in another way.
    pub fn take_last<A: Action>(&mut self) -> Option<A> {
        let is_applied = matches!(self.done, Done::Known(_));
        let last: Box<dyn Any> = self.actions.pop_if(|last| is_applied && (last.as_ref() as &dyn Any).is::<A>())?;
        last.downcast().ok().map(|action| *action)
    }

    pub fn reported_as(mut self, reports: Reports) -> Proposal<'a> {
        self.preview = reports.preview;
        self.done(reports.done)
    }
}
