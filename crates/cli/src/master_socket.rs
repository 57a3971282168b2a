//! A client's connection to the master on this machine.

use std::io::{BufReader, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use natron_bus::client::{ClientReply, ClientRequest};
use natron_bus::{BusError, local};
use natron_config::MasterConfig;

use crate::exit::BadUsage;

#[derive(Debug)]
pub struct NotRunning(PathBuf);

impl std::fmt::Display for NotRunning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "no master is running: nothing listens on {}. Start natron-master.", self.0.display())
    }
}

impl std::error::Error for NotRunning {}

/// The replies to one request.
pub struct Replies(BufReader<UnixStream>);

/// Fails with [`NotRunning`] if no master listens.
pub fn send(config: &MasterConfig, request: &ClientRequest) -> anyhow::Result<Replies> {
    let path = config.socket_path();
    let mut stream = local::connect(&path).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ConnectionRefused => NotRunning(path).into(),
        ErrorKind::PermissionDenied => anyhow!("only the master's user may open {}; try sudo", path.display()),
        _ => anyhow!("cannot reach the master at {}: {error}", path.display()),
    })?;
    local::write(&mut stream, request).context("cannot send the request to the master")?;
    Ok(Replies(BufReader::new(stream)))
}

impl Replies {
    /// `None` if the master went away. Its refusals are errors.
    pub fn next(&mut self) -> anyhow::Result<Option<ClientReply>> {
        match local::read(&mut self.0) {
            Ok(ClientReply::Invalid(reason)) => Err(BadUsage(reason).into()),
            Ok(ClientReply::Failed(reason)) => Err(anyhow!(reason)),
            Ok(reply) => Ok(Some(reply)),
            Err(BusError::Closed | BusError::Io(_)) => Ok(None),
            Err(error) => Err(error).context("cannot read the master's reply"),
        }
    }

    pub fn expect(&mut self) -> anyhow::Result<ClientReply> {
        self.next()?.context("the master stopped before it had answered")
    }
}

pub fn unexpected() -> anyhow::Error {
    anyhow!("the master gave an unexpected reply; is it of another version than this program?")
}

pub fn runner(call: natron_model::Call) -> ClientRequest {
    ClientRequest::Runner { call, user: operator() }
}

/// Who is asking, for the history. Salt names a sudo user the same way.
pub fn operator() -> String {
    let uid = nix::unistd::getuid();
    let own = || nix::unistd::User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name);
    std::env::var("SUDO_USER").map_or_else(|_| own(), |user| format!("sudo_{user}"))
}
