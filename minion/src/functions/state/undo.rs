//! `state.undo`: taking a run back.

use std::sync::Arc;

use jiff::Timestamp;
use natron_jobs::ClearResult;
use natron_model::{
    CallError, CallResult, Jid, Minion, MinionView, RunRecord, RunScope, StateResult, Verdict, arguments,
};
use natron_undo::{Reversal, Survey};

use super::apply::RunsStates;
use super::execute::{Turn, with_record};
use super::hold;
use super::options::is_set;
use crate::baseline::{Baseline, Extent};
use crate::owed::OwedFiles;
use crate::session::Session;

arguments! {
    /// Takes a run back, and holds the minion. It fails for what cannot be undone, and for what has changed again.
    #[nature(runs_states)]
    pub(super) struct Undo for "state.undo" {
        /// The job. Without one, the last that changed something on this minion, which may be an undo. An undo
        /// that fell short is tried again.
        jid: Option<String>,
        /// Shows what would be taken back, and changes nothing.
        test: Option<bool>,
        /// Also takes back what has changed again since.
        force: bool = false,
        /// Waits for a run that is under way, instead of failing.
        queue: Option<bool>,
    }
}

pub struct Undoing {
    pub jid: Option<Jid>,
    pub test: bool,
    pub force: bool,
}

impl RunsStates for Undo {
    fn run(self, session: &Arc<Session>) -> CallResult<ClearResult> {
        if session.is_in_state_run {
            return Err(CallError::failed("state.undo cannot be called from within a run"));
        }
        let opts = session.opts();
        let undoing = Undoing {
            jid: self.jid.map(|jid| jid.parse()).transpose().map_err(CallError::Arguments)?,
            test: self.test.unwrap_or_else(|| is_set(&opts, "test")),
            force: self.force,
        };
        let _turn = match Turn::take(session, self.queue.unwrap_or_else(|| is_set(&opts, "state_queue")), false) {
            Ok(turn) => turn,
            Err(refusal) => return Ok(refusal),
        };
        let started = Timestamp::now();
        let states = undoing.carry_out(session, None)?;
        if let Some(jid) = undoing.jid.as_ref().filter(|_| !undoing.test) {
            crate::unconfirmed::settle(&session.job.data_dir, jid);
        }
        let states = states.ok_or_else(|| undoing.nothing_kept())?;
        let record = RunRecord::of_states(states, RunScope::Undo, started, Timestamp::now());
        Ok(with_record(RunRecord { is_dry_run: undoing.test, ..record }))
    }
}

impl Undoing {
    /// `None` if nothing is kept of the run. `reason` is for the hold. The caller must have its turn.
    pub fn carry_out(&self, session: &Session, reason: Option<&str>) -> CallResult<Option<Vec<StateResult>>> {
        let job = &session.job;
        let library = natron_domains::library();
        let minion = MinionView::new(session);
        let survey = Survey { view: &session.host, minion, library };
        let has_key = session.use_fingerprint_key().is_ok();
        let Some(run) = job.undo_archive().find(self.jid.as_ref(), survey)? else { return Ok(None) };
        let owed = OwedFiles::new(&job.data_dir);
        let reversal = Reversal {
            host: &session.host,
            executor: session,
            library,
            log: None,
            owed: Some(&owed),
            force: self.force,
        };
        if self.test {
            return Ok(Some(reversal.take_back(&run).states));
        }

        // First, so that an undo that is cut off is not overrun either. It must be possible on a full disk.
        let reason = reason.map(|reason| format!(", since {reason}")).unwrap_or_default();
        let held = hold::for_undo(session, format!("job {} was undone{reason}", run.jid));
        if has_key {
            Baseline::edit(session, |baseline| baseline.look(session, Extent::Paths));
        }
        let log = job.new_log_in(job.undo_archive().undoing(&run));
        let mut undone = Reversal { log: Some(log.as_ref()), ..reversal }.take_back(&run);
        if undone.states.iter().all(|state| state.verdict != Verdict::Failed) {
            log.mark_undo_finished();
        }
        log.finish(&session.host, minion);
        if has_key {
            Baseline::edit(session, |baseline| baseline.take_in_undo(session, &undone.changed));
        }
        job.daemon.condition_changed();
        undone.states.push(hold::as_result(held, undone.states.len()));
        Ok(Some(undone.states))
    }

    fn nothing_kept(&self) -> CallError {
        let what = self.jid.as_ref().map_or("No run".to_owned(), |jid| format!("Nothing of the job {jid}"));
        CallError::failed(format!(
            "{what} can be undone here. A run is kept if it changed something, within `undo_max_age` and `undo_max_mb`."
        ))
    }
}
