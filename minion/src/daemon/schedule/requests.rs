//! What the `schedule` functions ask of the daemon.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use natron_model::{Diagnostic, Diagnostics, Jid};
use natron_value::{Map, Value, map};
use serde::{Deserialize, Serialize};

use super::{Edit, Edits, TurnError, listing};
use crate::daemon::Daemon;

#[derive(Serialize, Deserialize)]
pub enum ScheduleRequest {
    Survey,
    Edit {
        edit: Edit,
        persist: bool,
    },
    Save,
    Run(String),
    NextTurn(String),
    /// What the daemon knows of a job's turns, with times in this format.
    Status {
        name: String,
        time_format: String,
    },
    /// Skips a turn, and runs the job at `new_time` if there is one.
    MoveTurn {
        name: String,
        time: Timestamp,
        new_time: Option<Timestamp>,
    },
}

/// How Salt writes the times of a schedule.
pub const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";

fn on_own_clock(time: Timestamp, format: &str) -> Result<String, Diagnostic> {
    jiff::fmt::strtime::format(format, &time.to_zoned_datetime(TimeZone::system()))
        .map_err(|error| Diagnostic::new(format!("the time format '{format}' is wrong: {error}")))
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
            ScheduleRequest::NextTurn(name) => return Ok(self.next_turn_of(&name)?.into()),
            ScheduleRequest::Status { name, time_format } => return Ok(self.status_of(&name, &time_format)?.into()),
            ScheduleRequest::MoveTurn { name, time, new_time } => self.move_turn(&name, time, new_time)?,
            ScheduleRequest::Edit { edit, persist } => {
                self.change_edits(|edits| edits.with(edit, &self.scheduler.config), persist)?;
            }
            ScheduleRequest::Save => self.change_edits(Ok, true)?,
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
    fn change_edits(
        &self,
        change: impl FnOnce(Edits) -> Result<Edits, Diagnostics>,
        persist: bool,
    ) -> Result<(), Diagnostics> {
        let mut agenda = self.scheduler.agenda.lock();
        let edits = change(agenda.edits.clone())?;
        if persist {
            edits.save(&self.profile().data_dir)?;
            agenda.saved = edits.names().cloned().collect();
        }
        agenda.edits = edits;
        self.scheduler.plan(&mut agenda);
        Ok(())
    }

    fn next_turn_of(&self, name: &str) -> Result<Option<String>, Diagnostic> {
        let due = self.scheduler.agenda.lock().timetable.due(name);
        due.map(|due| on_own_clock(due, TIME_FORMAT)).transpose()
    }

    /// With the keys that Salt adds to a job as it follows it.
    fn status_of(&self, name: &str, format: &str) -> Result<Map, Diagnostic> {
        let agenda = self.scheduler.agenda.lock();
        let due = agenda.timetable.due(name).map(|due| on_own_clock(due, format)).transpose()?;
        let mut status = map! { "_next_fire_time" => due };
        if let Some(time) = agenda.last_runs.get(name) {
            status.insert("_last_run", on_own_clock(*time, format)?);
        }
        if let Some((reason, time)) = agenda.timetable.last_skip(name) {
            let time = on_own_clock(time, format)?;
            status.update(&map! { "_skipped" => true, "_skip_reason" => reason.word(), "_skipped_time" => time });
        }
        Ok(status)
    }

    fn move_turn(&self, name: &str, time: Timestamp, new_time: Option<Timestamp>) -> Result<(), Diagnostic> {
        let moved = self.scheduler.agenda.lock().timetable.move_turn(name, time, new_time, TimeZone::system);
        self.scheduler.changed.notify_one();
        let reason = match moved {
            Ok(()) => return Ok(()),
            Err(TurnError::TooManySkips) => "has too many turns that are skipped already".to_owned(),
            Err(TurnError::NoSuchTurn) => match self.next_turn_of(name)? {
                Some(next) => format!("has no turn at {}. Its next is at {next}", on_own_clock(time, TIME_FORMAT)?),
                None => "has no further turn".to_owned(),
            },
        };
        Err(Diagnostic::new(format!("the job {name} {reason}")))
    }

    fn run_now(self: &Arc<Self>, name: &str) -> Result<(), Diagnostic> {
        let scheduler = &self.scheduler;
        if !scheduler.has_begun.load(Ordering::Relaxed) {
            return Err(Diagnostic::new("the schedule begins when the daemon first reaches its master"));
        }
        let agenda = scheduler.agenda.lock();
        let jobs = scheduler.whole(&agenda, agenda.pillar.clone(), &agenda.whens).jobs;
        drop(agenda);
        let Some(job) = jobs.into_iter().find(|job| job.name == name) else {
            return Err(Diagnostic::new(format!("the job {name} has left the schedule, or its 'when' is unknown")));
        };
        if self.start_scheduled(job, Jid::at(Timestamp::now())) {
            Ok(())
        } else {
            Err(Diagnostic::new(format!("the job {name} is at its 'maxrunning', or the minion at its limit of jobs")))
        }
    }
}
