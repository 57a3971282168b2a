//! Starting the minion's own jobs: `startup_states`, the `schedule`, and the mine's updates.
//!
//! All of it waits for the first welcome, since jobs follow the master's settings. After that the master may be away.

mod edits;
mod requests;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use natron_bus::ask::{Ask, PillarOutsideJob};
use natron_bus::minion::{FromMinion, LocalJob, Occasion};
use natron_config::{MinionConfig, Schedule, ScheduledJob, Timetable, TurnError};
use natron_model::{Call, Diagnostic, Diagnostics, Jid};
use natron_secrets::Redacted;
use natron_value::{Map, Value};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::edits::{Edit, Edits};
pub use self::requests::{ScheduleRequest, Survey, TIME_FORMAT};
use super::Daemon;
use crate::job::no_secrets_yet;

/// Sleep does not follow the wall clock, so that is read at least this often while a job is due.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const PILLAR_RETRY: Duration = Duration::from_secs(300);

pub struct Scheduler {
    /// The config's entries, as they are listed.
    config: Map,
    mine_job: Option<ScheduledJob>,
    grains_job: Option<ScheduledJob>,
    startup_states: Option<Call>,
    /// `schedule_returner`.
    returners: Vec<String>,
    agenda: Mutex<Agenda>,
    /// Keeps an older pillar from replacing a newer one.
    refreshing: tokio::sync::Mutex<()>,
    has_begun: AtomicBool,
    welcomed: Notify,
    changed: Notify,
}

struct Agenda {
    timetable: Timetable,
    edits: Edits,
    /// The names that the edits had when they were last saved.
    saved: Vec<String>,
    /// The schedule in pillar, as it was last taken up.
    pillar: Schedule,
    /// The `whens` of pillar and grains, as they then were.
    whens: Map,
    /// The pillar's secrets, since a job's arguments may hold them. They must stay out of the journal and the history.
    pillar_secrets: Vec<String>,
    has_mine: bool,
    /// The jobs that are due, and wait for a look at pillar.
    starting: HashSet<String>,
    /// The jobs that pillar had switched off at their last turn.
    paused: HashSet<String>,
    last_runs: HashMap<String, Timestamp>,
}

impl Agenda {
    fn secrets(&self) -> Vec<String> {
        self.pillar_secrets.iter().chain(self.edits.secrets()).cloned().collect()
    }
}

/// A saved schedule that cannot be read must not keep the daemon from starting, or nobody could mend it from afar.
fn saved_edits(data_dir: &Path, config: &Map) -> Edits {
    let saved = Edits::load(data_dir).inspect_err(|error| tracing::error!("{error}")).unwrap_or_default();
    let edits = saved.clone().in_force(config);
    // Or an edit that has lapsed would come back with the old config.
    if edits != saved
        && let Err(error) = edits.save(data_dir)
    {
        tracing::error!("{error}");
    }
    edits.over(config).problems.iter().for_each(|problem| tracing::error!("in the saved schedule: {problem}"));
    edits
}

impl Scheduler {
    /// The caller holds the lock on the minion's folder.
    pub fn new(config: &MinionConfig) -> Result<Scheduler, Diagnostics> {
        if !config.schedule.problems.is_empty() {
            return Err(Diagnostics(config.schedule.problems.clone()));
        }
        let entries = listing(&config.schedule);
        let edits = saved_edits(&config.common.data_dir, &entries);
        Ok(Scheduler {
            config: entries,
            mine_job: config.mine_job.clone(),
            grains_job: config.grains_job.clone(),
            startup_states: config.startup_states.clone(),
            returners: config.schedule_returners.clone(),
            agenda: Mutex::new(Agenda {
                timetable: Timetable::new(fastrand::Rng::new()),
                saved: edits.names().cloned().collect(),
                edits,
                pillar: Schedule::default(),
                whens: Map::new(),
                pillar_secrets: Vec::new(),
                has_mine: false,
                starting: HashSet::new(),
                paused: HashSet::new(),
                last_runs: HashMap::new(),
            }),
            refreshing: tokio::sync::Mutex::default(),
            has_begun: AtomicBool::new(false),
            welcomed: Notify::new(),
            changed: Notify::new(),
        })
    }

    pub fn note_welcome(&self) {
        self.welcomed.notify_one();
    }

    /// Brings the timetable in line with the rest of the agenda, and returns what is wrong with the jobs left out.
    fn plan(&self, agenda: &mut Agenda) -> Vec<Diagnostic> {
        let Schedule { mut jobs, enabled, problems, .. } = self.whole(agenda, agenda.pillar.clone(), &agenda.whens);
        for job in &mut jobs {
            job.enabled &= enabled != Some(false);
        }
        jobs.extend(self.mine_job.clone().filter(|_| agenda.has_mine));
        jobs.extend(self.grains_job.clone());
        let names: HashSet<_> = jobs.iter().map(|job| &job.name).collect();
        agenda.last_runs.retain(|name, _| names.contains(name));
        agenda.timetable.set(jobs, Timestamp::now(), TimeZone::system);
        self.changed.notify_one();
        problems
    }

