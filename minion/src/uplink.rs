//! The minion's end of the channel: enrolling with a master, and asking it things.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use natron_bus::ask::Ask;
use natron_bus::minion::{Admission, FromMaster, FromMinion, JobRequest, Reply};
use natron_bus::{BusError, Connector, HANDSHAKE_TIME, KeyPair, PublicKey, Sender};
use natron_config::{MasterAddress, MinionConfig, create_data_dir};
use natron_model::{Diagnostics, Jid, MinionId};
use natron_value::Map;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use crate::profile::Profile;

pub type MasterConnection = natron_bus::Connection<FromMaster, FromMinion>;

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// These grains must fit in the one small message that a master takes from a stranger.
const LARGEST_AUTOSIGN_GRAINS: usize = 3 << 10;

/// How long a running job waits for a lost master, or a lost daemon, before its request fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The error of a request that is not repeatable, and whose reply was lost.
pub const MAY_HAVE_RUN: &str = "the connection to the master was lost, so the call may or may not have run";

/// This minion's key, and what it expects of the master's.
pub struct Credentials {
    id: MinionId,
    autosign_grains: Map,
    connector: Connector,
    master_finger: Option<String>,
    pin_file: PathBuf,
}

pub fn key_pair(data_dir: &std::path::Path) -> std::io::Result<KeyPair> {
    create_data_dir(data_dir)?;
    KeyPair::load_or_create(&data_dir.join("minion.pem"))
}

impl Credentials {
    pub fn load(config: &MinionConfig, profile: &Profile) -> anyhow::Result<Credentials> {
        let connector = Connector::new(&key_pair(&config.common.data_dir)?)?;
        let pin_file = config.common.data_dir.join("minion_master.pub");
        let with_value = |name: &String| Some((name.clone(), profile.grains.get(name.as_str())?));
        let autosign_grains: Map = config.autosign_grains.iter().filter_map(with_value).collect();
        if natron_bus::encode(&autosign_grains)?.len() > LARGEST_AUTOSIGN_GRAINS {
            bail!("the grains of `autosign_grains` are larger than the limit of {LARGEST_AUTOSIGN_GRAINS} bytes");
        }
        let master_finger = config.master_finger.clone();
        Ok(Credentials { id: profile.id.clone(), autosign_grains, connector, master_finger, pin_file })
    }

    /// Connects and enrols. While the key is pending, `on_pending` decides whether to go on waiting.
    /// `patience` is how long the master may take to give a first sign of life.
    pub async fn enrol(
        &self,
        master: &MasterAddress,
        patience: Duration,
        on_pending: impl Fn() -> anyhow::Result<()>,
    ) -> anyhow::Result<MasterConnection> {
        let mut connection = self.connect(master, patience).await?;
        connection
            .sender()
            .send(&FromMinion::Enrol { id: self.id.clone(), autosign_grains: self.autosign_grains.clone() })?;
        let mut message =
            timeout(HANDSHAKE_TIME, connection.receive()).await.map_err(|_| BusError::SlowHandshake)??;
        loop {
            match message {
                FromMaster::Admission(Admission::Accepted) => return Ok(connection),
                FromMaster::Admission(Admission::Pending) => on_pending()?,
                FromMaster::Admission(Admission::Rejected) => bail!("the master has rejected this minion's key"),
                FromMaster::Admission(Admission::Denied) => bail!(
                    "the master has another key for the id '{0}'. If this host replaces that one, run \
                     `natron-key -d {0}` on the master",
                    self.id
                ),
                FromMaster::Admission(Admission::Deferred(reason)) => bail!("{reason}"),
                _ => bail!("the master did not answer the enrolment"),
            }
            message = connection.receive().await?;
        }
    }

    /// Whether one of the masters admits a new connection within the time. It is closed again at once.
    pub async fn connect_anew(&self, masters: &[MasterAddress], within: Duration) -> bool {
        let share = within / masters.len().max(1) as u32;
        for master in masters {
            let attempt = self.enrol(master, share, || bail!("the key is not accepted"));
            if let Ok(Ok(_)) = timeout(share, attempt).await {
                return true;
            }
        }
        false
    }

