//! Reaching the daemon from another process.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use natron_bus::minion::{JobRequest, Reply};
use natron_bus::{BusError, local};
use natron_jobs::FullResult;
use natron_model::{CallError, CallResult, Jid};
use natron_value::Value;
use parking_lot::Mutex;

use super::beacons::BeaconRequest;
use super::schedule::ScheduleRequest;
use super::socket::{self, FromDaemon, ToDaemon};
use crate::master::Line;
use crate::uplink::PATIENCE;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// How long a daemon that holds its lock may take to answer on its socket.
const STARTING_TIME: Duration = Duration::from_secs(5);

type ProgressListener = Box<dyn Fn(String) + Send + Sync>;

pub struct DaemonClient {
    socket: PathBuf,
    /// The job that the daemon started this process for.
    jid: Option<Jid>,
    /// One per thread that has talked to the daemon at the same time.
    idle: Mutex<Vec<UnixStream>>,
    activity: Mutex<Option<String>>,
    reporter: Once,
    /// Hears of progress in place of a daemon.
    listener: Option<ProgressListener>,
}

impl DaemonClient {
    pub fn for_job(data_dir: &Path, jid: &Jid) -> Arc<DaemonClient> {
        DaemonClient::new(data_dir, Some(jid.clone()), None)
    }

    /// For `natron-call`, which works whether or not a daemon runs.
    pub fn for_outsider(data_dir: &Path) -> Arc<DaemonClient> {
        DaemonClient::new(data_dir, None, None)
    }

    /// For the agent of `natron-ssh`, which has no daemon.
    pub fn for_agent(data_dir: &Path, listener: ProgressListener) -> Arc<DaemonClient> {
        DaemonClient::new(data_dir, None, Some(listener))
    }

    fn new(data_dir: &Path, jid: Option<Jid>, listener: Option<ProgressListener>) -> Arc<DaemonClient> {
        Arc::new(DaemonClient {
            socket: socket::path(data_dir),
            jid,
            idle: Mutex::default(),
            activity: Mutex::default(),
            reporter: Once::new(),
            listener,
        })
    }

    /// Makes the daemon, and through it targeting, see the grains as they now are. One that starts later does anyway.
    pub fn grains_changed(&self, detect_again: bool) -> CallResult<()> {
        self.tell(&ToDaemon::GrainsChanged { detect_again })
    }

    /// Makes the daemon follow the schedule in pillar as it now is. Fails if an entry had to be left out.
    pub fn pillar_changed(&self) -> CallResult<()> {
        self.tell(&ToDaemon::PillarChanged)
    }

    /// `None` if no daemon runs.
    pub fn schedule(&self, request: ScheduleRequest) -> CallResult<Option<Value>> {
        self.ask_daemon(&ToDaemon::Schedule(request))
    }

    /// `None` if no daemon runs.
    pub fn beacons(&self, request: BeaconRequest) -> CallResult<Option<Value>> {
        self.ask_daemon(&ToDaemon::Beacons(request))
    }

    /// Returns once the master knows of the host's drift and hold, if it can be told now.
    pub fn condition_changed(&self) {
        self.mention(&ToDaemon::ConditionChanged);
    }

    pub fn awaits_confirmation(&self) {
        self.mention(&ToDaemon::AwaitsConfirmation);
    }

    pub fn announce_reboot(&self) {
        self.jid.iter().for_each(|jid| self.mention(&ToDaemon::Rebooting(jid.clone())));
    }

    pub fn pass_on(&self, jid: &Jid) {
        self.mention(&ToDaemon::PassOn(jid.clone()));
    }

    pub fn is_running(&self) -> bool {
        self.is_daemon_running().unwrap_or(false)
    }

    /// For what a daemon that starts later finds out by itself.
    fn mention(&self, message: &ToDaemon) {
        let _ = self.exchange(message);
    }

    fn tell(&self, message: &ToDaemon) -> CallResult<()> {
        self.ask_daemon(message).map(drop)
    }

