//! A client's connection to the master on this machine.

use std::io::{BufReader, ErrorKind};
use std::marker::PhantomData;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use natron_bus::client::ClientReply;
use natron_bus::query::{FromClientReply, Query, Runner};
use natron_bus::{BusError, local};
use natron_config::MasterConfig;

use crate::exit::BadUsage;
use crate::login::Login;

#[derive(Debug)]
pub struct NotRunning(PathBuf);

impl std::fmt::Display for NotRunning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "no master is running: nothing listens on {}. Start natron-master.", self.0.display())
    }
}

impl std::error::Error for NotRunning {}

/// The master has taken the connection, and has then given no sign of life for this long.
#[derive(Debug)]
pub struct Frozen(Duration);

impl std::fmt::Display for Frozen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the master has not answered for {:?}; it seems to be frozen", self.0)
    }
}

impl std::error::Error for Frozen {}

/// A busy master can be late with its heartbeat, so it gets this long however short the timeout is.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

/// The replies to one request.
pub struct Replies<R> {
    stream: BufReader<UnixStream>,
    patience: Duration,
    kind: PhantomData<R>,
}

/// Fails with [`NotRunning`] if no master listens.
pub fn send<Q: Query>(config: &MasterConfig, query: Q) -> anyhow::Result<Replies<Q::Reply>> {
    send_as(config, None, query)
}

/// Like [`send`], and with a login, as that user of `external_auth`. The config's `timeout` bounds silence.
pub fn send_as<Q: Query>(config: &MasterConfig, login: Option<&Login>, query: Q) -> anyhow::Result<Replies<Q::Reply>> {
    let stream = connect(config)?;
    let patience = config.timeout.max(LEAST_PATIENCE);
    stream.set_read_timeout(Some(patience)).and_then(|()| stream.set_write_timeout(Some(patience)))?;
    let mut replies = Replies { stream: BufReader::new(stream), patience, kind: PhantomData };
    for message in login.map(Login::to_request).into_iter().chain([query.into_request()]) {
        if let Err(error) = local::write(replies.stream.get_mut(), &message) {
            if matches!(error, BusError::Io(_)) {
                // The master may have said why it stopped reading.
                replies.next()?;
            }
            return Err(error).context("cannot send the request to the master");
        }
    }
    Ok(replies)
}

fn connect(config: &MasterConfig) -> anyhow::Result<UnixStream> {
    let mut path = config.socket_path();
    let mut connected = local::connect(&path);
    if connected.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        && let Some(for_other_users) = config.users_socket_path()
    {
        connected = local::connect(&for_other_users);
        path = for_other_users;
    }
    connected.map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ConnectionRefused => NotRunning(path).into(),
        ErrorKind::PermissionDenied => anyhow!("only the master's user may open {}; try sudo", path.display()),
        _ => anyhow!("cannot reach the master at {}: {error}", path.display()),
    })
}

impl<R: FromClientReply> Replies<R> {
    /// `None` if the master went away. Its refusals are errors.
    pub fn next(&mut self) -> anyhow::Result<Option<R>> {
        loop {
            return match local::read(&mut self.stream) {
                Ok(ClientReply::Heartbeat) => continue,
                Ok(ClientReply::Invalid(reason)) => Err(BadUsage(reason).into()),
                Ok(ClientReply::Failed(reason)) => Err(anyhow!(reason)),
                Ok(reply) => read(reply).map(Some),
                Err(BusError::Io(error)) if error.kind() == ErrorKind::WouldBlock => Err(Frozen(self.patience).into()),
                Err(BusError::Closed | BusError::Io(_)) => Ok(None),
                Err(error) => Err(error).context("cannot read the master's reply"),
            };
        }
    }

    pub fn expect(&mut self) -> anyhow::Result<R> {
        self.next()?.context("the master stopped before it had answered")
    }

    /// For what comes after the last reply of this kind.
    pub fn go_on(self) -> Replies<R::Next> {
        Replies { stream: self.stream, patience: self.patience, kind: PhantomData }
    }
}

/// Does the master's work in this process, for the few queries that need no running master.
pub fn answer_offline<Q: Query>(config: MasterConfig, query: Q) -> anyhow::Result<Q::Reply> {
    read(natron_master::answer_offline(config, query.into_request())?)
}

fn read<R: FromClientReply>(reply: ClientReply) -> anyhow::Result<R> {
    R::from_reply(reply).context("the master gave an unexpected reply; is it of another version than this program?")
}

pub fn runner(call: natron_model::Call) -> Runner {
    Runner { call, user: operator() }
}

/// Who is asking, as Salt names a sudo user. The master believes only such a name, and only from its own user.
pub fn operator() -> String {
    let uid = nix::unistd::getuid();
    let own = || natron_nss::name_or_number(uid);
    std::env::var("SUDO_USER").map_or_else(|_| own(), |user| format!("sudo_{user}"))
}
