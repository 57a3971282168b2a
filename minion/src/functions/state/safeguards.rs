//! `undo_on_failure` and `confirm_within`: a run that takes itself back.

use std::time::Duration;

use natron_domains::power::DeferredReboot;
use natron_model::{CallError, CallResult, RunRecord, RunScope, StateResult, Verdict};

use super::undo::Undoing;
use crate::session::Session;
use crate::unconfirmed::{self, Unconfirmed};

#[derive(Clone, Copy)]
pub struct Safeguards {
    pub undoes_on_failure: bool,
    pub confirm_within: Option<Duration>,
}

impl Safeguards {
    /// Refuses those that could not work here.
    pub fn check(self, caller: &Session) -> CallResult<()> {
        let refuse = |reason| Err(CallError::arguments(reason));
        match self.confirm_within {
            within if caller.is_in_state_run && (within.is_some() || self.undoes_on_failure) => {
                refuse("a run within another cannot take itself back; give the outer one that option")
            }
            Some(_) if caller.job.master.line().is_none() => refuse("confirm_within needs a master"),
            Some(_) if caller.job.master.line().is_some_and(|line| line.is_ssh_session()) => {
                refuse("confirm_within is not supported by natron-ssh")
            }
            Some(within) if within < Duration::from_secs(1) => refuse("confirm_within must be at least a second"),
            _ => Ok(()),
        }
    }

    /// Before the first change. A run whose deadline could be lost does not start.
    pub fn arm(self, session: &Session) -> CallResult<Option<Unconfirmed>> {
        let job = &session.job;
        let Some(within) = self.confirm_within else { return Ok(None) };
        let unconfirmed = Unconfirmed::begin(&job.data_dir, &job.jid, within)
            .map_err(|error| CallError::failed(format!("the deadline of confirm_within cannot be written: {error}")))?;
        job.daemon.awaits_confirmation();
        Ok(Some(unconfirmed))
    }

    /// After the last change. Adds to the record whatever it does.
    pub fn enforce(self, session: &Session, mut unconfirmed: Option<Unconfirmed>, record: &mut RunRecord) {
        let has_changed = record.states.iter().any(StateResult::has_changed_host);
        if has_changed && self.undoes_on_failure && !record.succeeded() {
            take_back(session, record, "undo_on_failure", "a state failed");
        } else if has_changed
            && let Some(unconfirmed) = &mut unconfirmed
            && !reaches_master(session, unconfirmed)
        {
            let reason = format!("the master could not be reached within {:?}", unconfirmed.within);
            take_back(session, record, "confirm_within", &reason);
        }
        if unconfirmed.is_some() {
            unconfirmed::settle(&session.job.data_dir, &session.job.jid);
        }
    }
}

fn reaches_master(session: &Session, unconfirmed: &mut Unconfirmed) -> bool {
    session.job.daemon.report_progress("confirming that the master can be reached".to_owned());
    while let Some(time) = unconfirmed.time_for_attempt() {
        if session.job.master.line().is_some_and(|line| line.connects_anew(time)) {
            return true;
        }
        std::thread::sleep(unconfirmed::PAUSE);
    }
    false
}

fn take_back(session: &Session, record: &mut RunRecord, option: &str, reason: &str) {
    let is_reboot_dropped = DeferredReboot::take(&session.host);
    let undoing = Undoing { jid: Some(session.job.jid.clone()), test: false, force: false };
    let (outcome, states) = match undoing.carry_out(session, Some(reason)) {
        Ok(Some(states)) if states.iter().all(|state| state.verdict != Verdict::Failed) => {
            record.scope = RunScope::TakenBack;
            ("The run was taken back, and the minion is held".to_owned(), states)
        }
        Ok(Some(states)) => ("The run was taken back in part, and the minion is held".to_owned(), states),
        Ok(None) => ("The run has left nothing to take back".to_owned(), Vec::new()),
        Err(error) => (format!("The run could not be taken back: {error}"), Vec::new()),
    };
    let remark = if is_reboot_dropped { " The host does not reboot." } else { "" };
    let verdict = StateResult {
        comment: format!("After the run, {reason}. {outcome}.{remark}"),
        ..StateResult::stand_in("state", "undo", option, option, Verdict::Failed)
    };
    record.append(std::iter::once(verdict).chain(states));
    record.finished = jiff::Timestamp::now();
}