    /// The schedule that a pillar's gives, together with the minion's own. Its own entries win over the pillar's.
    fn whole(&self, agenda: &Agenda, mut pillar: Schedule, whens: &Map) -> Schedule {
        let own = agenda.edits.over(&self.config);
        pillar.jobs.retain(|job| own.jobs.iter().all(|own| own.name != job.name));
        pillar.jobs.extend(own.jobs);
        pillar.jobs.iter_mut().for_each(|job| job.returners.extend_from_slice(&self.returners));
        pillar.problems.extend(own.problems);
        pillar.shared.update(&own.shared);
        Schedule { enabled: own.enabled.or(pillar.enabled), ..pillar }.settled(whens)
    }
}

/// The names for times that a minion knows.
pub fn whens(pillar: &Map, grains: &Map) -> Map {
    Schedule::whens([pillar.get("whens"), grains.get("whens")])
}

/// Salt adds the time of the run to a job's `metadata`.
fn stamped(mut metadata: Map) -> Value {
    let now = jiff::ZonedDateTime::now();
    metadata.insert("_TOS", now.strftime("%z").to_string());
    metadata.insert("_TS", now.strftime("%a %b %e %H:%M:%S %Y").to_string());
    metadata.insert("_TT", now.timestamp().strftime("%Y %B %d %a %H %m").to_string());
    metadata.into()
}

pub fn listing(schedule: &Schedule) -> Map {
    let describe = |job: &ScheduledJob| {
        let mut entry = job.written.clone();
        entry.retain(|_, value| !value.is_null());
        entry.insert("name", &job.name);
        entry.insert("enabled", job.enabled);
        (job.name.clone(), Value::from(entry))
    };
    let switch = schedule.enabled.map(|enabled| ("enabled".to_owned(), enabled.into()));
    let mut entries: Map = schedule.jobs.iter().map(describe).chain(switch).collect();
    entries.update(&schedule.shared);
    entries
}

impl Daemon {
    pub(super) async fn keep_schedule(self: &Arc<Self>) {
        let scheduler = &self.scheduler;
        scheduler.welcomed.notified().await;
        // Not on later connections, or a master's restart would set off every minion's start-up reactions.
        self.send(&FromMinion::Started);
        scheduler.has_begun.store(true, Ordering::Relaxed);
        self.set_agenda(&Map::new());
        if let Some(call) = &scheduler.startup_states {
            self.start_own(None, call, self.returners.clone(), Jid::at(Timestamp::now()));
        }
        tokio::join!(self.follow_pillar(), self.start_due_jobs());
    }

    async fn follow_pillar(self: &Arc<Self>) {
        loop {
            let welcomed = self.scheduler.welcomed.notified();
            match self.refresh_schedule().await {
                Ok(_) => welcomed.await,
                Err(error) => {
                    tracing::error!("cannot read the schedule in pillar: {error}");
                    let _ = tokio::time::timeout(PILLAR_RETRY, welcomed).await;
                }
            }
        }
    }

    /// Takes up the pillar as it now is, and returns what is wrong with the entries that had to be left out.
    pub(super) async fn refresh_schedule(self: &Arc<Self>) -> Result<Vec<Diagnostic>, Diagnostics> {
        let _turn = self.scheduler.refreshing.lock().await;
        let request = self.profile().report().usual_pillar();
        let pillar = self.uplink.answer(Jid::at(Timestamp::now()), PillarOutsideJob(request)).await;
        self.follow_beacons(pillar.as_ref().ok());
        let pillar = pillar?;
        crate::functions::switches::take_up_pillar(&self.profile().data_dir, &pillar);
        let problems = self.set_agenda(&pillar);
        problems.iter().for_each(|problem| tracing::error!("{problem}"));
        Ok(problems)
    }

    fn set_agenda(&self, pillar: &Map) -> Vec<Diagnostic> {
        let scheduler = &self.scheduler;
        let profile = self.profile();
        let mut agenda = scheduler.agenda.lock();
        agenda.pillar = Schedule::as_written(pillar);
        agenda.whens = whens(pillar, &profile.grains);
        agenda.pillar_secrets = Vec::new();
        if !agenda.pillar.jobs.is_empty() || !agenda.edits.over(&scheduler.config).jobs.is_empty() {
            let mut secrets = no_secrets_yet(&profile, &self.settings.lock());
            secrets.learn(pillar);
            agenda.pillar_secrets.extend(secrets.texts().cloned());
        }
        agenda.has_mine =
            [&profile.opts, pillar].iter().any(|data| data.get("mine_functions").is_some_and(Value::is_truthy));
        scheduler.plan(&mut agenda)
    }

