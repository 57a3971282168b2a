//! `schedule.list`.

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
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(list);
}

fn list(session: &Arc<Session>, args: List) -> CallResult<Value> {
    // Also teaches the job which of the arguments are secret.
    let pillar = session.pillar()?;
    let running = if session.job.master.line().is_some() { session.job.daemon.schedule()? } else { None };
    let mut jobs = running.map_or_else(|| as_written(&session.opts(), &pillar), Ok)?;
    jobs.retain(|_, job| args.show_disabled || job.get("enabled") != Some(&false.into()));
    session.job.secrets.lock().learn(&jobs);
    let style = yaml::Style { sort: yaml::Sort::All, ..yaml::Style::default() };
    Ok(if args.return_yaml { yaml::dump(&map! { "schedule" => jobs }.into(), &style).into() } else { jobs.into() })
}

fn as_written(opts: &Map, pillar: &Map) -> Result<Map, Diagnostics> {
    let schedule = combine(&Schedule::within(opts), Schedule::within(pillar));
    if schedule.problems.is_empty() { Ok(listing(&schedule)) } else { Err(Diagnostics(schedule.problems)) }
}
