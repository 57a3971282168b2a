//! Reaching the daemon from another process.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use natron_bus::minion::{Reply, Request};
use natron_bus::{BusError, local};
use natron_model::{CallResult, Jid, Outcome};
use parking_lot::Mutex;

use super::socket::{self, FromDaemon, ToDaemon};
use crate::master::Line;
use crate::uplink::PATIENCE;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

pub struct DaemonClient {
    socket: PathBuf,
    /// The job that the daemon started this process for.
    jid: Option<Jid>,
    /// One per thread that has talked to the daemon at the same time.
    idle: Mutex<Vec<UnixStream>>,
    activity: Mutex<Option<String>>,
    reporter: Once,
}

impl DaemonClient {
    pub fn for_job(data_dir: &Path, jid: &Jid) -> Arc<DaemonClient> {
        DaemonClient::new(data_dir, Some(jid.clone()))
    }

    /// For `natron-call`, which works whether or not a daemon runs.
    pub fn for_outsider(data_dir: &Path) -> Arc<DaemonClient> {
        DaemonClient::new(data_dir, None)
    }

    fn new(data_dir: &Path, jid: Option<Jid>) -> Arc<DaemonClient> {
        let (idle, activity) = Default::default();
        Arc::new(DaemonClient { socket: socket::path(data_dir), jid, idle, activity, reporter: Once::new() })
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
    pub fn schedule(&self) -> Option<natron_value::Map> {
        match self.exchange(&ToDaemon::ListSchedule) {
            Ok(Some(Reply::Data(jobs))) => jobs.as_map().cloned(),
            _ => None,
        }
    }

    fn tell(&self, message: &ToDaemon) -> CallResult<()> {
        match self.exchange(message) {
            Ok(Some(Reply::Failed(errors))) => Err(errors.into()),
            _ => Ok(()),
        }
    }

    /// Tells whoever waits for the job what it is doing. Only the latest news goes out, a few times a second.
    pub fn report_progress(self: &Arc<Self>, activity: String) {
        let Some(jid) = &self.jid else { return };
        *self.activity.lock() = Some(activity);
        self.reporter.call_once(|| {
            let (client, jid) = (self.clone(), jid.clone());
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
    pub fn hand_in(&self, outcome: Outcome) {
        if let Some(jid) = self.jid.clone() {
            let _ = self.exchange(&ToDaemon::Finished { jid, outcome });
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
    /// Rides out a restart of the daemon.
    fn ask(&self, request: Request) -> Reply {
        let Some(jid) = self.jid.clone() else { return Reply::failed("only a job can ask through the daemon") };
        let (message, mut lost_since) = (ToDaemon::Ask { jid, request: Box::new(request) }, None);
        loop {
            match self.exchange(&message) {
                Ok(reply) => return reply.unwrap_or_else(|| Reply::failed("the minion's daemon gave no answer")),
                Err(BusError::Closed | BusError::Io(_))
                    if lost_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE =>
                {
                    std::thread::sleep(Duration::from_millis(100));
                }
                Err(error) => {
                    return Reply::failed(format!("cannot reach the master through the minion's daemon: {error}"));
                }
            }
        }
    }
}
