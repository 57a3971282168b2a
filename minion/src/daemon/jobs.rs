//! A job's life in the daemon: offered, claimed, running, finished, and forgotten once the master has stored it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use natron_bus::minion::{FromMinion, JobRequest, LocalJob, Offer, Reply, Starter};
use natron_jobs::{FullResult, JobResult};
use natron_model::{Call, Jid, Verdict};
use natron_python::Python;
use natron_secrets::{Redacted, Sensitive};
use natron_value::{Map, Value};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::launcher::Launcher;
use super::{Daemon, DaemonClient};
use crate::functions;
use crate::job::{Assignment, JobContext, Task};
use crate::job_process::sendable;
use crate::journal::Journal;
use crate::master::{Line, RemoteMaster};
use crate::session::Session;

/// The most jobs that are claimed or running at a time.
const MAX_JOBS: usize = 64;
/// The most results of its own jobs that a minion keeps for a master that is away.
const MAX_UNREPORTED: usize = 1000;
const DYING_TIME: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(250);
/// A master that could not commit a claim or a result says nothing, so they are repeated.
const REPEAT: Duration = Duration::from_secs(5);

pub struct Jobs {
    pub(super) journal: Journal,
    pub(super) launcher: Launcher,
    held: Mutex<BTreeMap<Jid, Stage>>,
    /// Those of the held jobs that the minion started itself. Locked after `held`.
    local_jobs: Mutex<BTreeMap<Jid, LocalJob>>,
    /// Wakes `tend_jobs`, which sleeps while no job needs it.
    added: Notify,
}

enum Stage {
    Claimed {
        offer: Offer,
        sent: Instant,
    },
    /// A child process of this daemon runs it.
    Running,
    /// Started by an earlier daemon or by `natron-call`, or waiting for a reboot.
    Adopted,
    Finished {
        result: FullResult,
        sent: Instant,
    },
}

impl Jobs {
    pub fn recover(data_dir: &Path, launcher: Launcher) -> Jobs {
        let journal = Journal::new(data_dir);
        let held = journal.jids().into_iter().map(|jid| (jid, Stage::Adopted)).collect();
        let local_jobs =
            journal.jids().into_iter().filter_map(|jid| journal.local_job(&jid).map(|it| (jid, it))).collect();
        Jobs { journal, launcher, held: Mutex::new(held), local_jobs: Mutex::new(local_jobs), added: Notify::new() }
    }

    pub fn jids(&self) -> Vec<Jid> {
        self.held.lock().keys().cloned().collect()
    }

    pub fn forget(&self, jid: &Jid) {
        self.held.lock().remove(jid);
        self.local_jobs.lock().remove(jid);
        self.journal.forget(jid);
    }

    /// Takes over a job that the journal has.
    pub fn adopt(&self, jid: Jid) {
        if let Some(local_job) = self.journal.local_job(&jid) {
            self.local_jobs.lock().insert(jid.clone(), local_job);
        }
        self.set(jid, Stage::Adopted);
    }

    /// The adopted jobs whose processes have gone.
    fn ended_adopted(&self) -> Vec<Jid> {
        let held = self.held.lock();
        let adopted = held.iter().filter(|(_, stage)| matches!(stage, Stage::Adopted)).map(|(jid, _)| jid);
        adopted.filter(|jid| !self.journal.is_running(jid)).cloned().collect()
    }

    fn set(&self, jid: Jid, stage: Stage) {
        self.held.lock().insert(jid, stage);
        self.added.notify_one();
    }
}

impl Daemon {
    pub(super) fn take_offer(&self, mut offer: Offer) {
        let jid = offer.jid.clone();
        let is_active = |stage: &&Stage| !matches!(stage, Stage::Finished { .. });
        let active = self.jobs.held.lock().values().filter(is_active).count();
        if self.jobs.held.lock().contains_key(&jid) {
            return;
        }
        offer.returners.extend_from_slice(&self.returners);
        let profile = self.profile();
        let synced = crate::python::synced(&profile.data_dir, &profile.opts);
        let function = &offer.call.expose().function;
        // Returners need a process, but a minion that can start no more must still answer a ping.
        let needs_process = (!offer.returners.is_empty() && active < MAX_JOBS) || offer.health_check.is_some();
        let result = if functions::is_instant(function, &synced) && !needs_process {
            for name in &offer.returners {
                tracing::error!("job {jid}: the returner {name:?} is skipped, since {MAX_JOBS} jobs are running");
            }
            self.run_instantly(&self.assignment(offer), synced)
        } else if active >= MAX_JOBS && !natron_catalogue::nature(function).skips_job_limit {
            JobResult::failed(format!(
                "ERROR: the job was not started: the minion is running its limit of {MAX_JOBS} jobs"
            ))
            .into()
        } else {
            tracing::debug!("job {jid}: claimed");
            self.send(&FromMinion::Claim(jid.clone()));
            return self.jobs.set(jid, Stage::Claimed { offer, sent: Instant::now() });
        };
        self.send(&FromMinion::Finished { jid, result: sendable(result) });
    }

