//! A job's life in the daemon: offered, claimed, running, finished, and forgotten once the master has stored it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use natron_bus::minion::{Errand, FromMinion, Offer, Reply, Request};
use natron_model::{Call, Jid, Outcome};
use natron_python::{Library, Python};
use natron_value::{Map, Value};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::launcher::Launcher;
use super::{Daemon, DaemonClient};
use crate::functions;
use crate::job::{Assignment, Job};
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
    journal: Journal,
    launcher: Launcher,
    held: Mutex<BTreeMap<Jid, Stage>>,
    /// Those of the held jobs that the minion started itself. Locked after `held`.
    errands: Mutex<BTreeMap<Jid, Errand>>,
    /// Wakes `tend_jobs`, which sleeps while no job needs it.
    added: Notify,
}

enum Stage {
    Claimed {
        offer: Offer,
        sent: Instant,
    },
    /// In a child of this daemon.
    Running,
    /// Started by an earlier daemon.
    Adopted,
    Finished {
        outcome: Outcome,
        sent: Instant,
    },
}

impl Jobs {
    pub fn recover(data_dir: &Path, launcher: Launcher) -> Jobs {
        let journal = Journal::new(data_dir);
        let held = journal.jids().into_iter().map(|jid| (jid, Stage::Adopted)).collect();
        let errands = journal.jids().into_iter().filter_map(|jid| journal.errand(&jid).map(|it| (jid, it))).collect();
        Jobs { journal, launcher, held: Mutex::new(held), errands: Mutex::new(errands), added: Notify::new() }
    }

    pub fn jids(&self) -> Vec<Jid> {
        self.held.lock().keys().cloned().collect()
    }

    pub fn forget(&self, jid: &Jid) {
        self.held.lock().remove(jid);
        self.errands.lock().remove(jid);
        self.journal.forget(jid);
    }

    /// The message that gives the master a job's result.
    fn result(&self, jid: &Jid, outcome: &Outcome) -> FromMinion {
        match self.errands.lock().get(jid).cloned() {
            Some(errand) => FromMinion::RanErrand { jid: jid.clone(), errand, outcome: outcome.without_secrets() },
            None => FromMinion::Finished { jid: jid.clone(), outcome: outcome.clone() },
        }
    }

    fn set(&self, jid: Jid, stage: Stage) {
        self.held.lock().insert(jid, stage);
        self.added.notify_one();
    }
}