    /// The daemon's answer, or `None` if no daemon runs. One that is just starting or stopping is waited for.
    fn ask_daemon(&self, message: &ToDaemon) -> CallResult<Option<Value>> {
        let started = Instant::now();
        loop {
            let error = match self.exchange(message) {
                Ok(None) => return Ok(Some(Value::Null)),
                Ok(Some(reply)) => return Ok(Some(reply.read()?)),
                Err(error) => error,
            };
            let is_away = matches!(error, BusError::Closed | BusError::Io(_));
            if is_away && !self.is_daemon_running()? {
                return Ok(None);
            }
            if !is_away || started.elapsed() > STARTING_TIME {
                let socket = self.socket.display();
                return Err(CallError::failed(format!("cannot reach the minion's daemon at {socket}: {error}")));
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    /// A daemon holds its lock from before it reads the grains until it ends.
    fn is_daemon_running(&self) -> CallResult<bool> {
        let path = self.socket.with_file_name("daemon.lock");
        match File::open(&path).map_err(TryLockError::Error).and_then(|lock| lock.try_lock_shared()) {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(TryLockError::Error(error)) => {
                Err(CallError::failed(format!("cannot reach the minion's daemon: {}: {error}", path.display())))
            }
        }
    }

    /// Tells whoever waits for the job what it is doing. Only the latest news goes out, a few times a second.
    pub fn report_progress(self: &Arc<Self>, activity: String) {
        if let Some(listener) = &self.listener {
            return listener(activity);
        }
        let Some(jid) = &self.jid else { return };
        *self.activity.lock() = Some(activity);
        self.reporter.call_once(|| {
            let client = self.clone();
            let jid = jid.clone();
            let report = move || loop {
                std::thread::sleep(PROGRESS_INTERVAL);
                let news = client.activity.lock().take();
                if let Some(activity) = news {
                    let _ = client.exchange(&ToDaemon::Progress { jid: jid.clone(), activity });
                }
            };
            let _ = std::thread::Builder::new().spawn(report);
        });
    }

    /// Gives the daemon the result with its secrets. Failing that, a daemon finds the redacted one in the journal.
    pub fn hand_in(&self, result: FullResult) {
        if let Some(jid) = &self.jid
            && let Err(error) = self.exchange(&ToDaemon::Finished { jid: jid.clone(), result })
        {
            tracing::warn!("job {jid}: the result waits in the journal, since the daemon did not take it: {error}");
        }
    }

    /// Uses a new connection if the last one was to a daemon that has since stopped.
    fn exchange(&self, message: &ToDaemon) -> Result<FromDaemon, BusError> {
        let attempt = |mut stream: UnixStream| {
            local::write(&mut stream, message)?;
            let answer = local::read(&mut stream)?;
            self.idle.lock().push(stream);
            Ok(answer)
        };
        let reused = self.idle.lock().pop();
        match reused.map(attempt) {
            Some(Err(BusError::Closed | BusError::Io(_))) | None => attempt(local::connect(&self.socket)?),
            Some(result) => result,
        }
    }
}

impl Line for DaemonClient {
    /// A run that has stopped the daemon has cut the minion off too.
    fn connects_anew(&self, within: Duration) -> bool {
        matches!(self.exchange(&ToDaemon::ConnectAnew(within)), Ok(Some(Reply::Data(Value::Bool(true)))))
    }

    /// Rides out a restart of the daemon.
    fn carry(&self, request: JobRequest) -> Reply {
        let Some(jid) = self.jid.clone() else { return Reply::failed("only a job can ask through the daemon") };
        let is_repeatable = request.is_repeatable();
        let message = ToDaemon::Ask { jid, request: Box::new(request) };
        let mut lost_since = None;
        loop {
            match self.exchange(&message) {
                Ok(reply) => return reply.unwrap_or_else(|| Reply::failed("the minion's daemon gave no answer")),
                Err(BusError::Closed | BusError::Io(_)) if !is_repeatable => {
                    return Reply::failed(crate::uplink::MAY_HAVE_RUN);
                }
                Err(BusError::Closed | BusError::Io(_))
                    if lost_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE =>
                {
                    std::thread::sleep(RETRY_INTERVAL);
                }
                Err(error) => {
                    return Reply::failed(format!("cannot reach the master through the minion's daemon: {error}"));
                }
            }
        }
    }
}
