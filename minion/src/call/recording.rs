//! Entering a real state run of `natron-call` into the master's history.
//!
//! It goes through the journal like a job of the daemon's, so the master also learns of one that is cut off. A run with
//! `--local` counts only if it has changed something, and a daemon runs that can pass it on.

use std::fs::File;

use natron_bus::minion::{LocalJob, Occasion};
use natron_jobs::FullResult;
use natron_model::{Call, StateResult};

use super::line::DirectLine;
use crate::job_process::sendable;
use crate::journal::{Journal, JournalEntry};
use crate::session::Session;

pub struct Recording<'a> {
    session: &'a Session,
    call: &'a Call,
    line: Option<&'a DirectLine>,
    journal: Journal,
    /// Open for as long as the journal is to show the run as under way.
    entry: Option<File>,
}

impl<'a> Recording<'a> {
    /// `None` for a call that is no real state run.
    pub fn begin(session: &'a Session, call: &'a Call, line: Option<&'a DirectLine>) -> Option<Recording<'a>> {
        let nature = natron_catalogue::nature(&call.function);
        if !nature.runs_states || nature.is_dry_run || call.asks_for_dry_run() {
            return None;
        }
        let mut recording =
            Recording { session, call, line, journal: Journal::new(&session.job.data_dir), entry: None };
        if line.is_some() {
            recording.enter();
        }
        Some(recording)
    }

    fn local_job(&self) -> LocalJob {
        let job = &self.session.job;
        LocalJob {
            schedule: None,
            occasion: Some(Occasion::Call(job.starter.user.clone())),
            call: job.all_secrets().redactor().redact(self.call.clone()),
            is_recorded: true,
            metadata: None,
        }
    }

    /// A run must be possible on a full disk, so a failure is no error.
    fn enter(&mut self) {
        let job = &self.session.job;
        let entry = JournalEntry {
            jid: job.jid.clone(),
            function: self.call.function.clone(),
            pid: std::process::id(),
            local_job: Some(self.local_job()),
        };
        self.entry = self.journal.begin(&entry).ok();
        if self.entry.is_some() {
            job.daemon.pass_on(&job.jid);
        }
    }

    pub fn end(mut self, result: &FullResult) {
        let job = &self.session.job;
        let states = result.redacted.value.as_run().map_or(&[][..], |record| &record.states);
        if self.line.is_none() {
            if !states.iter().any(StateResult::has_changed_host) || !job.daemon.is_running() {
                return;
            }
            self.enter();
        }
        let mut result = FullResult::from(result.redacted.clone());
        crate::shorten::for_message(&mut result, &self.call.function);
        let result = sendable(result).redacted;
        let is_journalled = self.entry.is_some() && self.journal.finish(&job.jid, &result).is_ok();
        // A daemon may send it too, and the master takes it once.
        let is_stored = self.line.is_some_and(|line| line.record(self.local_job(), result));
        if is_stored && !job.daemon.is_running() {
            self.journal.forget(&job.jid);
        } else if !is_stored && !is_journalled {
            tracing::warn!("the master's history will lack this run");
        }
    }
}
