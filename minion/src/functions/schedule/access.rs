//! Reaching the schedule: through the daemon, or in its file while no daemon runs.

use natron_config::{Schedule, create_data_dir};
use natron_model::{Call, CallError, CallResult, Diagnostics, Minion};
use natron_value::{Map, Value};

use crate::daemon::schedule::{Edit, Edits, ScheduleRequest, Survey, listing};
use crate::session::Session;

pub const NO_DAEMON: &str = "The minion's daemon is not running, and only it keeps a schedule";

/// The schedule, and whether a daemon follows it.
pub fn survey(session: &Session) -> CallResult<(Survey, bool)> {
    let running = session.job.daemon.schedule(ScheduleRequest::Survey)?.as_ref().map(Survey::from_value);
    let has_daemon = running.is_some();
    let mut survey = running.map_or_else(|| saved(session), Ok)?;
    // With `--local`, the pillar is not the daemon's.
    if !has_daemon || session.job.master.line().is_none() {
        survey.pillar = entries_in(&session.pillar()?)?;
    }
    let mut secrets = session.job.secrets.lock();
    survey.secrets.iter().for_each(|text| secrets.add(text));
    secrets.learn(&survey.own);
    secrets.learn(&survey.pillar);
    Ok((survey, has_daemon))
}

fn saved(session: &Session) -> CallResult<Survey> {
    let config = entries_in(&session.opts())?;
    let edits = Edits::load(&session.job.data_dir)?.in_force(&config);
    Ok(Survey {
        own: listing(&edits.over(&config)),
        pillar: Map::new(),
        saved: edits.names().cloned().collect(),
        secrets: edits.secrets().cloned().collect(),
    })
}

/// The entries under the key `schedule`, as they are listed.
pub fn entries_in(data: &Map) -> Result<Map, Diagnostics> {
    let schedule = Schedule::as_written(data);
    if schedule.problems.is_empty() { Ok(listing(&schedule)) } else { Err(Diagnostics(schedule.problems)) }
}

pub fn ask(session: &Session, request: ScheduleRequest) -> CallResult<Value> {
    session.job.daemon.schedule(request)?.ok_or_else(|| CallError::failed(NO_DAEMON))
}

/// How a function was asked to make its change.
#[derive(Clone, Copy)]
pub struct Manner {
    /// Whether to only tell what would happen.
    pub test: bool,
    pub persist: bool,
    /// Whether it is enough to save the change for the daemon's next start.
    pub offline: bool,
}

/// `None` deletes the entry.
pub fn set(session: &Session, name: &str, entry: Option<Value>, manner: Manner) -> CallResult<()> {
    let secrets = session.job.all_secrets().found_in(&Call::default().arg(entry.clone()));
    let edit = Edit { name: name.to_owned(), entry, secrets };
    let tell_daemon = || {
        let request = ScheduleRequest::Edit { edit: edit.clone(), persist: manner.persist || manner.offline };
        session.job.daemon.schedule(request)
    };
    if tell_daemon()?.is_some() {
        return Ok(());
    }
    if !manner.offline {
        return Err(CallError::failed(NO_DAEMON));
    }
    let data_dir = &session.job.data_dir;
    create_data_dir(data_dir)?;
    let turn = natron_fs::open_private(data_dir.join("schedule.lock"), true)?;
    turn.lock()?;
    let config = entries_in(&session.opts())?;
    Edits::load(data_dir)?.in_force(&config).with(edit.clone(), &config)?.save(data_dir)?;
    // A daemon that has started meanwhile may have read the file too early.
    tell_daemon().map(drop)
}
