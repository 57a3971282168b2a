//! What the `schedule` functions ask of the daemon.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use natron_model::{Diagnostic, Diagnostics, Jid};
use natron_value::{Map, Value, map};
use serde::{Deserialize, Serialize};

use super::{Edit, Edits, combine, listing};
use crate::daemon::Daemon;

#[derive(Serialize, Deserialize)]
pub enum ScheduleRequest {
    Survey,
    Edit { edit: Edit, persist: bool },
    Save,
    Run(String),
    NextTurn(String),
}

/// The whole schedule at one moment. Entries are as `schedule.list` shows them.
pub struct Survey {
    /// The config's entries, with the edits.
    pub own: Map,
    pub pillar: Map,
    /// The names that the saved edits have.
    pub saved: Vec<String>,
    /// Those that the entries may hold.
    pub secrets: Vec<String>,
}

impl Survey {
    pub fn from_value(value: &Value) -> Survey {
        let entries = |key| value.get(key).and_then(Value::as_map).cloned().unwrap_or_default();
        let texts =
            |key| value.get(key).and_then(Value::as_list).unwrap_or_default().iter().map(Value::to_string).collect();
        Survey { own: entries("own"), pillar: entries("pillar"), saved: texts("saved"), secrets: texts("secrets") }
    }

    fn into_value(self) -> Value {
        map! { "own" => self.own, "pillar" => self.pillar, "saved" => self.saved, "secrets" => self.secrets }.into()
    }

    /// The minion's own entries win over the pillar's of the same name.
    pub fn all(&self) -> Map {
        let mut all = self.pillar.clone();
        all.update(&self.own);
        all
    }
}

impl Daemon {
    pub(in crate::daemon) fn serve_schedule(self: &Arc<Self>, request: ScheduleRequest) -> Result<Value, Diagnostics> {
        match request {
            ScheduleRequest::Survey => return Ok(self.survey_schedule().into_value()),
            ScheduleRequest::NextTurn(name) => return Ok(self.next_turn_of(&name).into()),
            ScheduleRequest::Edit { edit, persist } => {
                let edits = self.scheduler.agenda.lock().edits.clone();
                self.take_edits(edits.with(edit, &self.scheduler.config)?, persist)?;
            }
            ScheduleRequest::Save => {
                let edits = self.scheduler.agenda.lock().edits.clone();
                self.take_edits(edits, true)?;
            }
            ScheduleRequest::Run(name) => self.run_now(&name)?,
        }
        Ok(Value::Null)
    }

    pub(in crate::daemon) fn survey_schedule(&self) -> Survey {
        let agenda = self.scheduler.agenda.lock();
        Survey {
            own: listing(&agenda.edits.over(&self.scheduler.config)),
            pillar: listing(&agenda.pillar),
            saved: agenda.saved.clone(),
            secrets: agenda.secrets(),
        }
    }

    /// Nothing changes unless it could be saved.
    fn take_edits(&self, edits: Edits, persist: bool) -> Result<(), Diagnostic> {
        let mut agenda = self.scheduler.agenda.lock();
        if persist {
            edits.save(&self.profile().data_dir)?;
            agenda.saved = edits.names().cloned().collect();
        }
        agenda.edits = edits;
        self.scheduler.plan(&mut agenda);
        Ok(())
    }

    fn next_turn_of(&self, name: &str) -> Option<String> {
        let due = self.scheduler.agenda.lock().timetable.due(name)?;
        Some(TimeZone::system().to_datetime(due).strftime("%Y-%m-%dT%H:%M:%S").to_string())
    }

    fn run_now(self: &Arc<Self>, name: &str) -> Result<(), Diagnostic> {
        let scheduler = &self.scheduler;
        if !scheduler.has_begun.load(Ordering::Relaxed) {
            return Err(Diagnostic::new("the schedule begins when the daemon first reaches its master"));
        }
        let agenda = scheduler.agenda.lock();
        let jobs = combine(&agenda.edits.over(&scheduler.config), agenda.pillar.clone()).jobs;
        drop(agenda);
        let Some(mut job) = jobs.into_iter().find(|job| job.name == name) else {
            return Err(Diagnostic::new(format!("the job {name} has just left the schedule")));
        };
        job.returners.extend_from_slice(&scheduler.returners);
        if self.start_scheduled(job, Jid::at(Timestamp::now())) {
            Ok(())
        } else {
            Err(Diagnostic::new(format!("the job {name} is at its 'maxrunning', or the minion at its limit of jobs")))
        }
    }
}