impl Daemon {
    pub(super) fn take_offer(&self, offer: Offer) {
        let jid = offer.jid.clone();
        let is_active = |stage: &&Stage| !matches!(stage, Stage::Finished { .. });
        let active = self.jobs.held.lock().values().filter(is_active).count();
        if self.jobs.held.lock().contains_key(&jid) {
            return;
        }
        let synced = crate::python::synced(&self.profile().data_dir);
        let outcome = if functions::is_instant(&offer.call.function, &synced) {
            self.run_instantly(&self.assignment(offer), synced)
        } else if active >= MAX_JOBS && !offer.call.function.starts_with("saltutil.") {
            Outcome::failed(format!(
                "ERROR: the job was not started: the minion is running its limit of {MAX_JOBS} jobs"
            ))
        } else {
            tracing::debug!("job {jid}: claimed");
            self.send(&FromMinion::Claim(jid.clone()));
            return self.jobs.set(jid, Stage::Claimed { offer, sent: Instant::now() });
        };
        self.send(&FromMinion::Finished { jid, outcome: sendable(outcome) });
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

    /// Starts a job of the minion's own, which needs no leave from the master.
    pub(super) fn start_errand(self: &Arc<Self>, errand: Errand, call: Call, secrets: Vec<String>, max_running: usize) {
        let name = errand.schedule.as_deref().unwrap_or("startup_states");
        let held = self.jobs.held.lock();
        let mut errands = self.jobs.errands.lock();
        let is_active = |jid: &Jid| !matches!(held.get(jid), None | Some(Stage::Finished { .. }));
        if errands.iter().filter(|(jid, other)| other.schedule == errand.schedule && is_active(jid)).count()
            >= max_running
        {
            return tracing::info!("{name} skips a turn, since it is still running");
        }
        if held.keys().filter(|jid| is_active(jid)).count() >= MAX_JOBS {
            return tracing::error!("{name} skips a turn, since the minion is running its limit of {MAX_JOBS} jobs");
        }
        let oldest = errands.keys().find(|jid| !is_active(jid)).filter(|_| errands.len() >= MAX_UNREPORTED).cloned();
        let mut jids = std::iter::repeat_with(|| Jid::at(jiff::Timestamp::now()));
        let Some(jid) = jids.find(|jid| !held.contains_key(jid)) else { return };
        errands.insert(jid.clone(), errand.clone());
        drop((held, errands));
        if let Some(oldest) = oldest {
            tracing::warn!("dropping the result of job {oldest}: {MAX_UNREPORTED} results are waiting for the master");
            self.jobs.forget(&oldest);
        }
        self.jobs.set(jid.clone(), Stage::Running);
        // Start-up states must not be lost to a held job that came a moment sooner.
        let offer = Offer { jid, call, secrets, is_held: errand.schedule.is_none() };
        tokio::spawn(self.clone().supervise(Assignment { errand: Some(errand), ..self.assignment(offer) }));
    }

    fn assignment(&self, Offer { jid, call, secrets, is_held }: Offer) -> Assignment {
        let mut settings = self.settings.lock().clone();
        if is_held {
            settings.insert("state_queue", true);
        }
        Assignment { jid, call, profile: self.profile(), settings, errand: None, secrets }
    }

    fn run_instantly(&self, assignment: &Assignment, synced: Library) -> Outcome {
        let data_dir = &assignment.profile.data_dir;
        let master = Arc::new(RemoteMaster::new(Arc::new(NoLine), data_dir));
        let job = Job::new(assignment, master, DaemonClient::for_outsider(data_dir));
        job.set_python(Python::new(synced));
        Session::new(job, "salt-minion").run(&assignment.call)
    }

    async fn supervise(self: Arc<Self>, assignment: Assignment) {
        let jid = &assignment.jid.clone();
        tracing::info!("job {jid}: {}", assignment.call.function);
        let end = match self.jobs.launcher.run(assignment).await {
            Ok(Ok(status)) => format!("The job's process ended with {status}"),
            Ok(Err(error)) => format!("The job's process was lost ({error})"),
            Err(error) => return self.finish(jid, Outcome::failed(format!("ERROR: cannot start a process: {error}"))),
        };
        if matches!(self.jobs.held.lock().get(jid), Some(Stage::Running)) {
            // The commands of a job that was killed take a moment to go.
            let since = Instant::now();
            while self.jobs.journal.has_commands_left(jid) && since.elapsed() < DYING_TIME {
                tokio::time::sleep(DYING_TIME / 20).await;
            }
            self.finish(jid, self.jobs.journal.outcome(jid, &end));
        }
    }

    pub(super) fn finish(&self, jid: &Jid, outcome: Outcome) {
        if let Some(errand) = self.jobs.errands.lock().get(jid).filter(|_| outcome.retcode != 0) {
            let name = errand.schedule.as_deref().unwrap_or("startup_states");
            tracing::error!("job {jid}: {} of {name} failed: {}", errand.call.function, failures(&outcome).repr());
        }
        self.send(&self.jobs.result(jid, &outcome));
        self.jobs.set(jid.clone(), Stage::Finished { outcome, sent: Instant::now() });
    }

    /// Sends again the claims and results that have waited longer than `age`.
    pub(super) fn repeat_unanswered(&self, age: Duration) {
        for (jid, stage) in self.jobs.held.lock().iter_mut() {
            let (message, sent) = match stage {
                Stage::Claimed { sent, .. } if sent.elapsed() >= age => (FromMinion::Claim(jid.clone()), sent),
                // Not while the last copy of a large result may still be on its way.
                Stage::Finished { outcome, sent }
                    if sent.elapsed() >= age && (age.is_zero() || self.uplink.is_idle()) =>
                {
                    (self.jobs.result(jid, outcome), sent)
                }
                _ => continue,
            };
            *sent = Instant::now();
            self.send(&message);
        }
    }

    pub(super) async fn tend_jobs(&self) {
        loop {
            if self.jobs.held.lock().values().all(|stage| matches!(stage, Stage::Running)) {
                self.jobs.added.notified().await;
            }
            let has_ended = |(jid, stage): (&Jid, &Stage)| {
                (matches!(stage, Stage::Adopted) && !self.jobs.journal.is_running(jid)).then(|| jid.clone())
            };
            let ended: Vec<_> = self.jobs.held.lock().iter().filter_map(has_ended).collect();
            for jid in ended {
                self.finish(&jid, self.jobs.journal.outcome(&jid, "The minion stopped"));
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
fn failures(outcome: &Outcome) -> Value {
    let Some(states) = outcome.value.as_map().filter(|_| outcome.is_state_run) else { return outcome.value.clone() };
    let failed = states.iter().filter(|(_, state)| state.get("result") == Some(&Value::Bool(false)));
    failed.map(|(tag, state)| (state.get("__id__").unwrap_or(tag), state.get("comment"))).collect::<Map>().into()
}

/// For functions that run in the daemon, which must never wait.
struct NoLine;

impl Line for NoLine {
    fn ask(&self, _: Request) -> Reply {
        Reply::failed("this function cannot ask the master")
    }
}
