//! Starting the minion's own jobs: `startup_states`, the `schedule`, and the mine's updates.
//!
//! All of it waits for the first welcome, since jobs follow the master's settings. After that the master may be away.

mod edits;
mod requests;
mod timetable;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use natron_bus::ask::{Ask, PillarOutsideJob};
use natron_bus::minion::{FromMinion, LocalJob, Occasion};
use natron_config::{MinionConfig, Schedule, ScheduledJob};
use natron_model::{Call, Diagnostic, Diagnostics, Jid};
use natron_secrets::Redacted;
use natron_value::{Map, Value};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::edits::{Edit, Edits};
pub use self::requests::{ScheduleRequest, Survey};
use self::timetable::Timetable;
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
    /// The pillar's secrets, since a job's arguments may hold them. They must stay out of the journal and the history.
    pillar_secrets: Vec<String>,
    has_mine: bool,
    /// The jobs that are due, and wait for a look at pillar.
    starting: HashSet<String>,
    /// The jobs that pillar had switched off at their last turn.
    paused: HashSet<String>,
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
                pillar_secrets: Vec::new(),
                has_mine: false,
                starting: HashSet::new(),
                paused: HashSet::new(),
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

    /// Brings the timetable in line with the rest of the agenda.
    fn plan(&self, agenda: &mut Agenda) {
        let Schedule { mut jobs, enabled, .. } = combine(&agenda.edits.over(&self.config), agenda.pillar.clone());
        for job in &mut jobs {
            job.enabled &= enabled != Some(false);
            job.returners.extend_from_slice(&self.returners);
        }
        jobs.extend(self.mine_job.clone().filter(|_| agenda.has_mine));
        jobs.extend(self.grains_job.clone());
        agenda.timetable.set(jobs, Timestamp::now(), TimeZone::system);
        self.changed.notify_one();
    }
}

/// The minion's own jobs win over the pillar's of the same name.
fn combine(own: &Schedule, mut pillar: Schedule) -> Schedule {
    pillar.jobs.retain(|job| own.jobs.iter().all(|own| own.name != job.name));
    pillar.jobs.extend(own.jobs.iter().cloned());
    pillar.problems.extend(own.problems.iter().cloned());
    Schedule { enabled: own.enabled.or(pillar.enabled), ..pillar }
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
        scheduler.has_begun.store(true, Ordering::Relaxed);
        self.set_agenda(&Map::new());
        if let Some(call) = &scheduler.startup_states {
            self.start_own(None, call, 1, true, self.returners.clone(), Jid::at(Timestamp::now()));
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
        let mut agenda = scheduler.agenda.lock();
        agenda.pillar = Schedule::within(pillar);
        agenda.pillar.problems.iter().for_each(|problem| tracing::error!("in pillar: {problem}"));
        agenda.pillar_secrets = Vec::new();
        if !agenda.pillar.jobs.is_empty() || !agenda.edits.over(&scheduler.config).jobs.is_empty() {
            let mut secrets = no_secrets_yet(&profile, &self.settings.lock());
            secrets.learn(pillar);
            agenda.pillar_secrets.extend(secrets.texts().cloned());
        }
        agenda.has_mine =
            [&profile.opts, pillar].iter().any(|data| data.get("mine_functions").is_some_and(Value::is_truthy));
        scheduler.plan(&mut agenda);
        agenda.pillar.problems.clone()
    }

    async fn start_due_jobs(self: &Arc<Self>) {
        let scheduler = &self.scheduler;
        loop {
            let due = scheduler.agenda.lock().timetable.take_due(Timestamp::now(), TimeZone::system);
            for job in due {
                if job.name.starts_with("__") {
                    self.start_scheduled(job, Jid::at(Timestamp::now()));
                } else {
                    tokio::spawn(self.clone().take_turn(job));
                }
            }
            let next = scheduler.agenda.lock().timetable.next_due();
            match next.map(|next| next.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO)) {
                Some(wait) => drop(tokio::time::timeout(LONGEST_SLEEP.min(wait), scheduler.changed.notified()).await),
                None => scheduler.changed.notified().await,
            }
        }
    }

    /// Starts a job that is due, unless pillar has switched it off since the daemon last took it up.
    async fn take_turn(self: Arc<Self>, job: ScheduledJob) {
        let scheduler = &self.scheduler;
        let name = &job.name;
        if self.running_on_schedule(name) >= job.max_running || !scheduler.agenda.lock().starting.insert(name.clone()) {
            return tracing::info!("{name} skips a turn, since it is still running");
        }
        // The master keeps a job's pillar, so asking under the job's id costs no further compile. But it
        // remembers only so many jobs, and those that never start must not crowd out those that run.
        let jid = Jid::at(Timestamp::now());
        let request = self.profile().report().usual_pillar();
        let was_paused = scheduler.agenda.lock().paused.remove(name);
        let request = if was_paused { PillarOutsideJob(request).into_request() } else { request.into_request() };
        let reply = self.uplink.ask_once(jid.clone(), Box::new(request)).await;
        let pillar = reply.and_then(|reply| reply.read::<Map>().ok());

        let mut agenda = scheduler.agenda.lock();
        agenda.starting.remove(name);
        let Some(job) = agenda.timetable.enabled_job(name).cloned() else { return };
        if let Some(pillar) = pillar {
            let current = combine(&agenda.edits.over(&scheduler.config), Schedule::within(&pillar));
            if current.enabled == Some(false) || !current.jobs.iter().any(|job| job.name == *name && job.enabled) {
                agenda.paused.insert(job.name);
                return tracing::info!("{name} skips a turn, since pillar no longer has it switched on");
            }
        }
        drop(agenda);
        self.start_scheduled(job, jid);
    }

    /// Tells whether it has started.
    fn start_scheduled(self: &Arc<Self>, job: ScheduledJob, jid: Jid) -> bool {
        self.start_own(Some(job.name), &job.call, job.max_running, job.is_recorded, job.returners, jid)
    }

    /// Starts a job that the minion finds necessary. The call holds no secret.
    pub(super) fn start_on_occasion(self: &Arc<Self>, occasion: Occasion, call: Call, max_running: usize) {
        let shown = Redacted::by_shape(call.clone());
        let local_job = LocalJob { schedule: None, occasion: Some(occasion), call: shown, is_recorded: true };
        self.start_local_job(
            local_job,
            call,
            Vec::new(),
            max_running,
            self.returners.clone(),
            Jid::at(Timestamp::now()),
        );
    }

    fn start_own(
        self: &Arc<Self>,
        schedule: Option<String>,
        call: &Call,
        max_running: usize,
        is_recorded: bool,
        returners: Vec<String>,
        jid: Jid,
    ) -> bool {
        let known = self.scheduler.agenda.lock().secrets();
        let mut secrets = no_secrets_yet(&self.profile(), &self.settings.lock());
        known.iter().for_each(|text| secrets.add(text));
        for part in call.parts().iter() {
            secrets.learn_declared(part, natron_catalogue::signature(&part.function));
        }
        let shown = secrets.redactor().redact(call.clone());
        self.start_local_job(
            LocalJob { schedule, occasion: None, call: shown, is_recorded },
            call.clone(),
            known,
            max_running,
            returners,
            jid,
        )
    }
}
