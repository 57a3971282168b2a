//! A proposal that is put together from smaller ones, such as one for each file of a folder.

use super::plan::Done;
use super::{Outcome, Proposal};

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

    pub fn reported_as(mut self, reports: Reports) -> Proposal<'a> {
        self.preview = reports.preview;
        self.done(reports.done)
    }
}
