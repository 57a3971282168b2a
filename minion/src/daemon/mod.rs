//! The daemon: holds the channel, takes jobs, and keeps their results until the master has them.

pub mod beacons;
mod client;
mod condition;
mod deadlines;
mod drift;
mod inotify;
mod jobs;
mod launcher;
mod pack;
mod reboot;
mod returners;
pub mod schedule;
mod socket;

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use natron_bus::minion::{FromMaster, FromMinion, Resumption};
use natron_bus::{HANDSHAKE_TIME, local};
use natron_config::{MasterAddress, MinionConfig, lock_data_dir};
use natron_fileserver::DiskCache;
use natron_host::idle::IdleMemory;
use natron_model::Diagnostic;
use natron_value::Map;
use parking_lot::Mutex;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};

pub use self::client::DaemonClient;
use self::jobs::Jobs;
use self::launcher::Launcher;
pub use self::pack::{DESCRIPTORS_PER_MINION, run_pack};
pub use self::socket::ask_once;
use crate::master::RemoteMaster;
use crate::profile::Profile;
use crate::uplink::{Credentials, MasterConnection, Uplink};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(4);
const QUICK_GREETING: Duration = Duration::from_secs(2);
pub const CACHE_AGE: Duration = Duration::from_secs(14 * 86_400);

struct Daemon {
    profile: Mutex<Arc<Profile>>,
    /// From the master's latest welcome.
    settings: Mutex<Map>,
    /// `None` from the start of a connection until its welcome.
    master_takes_run_records: Mutex<Option<bool>>,
    uplink: Uplink,
    jobs: Jobs,
    scheduler: schedule::Scheduler,
    beacons: beacons::Watchers,
    drift: drift::DriftWatch,
    reporter: condition::Reporter,
    /// Wakes `keep_deadlines`.
    unconfirmed: tokio::sync::Notify,
    credentials: Credentials,
    masters: Vec<MasterAddress>,
    /// `return`.
    returners: Vec<String>,
}

/// Serves until SIGTERM or SIGINT. Jobs under way go on, and the next daemon hands in their results.
pub fn run(config: MinionConfig) -> anyhow::Result<()> {
    until_signalled(async {
        Started::new(&config, natron_host::grains::detect(), Launcher::Direct)?.serve().await;
        Ok(())
    })
}

fn until_signalled(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        tokio::select! {
            served = work => return served,
            () = give_memory_back() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        Ok(())
    });
    // A name look-up may still be hanging.
    runtime.shutdown_background();
    served
}

/// Never returns.
async fn give_memory_back() {
    let mut memory = IdleMemory::start();
    loop {
        tokio::time::sleep(IdleMemory::INTERVAL).await;
        memory.look();
    }
}

/// A minion that holds its folder and its key, and has yet to connect.
struct Started {
    daemon: Arc<Daemon>,
    listener: UnixListener,
    lock: File,
}

impl Started {
    /// `detected` is the grains that were found on the host.
    fn new(config: &MinionConfig, detected: Map, launcher: Launcher) -> anyhow::Result<Started> {
        config.common.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if config.is_masterless {
            bail!("with `file_client: local` or `master_type: disable` there is no master to serve; use natron-call");
        }
        let data_dir = &config.common.data_dir;
        let lock = lock_data_dir(data_dir)?;
        let scheduler = schedule::Scheduler::new(config)?;
        let profile = Profile::with_detected(config, detected)?;
        let beacons = beacons::Watchers::new(&profile);
        let credentials = Credentials::load(config, &profile)?;
        let socket = socket::path(data_dir);
        let listener = local::listen(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
        DiskCache::new(RemoteMaster::cache_dir(data_dir)).prune(CACHE_AGE);
        let daemon = Arc::new(Daemon {
            profile: Mutex::new(profile),
            settings: Mutex::default(),
            master_takes_run_records: Mutex::default(),
            uplink: Uplink::default(),
            drift: drift::DriftWatch::new(config.drift, matches!(launcher, Launcher::Direct)),
            reporter: condition::Reporter::default(),
            unconfirmed: tokio::sync::Notify::new(),
            credentials,
            masters: config.masters.clone(),
            jobs: Jobs::recover(data_dir, launcher),
            scheduler,
            beacons,
            returners: config.returners.clone(),
        });
        Ok(Started { daemon, listener, lock })
    }

    /// Never returns.
    async fn serve(self) {
        let Started { daemon, listener, lock: _lock } = self;
        tokio::join!(
            daemon.stay_connected(),
            socket::serve(listener, &daemon),
            daemon.keep_schedule(),
            daemon.tend_jobs(),
            daemon.retry_returners(),
            daemon.watch_for_drift(),
            daemon.keep_master_informed(),
            daemon.keep_deadlines()
        );
    }
}

impl Daemon {
    fn profile(&self) -> Arc<Profile> {
        self.profile.lock().clone()
    }

