//! One beacon at work. It has a thread of its own, so that it can hold up neither the daemon nor another beacon.
//!
//! It takes no new look before the master has the events of the last. So nothing piles up while the master is away.

use std::io::PipeReader;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use natron_config::Beacon;
use natron_model::{Call, CallResult, Jid};
use natron_python::{Folder, Python};
use natron_value::Map;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::Pillar;
use super::courier::Courier;
use super::probes::{self, Findings, Probe};
use crate::daemon::{Daemon, DaemonClient};
use crate::job::{Assignment, JobContext};
use crate::master::RemoteMaster;
use crate::profile::Profile;
use crate::run_marker::{self, StateRuns};
use crate::session::Session;
use crate::{functions, python};

/// A look that takes longer is logged. A beacon in Python also loses its process then, and starts afresh.
const PATIENCE: Duration = Duration::from_secs(60);
/// How soon one that could not start is tried again, since what it needs may have been installed.
const RETRY: Duration = Duration::from_secs(60);
/// How often a beacon looks for the master's return, or with `disable_during_state_run` for runs.
const GLANCE: Duration = Duration::from_millis(250);
/// Keeps a flood of inotify's events from taking a whole processor.
const BREATHER: Duration = Duration::from_millis(5);

pub struct Watcher {
    daemon: Arc<Daemon>,
    courier: Courier,
    beacon: Beacon,
    /// It closes when the beacon is to end.
    stop: PipeReader,
    python: Option<Arc<Python>>,
    /// When the synced copy was last written, as of the last look.
    synced_at: Option<SystemTime>,
    probe: Option<Box<dyn Probe>>,
    /// When the probe last failed to start.
    refused_at: Option<Instant>,
    session: Option<KeptSession>,
    /// As of the last glance.
    state_runs: StateRuns,
    /// The same trouble is logged once, however long it lasts.
    complaints: Vec<String>,
}

/// A session, with the grains and the pillar that it was made from.
struct KeptSession {
    session: Arc<Session>,
    profile: Arc<Profile>,
    pillar: Option<Arc<Map>>,
}

/// The beacon is to end.
struct Stopped;

impl Watcher {
    pub fn new(daemon: Arc<Daemon>, runtime: Handle, beacon: Beacon, jid: Jid, stop: PipeReader) -> Watcher {
        Watcher {
            state_runs: run_marker::look(&daemon.profile().data_dir),
            courier: Courier { daemon: daemon.clone(), runtime, jid },
            daemon,
            beacon,
            stop,
            python: None,
            synced_at: None,
            probe: None,
            refused_at: None,
            session: None,
            complaints: Vec::new(),
        }
    }

    /// `started` is dropped once the beacon watches. As in Salt, the first look comes after one interval.
    pub fn run(mut self, started: oneshot::Sender<()>) {
        let mut began = Instant::now();
        self.prepare();
        drop(started);
        while self.wait(self.beacon.interval.saturating_sub(began.elapsed())).is_ok() {
            began = Instant::now();
            self.prepare();
            let Some(Findings { events, problems }) = self.look() else { continue };
            let is_done = self.beacon.run_once && problems.is_empty();
            let Ok(refusals) = self.deliver(events) else { break };
            self.complain([problems, refusals].concat());
            if is_done {
                break;
            }
        }
        self.with_probe(|probe, session| probe.close(session));
    }

    /// Takes up newly synced files, and starts the probe.
    fn prepare(&mut self) {
        let profile = self.daemon.profile();
        let copy = std::fs::metadata(python::copy_path(&profile.data_dir));
        let synced_at = copy.and_then(|copy| copy.modified()).ok();
        let is_due = self.refused_at.is_some_and(|since| since.elapsed() >= RETRY);
        if self.python.is_some() && !is_due && synced_at == self.synced_at {
            return;
        }
        self.synced_at = synced_at;
        let new = python::synced(&profile.data_dir, &profile.opts).with_patience(PATIENCE);
        let folders = [Folder::Beacons, Folder::Modules, Folder::Utils];
        let differs = |old: &Arc<Python>| folders.iter().any(|it| new.library().differs_in(old.library(), *it));
        let starts_anew = is_due || self.python.as_ref().is_none_or(differs);
        if !starts_anew {
            return;
        }
        self.with_probe(|probe, session| probe.close(session));
        self.python = Some(new.into());
        self.session = None;
        let session = self.session();
        let started = python::check_beacon(&session, &self.beacon).and_then(|built_in| {
            // A built-in beacon keeps what it has seen, whatever else has been synced.
            let kept = self.probe.take().filter(|probe| built_in.is_some() && probe.is_built_in());
            kept.map_or_else(|| probes::start(&session, &self.beacon, built_in), Ok)
        });
        self.refused_at = started.is_err().then(Instant::now);
        self.probe = started.map_err(|error| self.complain(vec![error.to_string()])).ok();
    }

