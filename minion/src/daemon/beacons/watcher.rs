//! One beacon at work. It has a thread and a Python process of its own, so that it can hold up no other.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use natron_config::Beacon;
use natron_model::{Call, CallError, CallResult, Jid};
use natron_python::{BeaconStep, Folder, Python};
use natron_value::{Map, Value, map};

use crate::daemon::{Daemon, DaemonClient};
use crate::job::{Assignment, JobContext};
use crate::master::RemoteMaster;
use crate::profile::Profile;
use crate::run_marker::{self, StateRuns};
use crate::session::Session;
use crate::{functions, python};

/// A beacon that is silent for longer loses its process, and starts afresh.
const PATIENCE: Duration = Duration::from_secs(60);
/// How soon one that could not start is tried again, since what it needs may have been installed.
const RETRY: Duration = Duration::from_secs(60);
/// The settings that are meant for the minion, and that the beacon does not get.
const OWN_SETTINGS: [&str; 3] = ["interval", "disable_during_state_run", "enabled"];

pub struct Watcher {
    daemon: Arc<Daemon>,
    beacon: Beacon,
    jid: Jid,
    /// The settings that the beacon gets.
    config: Vec<Value>,
    python: Option<Arc<Python>>,
    /// When the synced copy was last written, as of the last look.
    synced_at: Option<SystemTime>,
    standing: Standing,
    session: Option<KeptSession>,
    state_runs: StateRuns,
    /// The same trouble is logged once, however long it lasts.
    complaint: String,
}

/// A session, with the grains and the pillar that it was made from.
struct KeptSession {
    session: Arc<Session>,
    profile: Arc<Profile>,
    pillar: Option<Arc<Map>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Unchecked,
    Refused(Instant),
    /// Its module is there, and accepts the settings.
    Ready,
    /// It has been called, and may hold something that it has to close.
    Open,
}

impl Watcher {
    pub fn new(daemon: Arc<Daemon>, beacon: Beacon, jid: Jid) -> Watcher {
        let mut config = Vec::new();
        for item in &beacon.written {
            let mut item = item.clone();
            if let Value::Map(settings) = &mut item {
                settings.retain(|key, _| !key.as_str().is_some_and(|key| OWN_SETTINGS.contains(&key)));
            }
            config.extend(item.as_map().is_none_or(|settings| !settings.is_empty()).then_some(item));
        }
        config.push(map! { "_beacon_name" => &beacon.name }.into());
        Watcher {
            daemon,
            beacon,
            jid,
            config,
            python: None,
            synced_at: None,
            standing: Standing::Unchecked,
            session: None,
            state_runs: StateRuns::default(),
            complaint: String::new(),
        }
    }

    /// Returns when the sender of `stop` is dropped. As in Salt, the first look comes after one interval.
    pub fn run(mut self, stop: &Receiver<()>) {
        let mut began = Instant::now();
        if let Err(error) = self.prepare() {
            self.complain(&error);
        }
        while stop.recv_timeout(self.beacon.interval.saturating_sub(began.elapsed())) == Err(RecvTimeoutError::Timeout)
        {
            began = Instant::now();
            match self.take_turn() {
                Ok(true) if self.beacon.run_once => break,
                Ok(true) => self.complaint.clear(),
                Ok(false) => {}
                Err(error) => self.complain(&error),
            }
        }
        self.close();
    }

    /// Tells whether the beacon was called.
    fn take_turn(&mut self) -> CallResult<bool> {
        if !self.prepare()? {
            return Ok(false);
        }
        if self.beacon.disable_during_state_run {
            // A run may be over between two turns. Closing drops what the beacon has queued up during it.
            let runs = run_marker::look(&self.daemon.profile().data_dir);
            if std::mem::replace(&mut self.state_runs, runs) != runs || runs.is_under_way {
                self.close();
            }
            if runs.is_under_way {
                return Ok(false);
            }
        }
        self.standing = Standing::Open;
        let session = self.session();
        match python::beacon(&session, &self.beacon.module, BeaconStep::Beacon, &self.config)? {
            Value::List(events) => events.iter().try_for_each(|event| self.fire(&session, event))?,
            nothing if !nothing.is_truthy() => {}
            other => return Err(CallError::Failed(format!("it must return a list of events, not {}", other.kind()))),
        }
        Ok(true)
    }

