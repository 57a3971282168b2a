//! `schedule.*`: looking at the schedule, and running it. `jobs` has the functions that change its jobs, `turns`
//! those about single turns, and `transfer` those that hand a job to other minions.

mod access;
mod item;
mod jobs;
mod transfer;
mod turns;

use std::path::Path;
use std::sync::Arc;

use natron_config::load_file;
use natron_model::{CallError, CallResult, Minion, Registry, Unsupported, arguments};
use natron_value::{Map, Value, map, yaml};

use self::access::Manner;
use crate::daemon::schedule::ScheduleRequest;
use crate::session::Session;

arguments! {
    /// Lists the jobs that the daemon has scheduled. Without a daemon, lists those that it would.
    #[nature(read_only)]
    struct List for "schedule.list" | "schedule.list_" {
        _show_all: Unsupported,
        /// Whether to include the jobs that are not enabled.
        show_disabled: bool = true,
        /// `pillar` for only the jobs in pillar, or `opts` for only the others.
        r#where: Option<String>,
        /// Whether to return YAML text rather than data.
        return_yaml: bool = true,
        /// Whether to leave out the jobs in pillar.
        offline: bool = false,
    }

    /// Returns a scheduled job, or an empty mapping. Without a name, tells whether the schedule is switched on.
    #[nature(read_only)]
    struct IsEnabled for "schedule.is_enabled" {
        /// The job.
        name: Option<String>,
    }

    /// Returns a scheduled `job` or `None`, whether it is the minion's `own`, whether `pillar` has one of that name,
    /// and whether a `daemon` is running. Only Natron has it.
    #[nature(read_only, serves_states)]
    struct Inspect for "schedule.inspect" {
        /// The job.
        name: String,
    }

    /// Tells when a scheduled job is next due, on the minion's clock. That is `None` if it never is.
    #[nature(read_only, varies)]
    struct ShowNextFireTime for "schedule.show_next_fire_time" {
        /// The job.
        name: String,
    }

    /// Starts a scheduled job now, and does not wait for it. Its next turn stays as it is.
    struct RunJob for "schedule.run_job" {
        /// The job.
        name: String,
        /// Whether to start it even if it is disabled.
        force: bool = false,
    }

    /// Switches the whole schedule on.
    struct Enable for "schedule.enable" {
        /// Whether to only tell what would happen.
        test: bool = false,
        /// Whether the change outlasts a restart of the daemon.
        persist: bool = true,
    }

    /// Switches the whole schedule off, also the jobs in pillar. Runs that are under way go on.
    #[nature(skips_job_limit)]
    struct Disable for "schedule.disable" {
        /// Whether to only tell what would happen.
        test: bool = false,
        /// Whether the change outlasts a restart of the daemon.
        persist: bool = true,
    }

    /// Saves the changes that were made with `persist=False`.
    struct Save for "schedule.save" {
        /// Whether to only tell what would happen.
        test: bool = false,
    }

    /// Makes the daemon take up the schedule in pillar, and the jobs in `minion.d/schedule.conf`.
    struct Reload for "schedule.reload" | "schedule.reload_" {}
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(list).add(is_enabled).add(inspect).add(show_next_fire_time).add(item::build_schedule_item);
    registry.add(run_job).add(save).add(reload);
    registry.add(|session, Enable { test, persist }| switch(session, true, test, persist));
    registry.add(|session, Disable { test, persist }| switch(session, false, test, persist));
    jobs::register(registry);
    transfer::register(registry);
    turns::register(registry);
}

fn report(result: bool, comment: impl Into<Value>, changes: Map) -> Map {
    map! { "comment" => comment.into(), "result" => result, "changes" => changes }
}

fn success(comment: impl Into<Value>) -> Map {
    map! { "comment" => comment.into(), "result" => true }
}

fn failure(comment: String) -> Map {
    map! { "comment" => comment, "result" => false }
}

/// The keys for the whole schedule, such as `enabled`, are among the entries too.
fn is_job(entry: &Value) -> bool {
    entry.get("function").is_some()
}

fn job_in(entries: &Map, name: &str) -> Option<Map> {
    entries.get(name).filter(|entry| is_job(entry))?.as_map().cloned()
}