    pub(super) fn take_permit(self: &Arc<Self>, jid: Jid, granted: bool) {
        let mut held = self.jobs.held.lock();
        let Some(Stage::Claimed { offer, .. }) = held.get(&jid) else { return };
        let offer = offer.clone();
        if granted {
            held.insert(jid, Stage::Running);
            tokio::spawn(self.clone().supervise(self.assignment(offer)));
        } else {
            held.remove(&jid);
        }
    }

    /// How many runs of a scheduled job are under way.
    pub(super) fn running_on_schedule(&self, name: &str) -> usize {
        let held = self.jobs.held.lock();
        let local_jobs = self.jobs.local_jobs.lock();
        let runs = local_jobs.iter().filter(|(_, job)| job.schedule.as_deref() == Some(name));
        runs.filter(|(jid, _)| !matches!(held.get(*jid), None | Some(Stage::Finished { .. }))).count()
    }

    /// Starts a job of the minion's own, which needs no permission from the master, and tells whether it has.
    /// It gets `jid` unless that is taken.
    pub(super) fn start_local_job(
        self: &Arc<Self>,
        local_job: LocalJob,
        call: Call,
        secrets: Vec<String>,
        max_running: usize,
        returners: Vec<String>,
        jid: Jid,
    ) -> bool {
        let name = local_job.name();
        let held = self.jobs.held.lock();
        let mut local_jobs = self.jobs.local_jobs.lock();
        let is_active = |jid: &Jid| !matches!(held.get(jid), None | Some(Stage::Finished { .. }));
        let is_alike = |other: &LocalJob| other.schedule == local_job.schedule && other.occasion == local_job.occasion;
        let running = local_jobs.iter().filter(|(jid, other)| is_alike(other) && is_active(jid));
        if running.count() >= max_running {
            tracing::info!("{name} skips a turn, since it is still running");
            return false;
        }
        if held.keys().filter(|jid| is_active(jid)).count() >= MAX_JOBS {
            tracing::error!("{name} skips a turn, since the minion is running its limit of {MAX_JOBS} jobs");
            return false;
        }
        let oldest =
            local_jobs.keys().find(|jid| !is_active(jid)).filter(|_| local_jobs.len() >= MAX_UNREPORTED).cloned();
        let mut jids = std::iter::once(jid).chain(std::iter::repeat_with(|| Jid::at(jiff::Timestamp::now())));
        let Some(jid) = jids.find(|jid| !held.contains_key(jid)) else { return false };
        local_jobs.insert(jid.clone(), local_job.clone());
        drop((held, local_jobs));
        if let Some(oldest) = oldest {
            tracing::warn!("dropping the result of job {oldest}: {MAX_UNREPORTED} results are waiting for the master");
            self.jobs.forget(&oldest);
        }
        self.jobs.set(jid.clone(), Stage::Running);
        // Start-up states must not be lost to a held job that came a moment sooner.
        let offer = Offer {
            secrets: Sensitive::new(secrets),
            is_held: local_job.schedule.is_none(),
            returners,
            starter: Starter { user: local_job.user(), is_automatic: true },
            ..Offer::new(jid, call)
        };
        tokio::spawn(self.clone().supervise(Assignment { local_job: Some(local_job), ..self.assignment(offer) }));
        true
    }

    /// Gives an adopted job a process again.
    pub(super) fn resume(self: &Arc<Self>, offer: Offer, task: Task) {
        let local_job = self.jobs.local_jobs.lock().get(&offer.jid).cloned();
        self.jobs.set(offer.jid.clone(), Stage::Running);
        tokio::spawn(self.clone().supervise(Assignment { local_job, task, ..self.assignment(offer) }));
    }

    pub(super) fn assignment(&self, offer: Offer) -> Assignment {
        let Offer { jid, call, secrets, is_held, returners, starter, health_check, metadata } = offer;
        let mut settings = self.settings.lock().clone();
        if is_held {
            settings.insert("state_queue", true);
        }
        Assignment {
            jid,
            call: call.into_exposed(),
            profile: self.profile(),
            settings,
            local_job: None,
            secrets: secrets.into_exposed(),
            returners,
            starter,
            health_check,
            task: Task::Call,
            metadata,
        }
    }

