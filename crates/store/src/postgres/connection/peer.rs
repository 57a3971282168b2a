//! Finding the server that takes writes, and noticing when it falls silent.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Failure;
use crate::postgres::address::Server;
use crate::postgres::{Address, PATIENCE};

/// How long an answer may take before the server is asked whether it is still there.
const DOUBT_AFTER: Duration = Duration::from_secs(2);

/// The socket's side of a connection.
pub type Driver = tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// The server that a connection goes to.
pub struct Peer {
    /// Without the password.
    config: Config,
    tls: MakeRustlsConnect,
    connect_timeout: Duration,
}

impl Peer {
    /// Logs in to the first server that takes writes. The driver would wait for ever for one that accepts and is silent.
    pub async fn find(address: &Address) -> Result<(Peer, Client, Driver), Failure> {
        let tls = address.tls.connector()?;
        let servers = address.servers();
        // Each host gets its turn before the caller gives up.
        let deadline = Instant::now() + PATIENCE - DOUBT_AFTER;
        let time_limit = |turns_left: usize| {
            let share = deadline.saturating_duration_since(Instant::now()) / turns_left as u32;
            share.min(address.connect_timeout())
        };
        let mut failures: Vec<(Server, String)> = Vec::new();
        for (place, named) in servers.iter().enumerate() {
            let later_hosts = servers.len() - place - 1;
            let resolved = match within(time_limit(later_hosts + 1), named.resolve()).await {
                Ok(resolved) => resolved,
                Err(reason) => {
                    failures.push((named.clone(), reason));
                    continue;
                }
            };
            for (place, server) in resolved.iter().enumerate() {
                let config = address.without_password(server);
                let peer = Peer { config, tls: tls.clone(), connect_timeout: address.connect_timeout() };
                match within(time_limit(later_hosts + resolved.len() - place), peer.log_in(address)).await {
                    Ok((client, driver)) => return Ok((peer, client, driver)),
                    Err(reason) => failures.push((server.clone(), reason)),
                }
            }
        }
        let failures: Vec<_> = failures.iter().map(|(server, reason)| format!("{server}: {reason}")).collect();
        Err(failures.join("; ").into())
    }

    async fn log_in(&self, address: &Address) -> Result<(Client, Driver), tokio_postgres::Error> {
        let mut config = self.config.clone();
        if let Some(password) = address.password() {
            config.password(password);
        }
        // A standby would take the connection and then refuse every commit.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite).connect(self.tls.clone()).await
    }

    /// Ends once the server is silent, and not merely slow. As with `pg_isready`, a refusal too shows that it is there.
    pub async fn falls_silent(&self) -> Failure {
        loop {
            sleep(DOUBT_AFTER).await;
            if timeout(self.connect_timeout, self.config.connect(self.tls.clone())).await.is_err() {
                return "it has fallen silent".into();
            }
        }
    }
}

/// Gives a failure as one sentence.
async fn within<T, E: std::error::Error + 'static>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, String> {
    let result = timeout(limit, work).await.map_err(|_| format!("no answer within {limit:.1?}"))?;
    result.map_err(|error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        natron_tls::explain(&error).unwrap_or_else(|| causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    })
}
