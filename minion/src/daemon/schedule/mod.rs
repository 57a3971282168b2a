//! Starting the minion's own jobs: `startup_states`, the `schedule`, and the mine's updates.
//!
//! All of it waits for the first welcome, since jobs follow the master's settings. After that the master may be away.

mod timetable;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use natron_bus::ask::PillarOutsideJob;
use natron_bus::minion::{FromMinion, LocalJob, Occasion};
use natron_config::{MinionConfig, Schedule, ScheduledJob};
use natron_model::{Call, Diagnostic, Diagnostics, Jid};
use natron_secrets::Redacted;
use natron_value::{Map, Value};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::timetable::Timetable;
use super::Daemon;
use crate::job::no_secrets_yet;

/// Sleep does not follow the wall clock, so that is read at least this often while a job is due.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const PILLAR_RETRY: Duration = Duration::from_secs(300);

pub struct Scheduler {
    config: Schedule,
    mine_job: Option<ScheduledJob>,
    grains_job: Option<ScheduledJob>,
    startup_states: Option<Call>,
    /// `schedule_returner`.
    returners: Vec<String>,
    agenda: Mutex<Agenda>,
    /// Keeps an older pillar from replacing a newer one.
    refreshing: tokio::sync::Mutex<()>,
    welcomed: Notify,
    changed: Notify,
}

struct Agenda {
    timetable: Timetable,
    /// What `schedule.list` shows.
    listing: Map,
    /// The pillar's secrets, since a job's arguments may hold them. They must stay out of the journal and the history.
    secrets: Vec<String>,
}

impl Scheduler {
    pub fn new(config: &MinionConfig) -> Result<Scheduler, Diagnostics> {
        if !config.schedule.problems.is_empty() {
            return Err(Diagnostics(config.schedule.problems.clone()));
        }
        let listing = listing(&combine(&config.schedule, Schedule::default()));
        Ok(Scheduler {
            config: config.schedule.clone(),
            mine_job: config.mine_job.clone(),
            grains_job: config.grains_job.clone(),
            startup_states: config.startup_states.clone(),
            returners: config.schedule_returners.clone(),
            agenda: Mutex::new(Agenda {
                timetable: Timetable::new(fastrand::Rng::new()),
                listing,
                secrets: Vec::new(),
            }),
            refreshing: tokio::sync::Mutex::default(),
            welcomed: Notify::new(),
            changed: Notify::new(),
        })
    }

    pub fn note_welcome(&self) {
        self.welcomed.notify_one();
    }

    pub fn listing(&self) -> Map {
        self.agenda.lock().listing.clone()
    }
}

/// The config's jobs win over the pillar's of the same name.
pub fn combine(config: &Schedule, mut pillar: Schedule) -> Schedule {
    pillar.jobs.retain(|job| config.jobs.iter().all(|own| own.name != job.name));
    pillar.jobs.extend(config.jobs.iter().cloned());
    pillar.problems.extend(config.problems.iter().cloned());
    Schedule { enabled: config.enabled.or(pillar.enabled), ..pillar }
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
    schedule.jobs.iter().map(describe).chain(switch).collect()
}

impl Daemon {
    pub(super) async fn keep_schedule(self: &Arc<Self>) {
        let scheduler = &self.scheduler;
        scheduler.welcomed.notified().await;
        // Not on later connections, or a master's restart would set off every minion's start-up reactions.
        self.send(&FromMinion::Started);
        self.set_agenda(&Map::new());
        if let Some(call) = &scheduler.startup_states {
            self.start_own(None, call, 1, true, self.returners.clone());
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
        Ok(self.set_agenda(&pillar))
    }

    fn set_agenda(&self, pillar: &Map) -> Vec<Diagnostic> {
        let scheduler = &self.scheduler;
        let profile = self.profile();
        let mut schedule = combine(&scheduler.config, Schedule::within(pillar));
        schedule.problems.iter().for_each(|problem| tracing::error!("in pillar: {problem}"));
        let mut agenda = scheduler.agenda.lock();
        agenda.listing = listing(&schedule);
        agenda.secrets = Vec::new();
        if !schedule.jobs.is_empty() {
            let mut secrets = no_secrets_yet(&profile, &self.settings.lock());
            secrets.learn(pillar);
            agenda.secrets.extend(secrets.texts().cloned());
        }
        schedule.jobs.retain(|_| schedule.enabled != Some(false));
        schedule.jobs.iter_mut().for_each(|job| job.returners.extend_from_slice(&scheduler.returners));
        let has_mine =
            [&profile.opts, pillar].iter().any(|data| data.get("mine_functions").is_some_and(Value::is_truthy));
        schedule.jobs.extend(scheduler.mine_job.clone().filter(|_| has_mine));
        schedule.jobs.extend(scheduler.grains_job.clone());
        agenda.timetable.set(schedule.jobs, Timestamp::now(), TimeZone::system);
        scheduler.changed.notify_one();
        schedule.problems
    }

    async fn start_due_jobs(self: &Arc<Self>) {
        let scheduler = &self.scheduler;
        loop {
            let due = scheduler.agenda.lock().timetable.take_due(Timestamp::now(), TimeZone::system);
            for job in due {
                self.start_own(Some(job.name), &job.call, job.max_running, job.is_recorded, job.returners);
            }
            let next = scheduler.agenda.lock().timetable.next_due();
            match next.map(|next| next.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO)) {
                Some(wait) => drop(tokio::time::timeout(LONGEST_SLEEP.min(wait), scheduler.changed.notified()).await),
                None => scheduler.changed.notified().await,
            }
        }
    }

    /// Starts a job that the minion finds necessary. The call holds no secret.
    pub(super) fn start_on_occasion(self: &Arc<Self>, occasion: Occasion, call: Call, max_running: usize) {
        let shown = Redacted::by_shape(call.clone());
        let local_job = LocalJob { schedule: None, occasion: Some(occasion), call: shown, is_recorded: true };
        self.start_local_job(local_job, call, Vec::new(), max_running, self.returners.clone());
    }

    fn start_own(
        self: &Arc<Self>,
        schedule: Option<String>,
        call: &Call,
        max_running: usize,
        is_recorded: bool,
        returners: Vec<String>,
    ) {
        let known = self.scheduler.agenda.lock().secrets.clone();
        let mut secrets = no_secrets_yet(&self.profile(), &self.settings.lock());
        known.iter().for_each(|text| secrets.add(text));
        secrets.learn_declared(call, natron_catalogue::signature(&call.function));
        let shown = secrets.redactor().redact(call.clone());
        self.start_local_job(
            LocalJob { schedule, occasion: None, call: shown, is_recorded },
            call.clone(),
            known,
            max_running,
            returners,
        );
    }
}