    fn run_instantly(&self, assignment: &Assignment, synced: Python) -> FullResult {
        let data_dir = &assignment.profile.data_dir;
        let master = Arc::new(RemoteMaster::new(Arc::new(NoLine), data_dir));
        let job = JobContext::new(assignment, master, DaemonClient::for_outsider(data_dir));
        job.set_python(synced.into());
        Session::new(job, "salt-minion").run(&assignment.call)
    }

    async fn supervise(self: Arc<Self>, assignment: Assignment) {
        let jid = &assignment.jid.clone();
        tracing::info!("job {jid}: {}", assignment.call.function);
        let end = match self.jobs.launcher.run(assignment).await {
            Ok(Ok(status)) => format!("The job's process ended with {status}"),
            Ok(Err(error)) => format!("The job's process was lost ({error})"),
            Err(error) => {
                return self.finish(jid, JobResult::failed(format!("ERROR: cannot start a process: {error}")).into());
            }
        };
        if matches!(self.jobs.held.lock().get(jid), Some(Stage::Running)) {
            if self.jobs.journal.reboot(jid).is_some() {
                return self.jobs.adopt(jid.clone());
            }
            // The commands of a job that was killed take a moment to go.
            let since = Instant::now();
            while self.jobs.journal.has_commands_left(jid) && since.elapsed() < DYING_TIME {
                tokio::time::sleep(DYING_TIME / 20).await;
            }
            self.finish(jid, self.jobs.journal.result(jid, &end).into());
        }
    }

    pub(super) fn finish(&self, jid: &Jid, result: FullResult) {
        if let Some(local_job) = self.jobs.local_jobs.lock().get(jid).filter(|_| result.redacted.retcode != 0) {
            let failures = failures(&result.redacted).repr();
            tracing::error!("job {jid}: {} of {} failed: {failures}", local_job.call.function, local_job.name());
        }
        self.send_result(jid, &result);
        self.jobs.set(jid.clone(), Stage::Finished { result, sent: Instant::now() });
    }

    /// It is lost until the master's welcome has said which shape of a run that takes, and is then repeated.
    fn send_result(&self, jid: &Jid, result: &FullResult) {
        let Some(takes_run_records) = *self.master_takes_run_records.lock() else { return };
        let mut result = result.clone();
        if !takes_run_records {
            result.edit((), |value, ()| *value = value.to_value().into());
        }
        let jid = jid.clone();
        let local_job = self.jobs.local_jobs.lock().get(&jid).cloned();
        self.send(&match local_job {
            Some(local_job) => FromMinion::RanLocalJob { jid, local_job, result: result.redacted },
            None => FromMinion::Finished { jid, result },
        });
    }

    /// Sends again the claims and results that have waited longer than `age`.
    pub(super) fn repeat_unanswered(&self, age: Duration) {
        for (jid, stage) in self.jobs.held.lock().iter_mut() {
            match stage {
                Stage::Claimed { sent, .. } if sent.elapsed() >= age => {
                    *sent = Instant::now();
                    self.send(&FromMinion::Claim(jid.clone()));
                }
                // Not while the last copy of a large result may still be on its way.
                Stage::Finished { result, sent }
                    if sent.elapsed() >= age && (age.is_zero() || self.uplink.is_idle()) =>
                {
                    *sent = Instant::now();
                    self.send_result(jid, result);
                }
                _ => {}
            }
        }
    }

    pub(super) async fn tend_jobs(self: &Arc<Self>) {
        loop {
            if self.jobs.held.lock().values().all(|stage| matches!(stage, Stage::Running)) {
                self.jobs.added.notified().await;
            }
            let ended = self.jobs.ended_adopted();
            for jid in ended {
                match self.jobs.journal.reboot(&jid) {
                    Some(reboot) => self.tend_reboot(jid, reboot),
                    None => self.finish(&jid, self.jobs.journal.result(&jid, "The minion stopped").into()),
                }
            }
            self.repeat_unanswered(REPEAT);
            tokio::time::sleep(POLL).await;
        }
    }

    pub(super) fn send(&self, message: &FromMinion) {
        if let Err(error) = self.uplink.send(message) {
            tracing::error!("cannot send to the master: {error}");
        }
    }
}

/// What the log says of a failed job: of a state run, only the states that failed.
fn failures(result: &JobResult) -> Redacted<Value> {
    Redacted::derive(result, |result| {
        let Some(states) = result.value.states().filter(|_| result.is_state_run) else {
            return result.value.to_value();
        };
        let failed = states.iter().filter(|state| state.verdict == Verdict::Failed);
        failed.map(|state| (&state.id, &state.comment)).collect::<Map>().into()
    })
}

/// For functions that run in the daemon, which must never wait.
struct NoLine;

impl Line for NoLine {
    fn carry(&self, _: JobRequest) -> Reply {
        Reply::failed("this function cannot ask the master")
    }
}
