//! `state.hold` and `state.release`, and what a hold does to a run.

use std::sync::Arc;

use jiff::Timestamp;
use natron_model::condition::Hold;
use natron_model::{CallError, CallResult, Registry, RunRecord, RunScope, StateResult, TimeSpan, Verdict, arguments};

use crate::hold;
use crate::session::Session;

const LONGEST_REASON: usize = 500;

arguments! {
    /// Keeps scheduled runs, runs from the reactor and repairs from this minion. Runs that somebody types go ahead.
    struct SetHold for "state.hold" {
        /// Why, for `fleet.status`.
        reason: Option<String>,
        /// How long, such as `2h`. Without it, until `state.release`.
        r#for: Option<TimeSpan>,
    }

    /// Ends the hold of `state.hold` or of an undo.
    struct Release for "state.release" {}
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(set).add(release);
}

fn set(session: &Arc<Session>, SetHold { reason, r#for }: SetHold) -> CallResult<String> {
    if reason.as_ref().is_some_and(|reason| reason.chars().count() > LONGEST_REASON) {
        return Err(CallError::arguments(format!("the reason is limited to {LONGEST_REASON} characters")));
    }
    let until = r#for.map(|TimeSpan(time)| Timestamp::now().checked_add(time)).transpose();
    let until = until.map_err(|_| CallError::arguments("the argument 'for' is too long a time"))?;
    let hold = write(session, reason, until)?;
    session.job.daemon.condition_changed();
    Ok(format!("The minion is {hold}"))
}

fn write(session: &Session, reason: Option<String>, until: Option<Timestamp>) -> CallResult<Hold> {
    let job = &session.job;
    let hold = Hold { user: job.starter.user.clone(), reason, since: Timestamp::now(), until };
    let hold = job.all_secrets().redactor().redact(hold).into_inner();
    hold::set(&job.data_dir, &hold).map_err(|error| CallError::failed(format!("cannot hold the minion: {error}")))?;
    Ok(hold)
}

fn release(session: &Arc<Session>, _: Release) -> CallResult<String> {
    let job = &session.job;
    let earlier = hold::current(&job.data_dir);
    hold::release(&job.data_dir).map_err(|error| CallError::failed(format!("cannot release the minion: {error}")))?;
    job.daemon.condition_changed();
    Ok(earlier.map_or("The minion was not held".to_owned(), |hold| format!("Released. The minion was {hold}")))
}

/// A hold without an end stays as it is, with its own reason.
pub fn for_undo(session: &Session, reason: String) -> CallResult<Hold> {
    let lasting = hold::current(&session.job.data_dir).filter(|hold| hold.until.is_none());
    lasting.map_or_else(|| write(session, Some(reason), None), Ok)
}

/// The last result of an undo.
pub fn as_result(held: CallResult<Hold>, run_number: usize) -> StateResult {
    let (verdict, comment) = match held {
        Ok(hold) => (Verdict::Succeeded, format!("The minion is {hold}. End that with state.release.")),
        Err(error) => (Verdict::Failed, error.to_string()),
    };
    StateResult { comment, run_number, ..stand_in(verdict) }
}

/// What a run gives in place of its results, if a hold keeps it from starting.
pub fn refusal(session: &Session) -> Option<RunRecord> {
    let job = &session.job;
    let hold = job.starter.is_automatic.then(|| hold::current(&job.data_dir)).flatten()?;
    let result =
        StateResult { comment: format!("No state was run: the minion is {hold}"), ..stand_in(Verdict::Failed) };
    let now = Timestamp::now();
    Some(RunRecord::of_states(vec![result], RunScope::Held, now, now))
}

fn stand_in(verdict: Verdict) -> StateResult {
    StateResult::stand_in("state", "hold", "hold", "hold", verdict)
}