    /// Tries the masters in turn, for ever.
    async fn stay_connected(self: &Arc<Self>) {
        let Daemon { credentials, masters, .. } = &**self;
        let mut retry = FIRST_RETRY;
        let mut failures = 0;
        let mut complaints = vec![String::new(); masters.len()];
        for (index, master) in masters.iter().enumerate().cycle() {
            let on_pending = || {
                tracing::warn!(
                    "waiting for {master} to accept this key: run `natron-key -a {}` there",
                    self.profile().id
                );
                Ok(())
            };
            // A hung master must not hold the minion up while others are untried, but a crowded one gets its time.
            let patience = if masters.len() > 1 && retry == FIRST_RETRY { QUICK_GREETING } else { HANDSHAKE_TIME };
            let error = match credentials.enrol(master, patience, on_pending).await {
                Ok(connection) => {
                    tracing::info!("connected to {master}");
                    let since = Instant::now();
                    let Err(error) = self.converse(connection).await;
                    self.uplink.set(None);
                    if since.elapsed() > Duration::from_secs(1) {
                        retry = FIRST_RETRY;
                        failures = 0;
                        complaints[index].clear();
                    }
                    error
                }
                Err(error) => error,
            };
            // The same trouble is logged once, however long it lasts.
            let complaint = format!("no connection to the master {master}: {error:#}");
            if complaint != complaints[index] {
                tracing::error!("{complaint}");
                complaints[index] = complaint;
            }
            failures += 1;
            if failures % masters.len() == 0 {
                tokio::time::sleep(retry.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
                retry = (retry * 2).min(LONGEST_RETRY);
            }
        }
    }

    async fn converse(self: &Arc<Self>, mut connection: MasterConnection) -> anyhow::Result<std::convert::Infallible> {
        let report = self.profile().report();
        let daemon = Some(Resumption { jobs: self.jobs.jids() });
        connection.sender().send(&FromMinion::Introduce { report, daemon })?;
        *self.master_takes_run_records.lock() = None;
        self.uplink.set(Some(connection.sender()));
        loop {
            match connection.receive().await? {
                FromMaster::Welcome { settings, heartbeat, takes_run_records } => {
                    connection.set_timing(natron_bus::Timing::with_heartbeat(heartbeat));
                    *self.settings.lock() = settings;
                    *self.master_takes_run_records.lock() = Some(takes_run_records);
                    self.repeat_unanswered(Duration::ZERO);
                    self.scheduler.note_welcome();
                    self.reporter.note_welcome();
                }
                FromMaster::Offer(offer) => self.take_offer(offer),
                FromMaster::Permit { jid, granted } => self.take_permit(jid, granted),
                FromMaster::Stored(jid) => self.jobs.forget(&jid),
                FromMaster::Enquire(jid) if self.jobs.jids().contains(&jid) => {}
                FromMaster::Enquire(jid) => self.send(&FromMinion::Unknown(jid)),
                FromMaster::Reply { serial, reply } => self.uplink.deliver(serial, *reply),
                FromMaster::Admission(_) => bail!("the master admitted this minion twice"),
            }
        }
    }

    async fn connects_anew(&self, within: Duration) -> bool {
        // Boxed, so that an idle daemon does not keep room for a handshake.
        Box::pin(self.credentials.connect_anew(&self.masters, within)).await
    }

    /// The master gets the new grains before any result that is handed in later.
    fn reload_grains(&self, detect_again: bool) -> Result<(), Diagnostic> {
        let profile = self.profile().reloaded(detect_again)?;
        *self.profile.lock() = profile.clone();
        self.uplink.send(&FromMinion::Report(profile.report())).map_err(|error| Diagnostic::new(error.to_string()))
    }
}
