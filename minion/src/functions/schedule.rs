//! `schedule.list` and `schedule.is_enabled`.

use std::sync::Arc;

use natron_config::Schedule;
use natron_model::{CallResult, Diagnostics, Minion, Registry, Unsupported, arguments};
use natron_value::{Map, Value, map, yaml};

use crate::daemon::schedule::{combine, listing};
use crate::session::Session;

arguments! {
    /// Lists the jobs that the daemon has scheduled. Without a daemon, lists those of the config and the pillar.
    #[unsupported(offline)]
    #[nature(read_only)]
    struct List for "schedule.list" | "schedule.list_" {
        _show_all: Unsupported,
        /// Whether to include the jobs that are not enabled.
        show_disabled: bool = true,
        _where: Unsupported,
        /// Whether to return YAML text rather than data.
        return_yaml: bool = true,
    }

    /// Returns a scheduled job, or an empty mapping. Without a name, tells whether the schedule is switched on.
    #[nature(read_only)]
    struct IsEnabled for "schedule.is_enabled" {
        /// The job.
        name: Option<String>,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(list).add(is_enabled);
}

fn scheduled_jobs(session: &Arc<Session>) -> CallResult<Map> {
    // Also teaches the job which of the arguments are secret.
    let pillar = session.pillar()?;
    let running = if session.job.master.line().is_some() { session.job.daemon.schedule()? } else { None };
    let jobs = running.map_or_else(|| as_written(&session.opts(), &pillar), Ok)?;
    session.job.secrets.lock().learn(&jobs);
    Ok(jobs)
}

fn is_enabled(session: &Arc<Session>, args: IsEnabled) -> CallResult<Value> {
    let mut jobs = scheduled_jobs(session)?;
    Ok(match args.name.filter(|name| !name.is_empty()) {
        Some(name) => jobs.remove(&name).unwrap_or_else(|| Map::new().into()),
        None => jobs.remove("enabled").unwrap_or(true.into()),
    })
}

fn list(session: &Arc<Session>, args: List) -> CallResult<Value> {
    let mut jobs = scheduled_jobs(session)?;
    jobs.retain(|_, job| args.show_disabled || job.get("enabled") != Some(&false.into()));
    let style = yaml::Style { sort: yaml::Sort::All, ..yaml::Style::default() };
    Ok(if args.return_yaml { yaml::dump(&map! { "schedule" => jobs }.into(), &style).into() } else { jobs.into() })
}

fn as_written(opts: &Map, pillar: &Map) -> Result<Map, Diagnostics> {
    let schedule = combine(&Schedule::within(opts), Schedule::within(pillar));
    if schedule.problems.is_empty() { Ok(listing(&schedule)) } else { Err(Diagnostics(schedule.problems)) }
}
