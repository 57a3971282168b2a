//! The functions that tell of a scheduled job's turns, and that skip or postpone one.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use natron_config::When;
use natron_model::{CallError, CallResult, Minion, Registry, arguments};
use natron_value::{Map, Value};

use super::{access, failure, job_in, success};
use crate::daemon::schedule::{ScheduleRequest, TIME_FORMAT};
use crate::session::Session;

arguments! {
    /// Returns a scheduled job with its `_next_fire_time`, its `_last_run` since the daemon started, and the
    /// `_skip_reason` of a latest turn that was skipped. For an unknown job that is an empty mapping.
    #[nature(read_only, varies)]
    struct JobStatus for "schedule.job_status" {
        /// The job.
        name: String,
        /// The `strftime` format of the times.
        time_fmt: String = TIME_FORMAT,
    }

    /// Leaves out one turn of a scheduled job. The daemon forgets that when it stops.
    struct SkipJob for "schedule.skip_job" {
        /// The job.
        name: String,
        /// The turn, as `schedule.show_next_fire_time` tells it. With `cron` or `when` it may also be a later one.
        current_time: String,
        /// The `strptime` format of the time.
        time_fmt: String = TIME_FORMAT,
        /// Whether to only tell what would happen.
        test: bool = false,
    }

    /// Moves one turn of a scheduled job to another time. The daemon forgets that when it stops.
    struct PostponeJob for "schedule.postpone_job" {
        /// The job.
        name: String,
        /// The turn, as for `schedule.skip_job`.
        current_time: String,
        /// When to run in its place.
        new_time: String,
        /// The `strptime` format of both times.
        time_fmt: String = TIME_FORMAT,
        /// Whether to only tell what would happen.
        test: bool = false,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(job_status).add(skip_job).add(postpone_job);
}

fn job_status(session: &Arc<Session>, JobStatus { name, time_fmt }: JobStatus) -> CallResult<Map> {
    let Some(mut job) = job_in(&access::survey(session)?.0.all(), &name) else { return Ok(Map::new()) };
    if let Value::Map(status) = access::ask(session, ScheduleRequest::Status { name, time_format: time_fmt })? {
        job.update(&status);
    }
    Ok(job)
}

fn skip_job(session: &Arc<Session>, SkipJob { name, current_time, time_fmt, test }: SkipJob) -> CallResult<Map> {
    let time = read_time("current_time", &current_time, &time_fmt)?;
    let done = format!("Added Skip Job {name} in schedule.");
    move_turn(session, name, time, None, test, done)
}

fn postpone_job(session: &Arc<Session>, args: PostponeJob) -> CallResult<Map> {
    let time = read_time("current_time", &args.current_time, &args.time_fmt)?;
    let new_time = read_time("new_time", &args.new_time, &args.time_fmt)?;
    if new_time <= Timestamp::now() {
        return Ok(failure("The new_time has passed on the minion's clock.".to_owned()));
    }
    let done = format!("Postponed Job {} in schedule.", args.name);
    move_turn(session, args.name, time, Some(new_time), args.test, done)
}

fn read_time(argument: &str, text: &str, format: &str) -> CallResult<Timestamp> {
    let time = When::parse_date(text, format);
    let time =
        time.map_err(|reason| CallError::arguments(format!("Date string could not be parsed: '{argument}' {reason}")));
    Ok(TimeZone::system().to_timestamp(time?)?)
}

fn move_turn(
    session: &Session,
    name: String,
    time: Timestamp,
    new_time: Option<Timestamp>,
    test: bool,
    done: String,
) -> CallResult<Map> {
    if job_in(&access::survey(session)?.0.all(), &name).is_none() {
        return Ok(failure(format!("Job {name} does not exist.")));
    }
    // Salt takes `test` only from the config here.
    if test || session.opts().get("test").is_some_and(Value::is_truthy) {
        let verb = if new_time.is_some() { "postponed" } else { "skipped" };
        return Ok(success(format!("Job: {name} would be {verb} in schedule.")));
    }
    access::ask(session, ScheduleRequest::MoveTurn { name, time, new_time })?;
    Ok(success(done))
}
