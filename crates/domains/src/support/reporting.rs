//! For an action that words the state's report itself.

use natron_engine::{Action, Outcome, Proposal};

/// Adds an action whose output is the report. Such an action has several stages, and if one of them fails it gives a
/// failed outcome that tells what the earlier ones did.
pub fn then_report<'a>(mut proposal: Proposal<'a>, action: impl Action<Output = Outcome>) -> Proposal<'a> {
    let ticket = proposal.push(action);
    proposal.done_with(move |applied| applied.output(ticket))
}