    async fn start_due_jobs(self: &Arc<Self>) {
        let scheduler = &self.scheduler;
        loop {
            let now = Timestamp::now();
            let due = scheduler.agenda.lock().timetable.take_due(now, TimeZone::system);
            for job in due {
                if job.name.starts_with("__") {
                    self.start_scheduled(job, Jid::at(Timestamp::now()));
                } else {
                    tokio::spawn(self.clone().take_turn(job, now));
                }
            }
            let next = scheduler.agenda.lock().timetable.next_due();
            match next.map(|next| next.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO)) {
                Some(wait) => drop(tokio::time::timeout(LONGEST_SLEEP.min(wait), scheduler.changed.notified()).await),
                None => scheduler.changed.notified().await,
            }
        }
    }

    /// Starts a job that is due, unless pillar has switched it off or paused it since the daemon last took it up.
    async fn take_turn(self: Arc<Self>, job: ScheduledJob, time: Timestamp) {
        let scheduler = &self.scheduler;
        let name = &job.name;
        if self.running_on_schedule(name) >= job.max_running || !scheduler.agenda.lock().starting.insert(name.clone()) {
            return tracing::info!("{name} skips a turn, since it is still running");
        }
        // The master keeps a job's pillar, so asking under the job's id costs no further compile. But it
        // remembers only so many jobs, and those that never start must not crowd out those that run.
        let jid = Jid::at(Timestamp::now());
        let profile = self.profile();
        let request = profile.report().usual_pillar();
        let was_paused = scheduler.agenda.lock().paused.remove(name);
        let request = if was_paused { PillarOutsideJob(request).into_request() } else { request.into_request() };
        let reply = self.uplink.ask_once(jid.clone(), Box::new(request)).await;
        let pillar = reply.and_then(|reply| reply.read::<Map>().ok());

        let mut agenda = scheduler.agenda.lock();
        agenda.starting.remove(name);
        let Some(job) = agenda.timetable.enabled_job(name).cloned() else { return };
        if let Some(pillar) = pillar {
            let current = scheduler.whole(&agenda, Schedule::as_written(&pillar), &whens(&pillar, &profile.grains));
            let local = TimeZone::system().to_datetime(time);
            let may_run = |job: &ScheduledJob| job.name == *name && job.enabled && job.limits.obstacle(local).is_none();
            if current.enabled == Some(false) || !current.jobs.iter().any(may_run) {
                agenda.paused.insert(job.name);
                return tracing::info!("{name} skips a turn, since pillar no longer has it switched on");
            }
        }
        drop(agenda);
        self.start_scheduled(job, jid);
    }

    /// Tells whether it has started.
    fn start_scheduled(self: &Arc<Self>, job: ScheduledJob, jid: Jid) -> bool {
        let has_started = self.start_own(Some(&job), &job.call, job.returners.clone(), jid);
        if has_started {
            self.scheduler.agenda.lock().last_runs.insert(job.name, Timestamp::now());
        }
        has_started
    }

    /// Starts a job that the minion finds necessary. The call holds no secret.
    pub(super) fn start_on_occasion(self: &Arc<Self>, occasion: Occasion, call: Call, max_running: usize) {
        let shown = Redacted::by_shape(call.clone());
        let local_job =
            LocalJob { schedule: None, occasion: Some(occasion), call: shown, is_recorded: true, metadata: None };
        self.start_local_job(
            local_job,
            call,
            Vec::new(),
            max_running,
            self.returners.clone(),
            Jid::at(Timestamp::now()),
        );
    }

    /// Starts a job of the schedule, or without one the start-up states.
    fn start_own(self: &Arc<Self>, job: Option<&ScheduledJob>, call: &Call, returners: Vec<String>, jid: Jid) -> bool {
        let known = self.scheduler.agenda.lock().secrets();
        let profile = self.profile();
        let mut secrets = no_secrets_yet(&profile, &self.settings.lock());
        known.iter().for_each(|text| secrets.add(text));
        for part in call.parts().iter() {
            secrets.learn_declared(part, natron_catalogue::signature(&part.function));
        }
        let metadata = job.and_then(|job| job.metadata.clone());
        metadata.iter().for_each(|metadata| secrets.learn(metadata));
        let redactor = secrets.redactor();
        let local_job = LocalJob {
            schedule: job.map(|job| job.name.clone()),
            occasion: None,
            call: redactor.redact(call.clone()),
            is_recorded: job.is_none_or(|job| job.is_recorded),
            metadata: metadata.map(|metadata| redactor.redact(stamped(metadata))),
        };
        self.start_local_job(local_job, call.clone(), known, job.map_or(1, |job| job.max_running), returners, jid)
    }
}