    async fn connect(&self, master: &MasterAddress, patience: Duration) -> anyhow::Result<MasterConnection> {
        let stream = timeout(CONNECT_TIME, reach(master.clone())).await;
        let stream = stream.map_err(|_| anyhow!("no answer within {CONNECT_TIME:?}"))??;
        // The kernel takes connections even for a master that hangs.
        timeout(patience, stream.readable()).await.map_err(|_| anyhow!("no greeting within {patience:?}"))??;
        let pinned = PublicKey::load(&self.pin_file)?;
        let is_trusted = |key: PublicKey| match &self.master_finger {
            Some(finger) => key.fingerprint() == *finger,
            None => pinned.is_none_or(|pinned| pinned == key),
        };
        let connection = match MasterConnection::connect(stream, &self.connector, is_trusted).await {
            Err(error @ BusError::WrongMasterKey(_)) if self.master_finger.is_some() => {
                bail!("{error}: it differs from `master_finger`. If that is Salt's, set Natron's in natron-minion")
            }
            Err(error @ BusError::Closed) => bail!("{error}. If Salt's master has this port, set `master_port`"),
            Err(error @ BusError::WrongMasterKey(_)) => bail!(
                "{error}. Someone may be posing as the master. If its key was changed on purpose, remove {}",
                self.pin_file.display()
            ),
            other => other?,
        };
        if pinned != Some(connection.peer_key()) {
            if pinned.is_some() {
                natron_fs::remove_file(&self.pin_file).with_context(|| self.pin_file.display().to_string())?;
            }
            connection.peer_key().save_new(&self.pin_file)?;
        }
        Ok(connection)
    }
}

/// The current connection, for any task to send on, and the requests that wait for a reply.
#[derive(Default)]
pub struct Uplink {
    sender: watch::Sender<Option<Sender<FromMinion>>>,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Reply>>>,
    serial: AtomicU64,
}

impl Uplink {
    pub fn set(&self, sender: Option<Sender<FromMinion>>) {
        self.sender.send_replace(sender);
        // The replies to waiting requests can no longer come. Dropping their senders makes them ask again.
        self.waiting.lock().clear();
    }

    /// Without a connection the message is lost. Whatever matters is sent again after reconnecting.
    pub fn send(&self, message: &FromMinion) -> Result<(), BusError> {
        self.sender.borrow().as_ref().map_or(Ok(()), |sender| sender.send(message))
    }

    /// `None` if there is no connection, or if it is lost before the reply comes.
    pub async fn ask_once(&self, jid: Jid, request: Box<JobRequest>) -> Option<Reply> {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        self.attempt(serial, &FromMinion::Ask { serial, jid, request }).await
    }

    async fn attempt(&self, serial: u64, message: &FromMinion) -> Option<Reply> {
        if self.sender.borrow().is_none() {
            return None;
        }
        let (asker, reply) = oneshot::channel();
        self.waiting.lock().insert(serial, asker);
        if let Err(error) = self.send(message) {
            self.waiting.lock().remove(&serial);
            return Some(Reply::failed(format!("cannot ask the master: {error}")));
        }
        reply.await.ok()
    }

    pub fn is_connected(&self) -> bool {
        self.sender.borrow().is_some()
    }

    /// Whether there is a connection with nothing left to send.
    pub fn is_idle(&self) -> bool {
        self.sender.borrow().as_ref().is_some_and(Sender::is_idle)
    }

    pub fn deliver(&self, serial: u64, reply: Reply) {
        if let Some(asker) = self.waiting.lock().remove(&serial) {
            let _ = asker.send(reply);
        }
    }

    /// For the daemon's own questions.
    pub async fn answer<A: Ask>(&self, jid: Jid, question: A) -> Result<A::Answer, Diagnostics> {
        self.ask(jid, Box::new(question.into_request())).await.read()
    }

    /// Rides out a few lost connections.
    pub async fn ask(&self, jid: Jid, request: Box<JobRequest>) -> Reply {
        const ATTEMPTS: usize = 5;
        // A pause ends with its connection, and the next master may be too old to know of pauses.
        if matches!(*request, JobRequest::Resume(..)) {
            return self.ask_once(jid, request).await.unwrap_or(Reply::Forgotten);
        }
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        let is_repeatable = request.is_repeatable();
        let message = FromMinion::Ask { serial, jid, request };
        for _ in 0..ATTEMPTS {
            if timeout(PATIENCE, self.sender.subscribe().wait_for(Option::is_some)).await.is_err() {
                return Reply::failed(format!("the master has been out of reach for {PATIENCE:?}"));
            }
            if let Some(reply) = self.attempt(serial, &message).await {
                return reply;
            }
            if !is_repeatable {
                return Reply::failed(MAY_HAVE_RUN);
            }
        }
        Reply::failed(format!("the connection to the master was lost {ATTEMPTS} times during one request"))
    }
}

async fn reach(MasterAddress { host, port }: MasterAddress) -> std::io::Result<TcpStream> {
    let addresses = match host.parse() {
        Ok(address) => vec![std::net::SocketAddr::new(address, port)],
        Err(_) => tokio::task::spawn_blocking(move || natron_nss::addresses(&host, port)).await??,
    };
    TcpStream::connect(addresses.as_slice()).await
}