    /// Takes up newly synced files, and has the beacon check its settings. Tells whether it can be called.
    fn prepare(&mut self) -> CallResult<bool> {
        let profile = self.daemon.profile();
        let copy = std::fs::metadata(python::copy_path(&profile.data_dir));
        let synced_at = copy.and_then(|copy| copy.modified()).ok();
        let is_due = matches!(self.standing, Standing::Refused(since) if since.elapsed() >= RETRY);
        if self.python.is_none() || is_due || synced_at != self.synced_at {
            self.synced_at = synced_at;
            let new = python::synced(&profile.data_dir, &profile.opts).with_patience(PATIENCE);
            let folders = [Folder::Beacons, Folder::Modules, Folder::Utils];
            let differs = |old: &Arc<Python>| folders.iter().any(|it| new.library().differs_in(old.library(), *it));
            if is_due || self.python.as_ref().is_none_or(differs) {
                self.close();
                self.python = Some(new.into());
                self.session = None;
                self.standing = Standing::Unchecked;
            }
        }
        if self.standing == Standing::Unchecked {
            self.standing = Standing::Refused(Instant::now());
            python::beacon(&self.session(), &self.beacon.module, BeaconStep::Validate, &self.beacon.written)?;
            self.standing = Standing::Ready;
        }
        Ok(matches!(self.standing, Standing::Ready | Standing::Open))
    }

    fn close(&mut self) {
        if self.standing == Standing::Open {
            self.standing = Standing::Ready;
            if let Err(error) = python::beacon(&self.session(), &self.beacon.module, BeaconStep::Close, &self.config) {
                self.complain(&error);
            }
        }
    }

    fn fire(&self, session: &Session, event: &Value) -> CallResult<()> {
        let Some(mut data) = event.as_map().cloned() else {
            return Err(CallError::Failed(format!("each of its events must be a mapping, not {}", event.kind())));
        };
        let own_part = data.remove("tag").map(|tag| tag.to_string()).unwrap_or_default();
        let tag = format!("salt/beacon/{}/{}/{own_part}", self.daemon.profile().id, self.beacon.name);
        functions::fire_for_beacon(session, &tag, data)
    }

    /// A session with the daemon's present grains and pillar. `__context__` outlasts it, in the Python process.
    fn session(&mut self) -> Arc<Session> {
        let profile = self.daemon.profile();
        let pillar = self.daemon.beacons.pillar.lock().clone();
        if let Some(kept) = &self.session
            && Arc::ptr_eq(&kept.profile, &profile)
            && kept.pillar.as_ref().map(Arc::as_ptr) == pillar.as_ref().map(Arc::as_ptr)
        {
            return kept.session.clone();
        }
        let settings = self.daemon.settings.lock().clone();
        let call = Call::new(format!("{}.beacon", self.beacon.module)).arg(self.beacon.written.clone());
        let assignment = Assignment::new(self.jid.clone(), call, profile.clone(), settings);
        let daemon = DaemonClient::for_job(&profile.data_dir, &self.jid);
        let master = Arc::new(RemoteMaster::new(daemon.clone(), &profile.data_dir));
        let job = JobContext::new(&assignment, master, daemon);
        self.python.iter().for_each(|python| job.set_python(python.clone()));
        let session = Session::new(job, "salt-minion");
        pillar.iter().for_each(|pillar| session.set_pillar(Map::clone(pillar)));
        self.session = Some(KeptSession { session: session.clone(), profile, pillar });
        session
    }

    fn complain(&mut self, error: &CallError) {
        let complaint = self.session().job.all_secrets().redactor().text(&error.to_string());
        if complaint != self.complaint {
            tracing::error!("the beacon '{}' failed: {complaint}", self.beacon.name);
            self.complaint = complaint;
        }
    }
}