    /// `None` if the beacon cannot or must not look now.
    fn look(&mut self) -> Option<Findings> {
        if self.is_paused() {
            return None;
        }
        let session = self.session();
        let probe = self.probe.as_mut()?;
        let name = self.beacon.name.clone();
        let alarm = self.courier.runtime.spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            tracing::error!("the beacon '{name}' has been in one check for {PATIENCE:?}, and sends nothing meanwhile");
        });
        let mut findings = Findings::default();
        if let Err(error) = probe.look(&session, &mut findings) {
            findings.problems.push(error.to_string());
        }
        alarm.abort();
        // A run that has begun meanwhile may be the cause of what was found.
        let is_unsure = self.beacon.disable_during_state_run && !probe.tells_runs_apart();
        if is_unsure && run_marker::look(&session.job.data_dir).latest != self.state_runs.latest {
            return None;
        }
        Some(findings)
    }

    /// Tells whether a state run keeps the beacon from looking, and lets the probe know of the runs since the last call.
    fn is_paused(&mut self) -> bool {
        if !self.beacon.disable_during_state_run {
            return false;
        }
        let now = run_marker::look(&self.daemon.profile().data_dir);
        // Another process that looks at the marker also holds it for a moment, but only a run sets its time.
        if now.is_under_way && now.latest == self.state_runs.latest {
            return true;
        }
        let before = std::mem::replace(&mut self.state_runs, now);
        if now == before {
            self.probe.iter_mut().for_each(|probe| probe.note_calm());
        } else {
            self.with_probe(|probe, session| probe.close(session));
            if !now.is_under_way {
                self.with_probe(|probe, session| probe.pass_over_run(session));
            }
        }
        now.is_under_way
    }

    /// Sleeps, while the probe takes in what the kernel has for it.
    fn wait(&mut self, duration: Duration) -> Result<(), Stopped> {
        let began = Instant::now();
        loop {
            let minds_runs = self.probe.as_ref().is_some_and(|probe| !probe.tells_runs_apart());
            let longest = if self.beacon.disable_during_state_run && minds_runs { GLANCE } else { Duration::MAX };
            // `poll` takes whole milliseconds, and what is less must not make it spin.
            let left = duration.saturating_sub(began.elapsed()).min(longest);
            let timeout = PollTimeout::try_from(left.as_micros().div_ceil(1000)).unwrap_or(PollTimeout::MAX);
            let descriptors = [Some(self.stop.as_fd()), self.probe.as_ref().and_then(|probe| probe.descriptor())];
            let mut polled: Vec<_> =
                descriptors.iter().flatten().map(|it| PollFd::new(*it, PollFlags::POLLIN)).collect();
            // A signal only cuts the wait short.
            let _ = poll(&mut polled, timeout);
            let is_ready = |index: usize| polled.get(index).and_then(PollFd::any) == Some(true);
            let (is_stopped, has_news) = (is_ready(0), is_ready(1));
            if is_stopped {
                return Err(Stopped);
            }
            if has_news {
                self.probe.iter_mut().for_each(|probe| probe.take_in());
                std::thread::sleep(BREATHER.min(left));
            }
            self.is_paused();
            if began.elapsed() >= duration {
                return Ok(());
            }
        }
    }

    /// Gives the master's reasons for those that it has refused.
    fn deliver(&mut self, events: Vec<(String, Map)>) -> Result<Vec<String>, Stopped> {
        let mut refusals = Vec::new();
        for (own_part, data) in events {
            let tag = format!("salt/beacon/{}/{}/{own_part}", self.daemon.profile().id, self.beacon.name);
            let event = functions::beacon_event(&self.session(), &tag, data);
            self.wait(self.courier.book(&event))?;
            let answer = loop {
                match self.courier.send(&event) {
                    Some(answer) => break answer,
                    None => self.wait(GLANCE)?,
                }
            };
            refusals.extend(answer.err().map(|error| format!("an event is lost: {error}")));
        }
        refusals.dedup();
        Ok(refusals)
    }

    fn with_probe(&mut self, work: impl FnOnce(&mut dyn Probe, &Arc<Session>) -> CallResult<()>) {
        let Some(mut probe) = self.probe.take() else { return };
        if let Err(error) = work(probe.as_mut(), &self.session()) {
            self.complain(vec![error.to_string()]);
        }
        self.probe = Some(probe);
    }

    /// A session with the daemon's present grains and pillar. `__context__` outlasts it, in the Python process.
    fn session(&mut self) -> Arc<Session> {
        let profile = self.daemon.profile();
        let (current, secrets) = {
            let roster = self.daemon.beacons.roster.lock();
            (roster.pillar.clone(), roster.edits.secrets().cloned().collect())
        };
        let pillar = match current {
            Pillar::Held(pillar) => Some(pillar),
            // The last beacon that ends must still know the secrets.
            Pillar::Unknown | Pillar::Failed => self.session.as_ref().and_then(|kept| kept.pillar.clone()),
        };
        if let Some(kept) = &self.session
            && Arc::ptr_eq(&kept.profile, &profile)
            && kept.pillar.as_ref().map(Arc::as_ptr) == pillar.as_ref().map(Arc::as_ptr)
        {
            return kept.session.clone();
        }
        let jid = &self.courier.jid;
        let settings = self.daemon.settings.lock().clone();
        let call = Call::new(format!("{}.beacon", self.beacon.module)).arg(self.beacon.written.clone());
        let assignment = Assignment { secrets, ..Assignment::new(jid.clone(), call, profile.clone(), settings) };
        let daemon = DaemonClient::for_job(&profile.data_dir, jid);
        let master = Arc::new(RemoteMaster::new(daemon.clone(), &profile.data_dir));
        let job = JobContext::new(&assignment, master, daemon);
        self.python.iter().for_each(|python| job.set_python(python.clone()));
        let session = Session::new(job, "salt-minion");
        pillar.iter().for_each(|pillar| session.set_pillar(Map::clone(pillar)));
        self.session = Some(KeptSession { session: session.clone(), profile, pillar });
        session
    }

    /// Logs those that the last turn did not have.
    fn complain(&mut self, complaints: Vec<String>) {
        let earlier = std::mem::take(&mut self.complaints);
        for complaint in complaints.iter().filter(|complaint| !earlier.contains(complaint)) {
            let shown = self.session().job.all_secrets().redactor().text(complaint);
            tracing::error!("the beacon '{}' failed: {shown}", self.beacon.name);
        }
        self.complaints = complaints;
    }
}