fn list(session: &Arc<Session>, args: List) -> CallResult<Value> {
    let (survey, _) = access::survey(session)?;
    let mut jobs = match args.r#where.as_deref() {
        None if !args.offline => survey.all(),
        None | Some("opts") => survey.own.clone(),
        Some("pillar") => survey.pillar.clone(),
        Some(_) => return Err(CallError::arguments("schedule.list: 'where' must be 'opts' or 'pillar'")),
    };
    jobs.retain(|_, job| args.show_disabled || job.get("enabled") != Some(&false.into()));
    if !args.return_yaml {
        return Ok(jobs.into());
    }
    for (name, entry) in jobs.iter_mut().filter(|(_, entry)| is_job(entry)) {
        if let Some(job) = entry.as_map_mut() {
            job.insert("saved", survey.saved.contains(&name.to_string()));
        }
    }
    let style = yaml::Style { sort: yaml::Sort::All, ..yaml::Style::default() };
    Ok(yaml::dump(&map! { "schedule" => jobs }.into(), &style).into())
}

fn is_enabled(session: &Arc<Session>, args: IsEnabled) -> CallResult<Value> {
    let mut jobs = access::survey(session)?.0.all();
    Ok(match args.name.filter(|name| !name.is_empty()) {
        Some(name) => jobs.remove(&name).unwrap_or_else(|| Map::new().into()),
        None => jobs.remove("enabled").unwrap_or(true.into()),
    })
}

fn inspect(session: &Arc<Session>, Inspect { name }: Inspect) -> CallResult<Map> {
    let (survey, has_daemon) = access::survey(session)?;
    Ok(map! {
        "job" => job_in(&survey.all(), &name),
        "own" => job_in(&survey.own, &name).is_some(),
        "pillar" => job_in(&survey.pillar, &name).is_some(),
        "daemon" => has_daemon,
    })
}

fn show_next_fire_time(session: &Arc<Session>, ShowNextFireTime { name }: ShowNextFireTime) -> CallResult<Map> {
    if job_in(&access::survey(session)?.0.all(), &name).is_none() {
        return Ok(failure(format!("Job {name} does not exist.")));
    }
    Ok(map! { "result" => true, "next_fire_time" => access::ask(session, ScheduleRequest::NextTurn(name))? })
}

fn run_job(session: &Arc<Session>, RunJob { name, force }: RunJob) -> CallResult<Map> {
    let Some(job) = job_in(&access::survey(session)?.0.all(), &name) else {
        return Ok(failure(format!("Job {name} does not exist.")));
    };
    if job.get("enabled") == Some(&false.into()) && !force {
        return Ok(success(format!("Job {name} is disabled.")));
    }
    access::ask(session, ScheduleRequest::Run(name.clone()))?;
    Ok(success(format!("Scheduling Job {name} on minion.")))
}

fn switch(session: &Session, enabled: bool, test: bool, persist: bool) -> CallResult<Map> {
    let (state, done) = if enabled { ("enabled", "Enabled") } else { ("disabled", "Disabled") };
    if test {
        return Ok(report(true, format!("Schedule would be {state}."), Map::new()));
    }
    // `enable` only lifts a `disable` where that is enough, so that pillar can still switch the schedule off.
    let config = access::entries_in(&session.opts())?;
    let is_off_in = |entries: &Map| entries.get("enabled") == Some(&false.into());
    let entry = if enabled && !is_off_in(&config) && !is_off_in(&access::survey(session)?.0.pillar) {
        config.get("enabled").cloned()
    } else {
        Some(enabled.into())
    };
    access::set(session, "enabled", entry, Manner { test, persist, offline: false })?;
    Ok(report(true, format!("{done} schedule on minion."), map! { "schedule" => state }))
}

fn save(session: &Arc<Session>, args: Save) -> CallResult<Map> {
    if args.test {
        return Ok(success("Schedule would be saved."));
    }
    access::ask(session, ScheduleRequest::Save)?;
    Ok(success("Schedule (non-pillar items) saved."))
}

fn reload(session: &Arc<Session>, _: Reload) -> CallResult<Map> {
    if !session.job.daemon.is_running() {
        return Err(CallError::failed(access::NO_DAEMON));
    }
    let mut comments = Vec::new();
    let pillar = session.pillar()?;
    session.job.daemon.pillar_changed()?;
    if pillar.contains_key("schedule") {
        comments.push("Reloaded schedule from pillar on minion.");
    }
    let path = Path::new(session.opts().get_str("config_dir").unwrap_or_default()).join("minion.d/schedule.conf");
    if let Some(file) = load_file(&path)? {
        session.job.secrets.lock().learn(&file);
        let manner = Manner { test: false, persist: false, offline: false };
        for (name, entry) in &access::entries_in(&file)? {
            access::set(session, &name.to_string(), Some(entry.clone()), manner)?;
        }
        comments.push("Reloaded schedule on minion from schedule.conf.");
    }
    Ok(success(comments))
}
