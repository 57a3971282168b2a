//! Applying a plan's actions, and what its report can learn of them.

use std::any::Any;
use std::marker::PhantomData;

use natron_host::View;
use natron_model::{CallError, CallResult, Verdict};

use super::{Actor, AnyAction, Outcome, fail};

/// Words a report from what the actions gave. It can look at the host, but not change it.
pub(super) type Wording<'a> = Box<dyn FnOnce(&mut Applied<'_>) -> CallResult<Outcome> + 'a>;

/// Claims the output of one action from [`Applied`].
pub struct Ticket<T> {
    index: usize,
    output: PhantomData<T>,
}

impl<T> Ticket<T> {
    pub(super) fn new(index: usize) -> Ticket<T> {
        Ticket { index, output: PhantomData }
    }
}

/// What came of a plan's actions.
pub struct Applied<'a> {
    /// The host as it is afterwards.
    pub view: &'a View,
    /// One for each action that was applied. An output is taken out when it is claimed.
    results: Vec<CallResult<Option<Box<dyn Any>>>>,
}

impl<'a> Applied<'a> {
    pub(super) fn run(actions: Vec<Box<dyn AnyAction>>, keeps_going: bool, actor: &mut Actor<'a>) -> Applied<'a> {
        let mut results = Vec::with_capacity(actions.len());
        for action in actions {
            let result = action.apply(actor).map(Some);
            let stops = result.is_err() && !keeps_going;
            results.push(result);
            if stops {
                break;
            }
        }
        Applied { view: actor.host, results }
    }

    /// No wording can turn a failed action into a success.
    pub(super) fn report(mut self, word: Wording<'_>) -> Outcome {
        let outcome = word(&mut self).unwrap_or_else(Outcome::from);
        match self.check() {
            Err(error) if outcome.verdict != Verdict::Failed => Outcome::from(error).with_changes(outcome.changes),
            _ => outcome,
        }
    }

    /// An action's output or its error. If it was never applied, this is the error of the action that failed.
    pub fn output<T: 'static>(&mut self, ticket: Ticket<T>) -> CallResult<T> {
        let output = match self.results.get_mut(ticket.index) {
            Some(Ok(output)) => output.take(),
            Some(Err(error)) => return Err(error.clone()),
            None => self.check().map(|()| None)?,
        };
        match output.and_then(|output| output.downcast().ok()) {
            Some(output) => Ok(*output),
            None => fail("This state ran into a bug in Natron: it asked for the output of another plan's action"),
        }
    }

    /// Whether the action's turn came, however it ended.
    pub fn was_applied<T>(&self, ticket: &Ticket<T>) -> bool {
        ticket.index < self.results.len()
    }

    pub fn errors(&self) -> impl Iterator<Item = &CallError> {
        self.results.iter().filter_map(|result| result.as_ref().err())
    }

    /// Fails with the first error, if an action has failed.
    pub fn check(&self) -> CallResult<()> {
        self.errors().next().cloned().map_or(Ok(()), Err)
    }
}
