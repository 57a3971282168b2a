//! One connection to PostgreSQL, and statements sent down it without waiting for each other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{AsyncMessage, Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Server;
use super::{Address, PATIENCE};
use crate::Failure;
use crate::sql::{Cell, Row, Statement};

/// - A master that freezes in a transaction must not keep its locks.
/// - Tables go from empty to large within one job, long before a kept plan would be made anew.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '8s'; SET plan_cache_mode = force_custom_plan; \
                        SET jit = off; SET default_transaction_isolation = 'read committed'";

/// How long an answer may take before the server is asked whether it is still there.
const DOUBT_AFTER: Duration = Duration::from_secs(2);

/// The socket's side of a connection.
type Driver = tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// The server that a connection goes to.
struct Peer {
    /// Without the password.
    config: Config,
    tls: MakeRustlsConnect,
    connect_timeout: Duration,
}

impl Peer {
    /// Logs in to the first server that takes writes. The driver would wait for ever for one that accepts and is silent.
    async fn find(address: &Address) -> Result<(Peer, Client, Driver), Failure> {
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
    async fn falls_silent(&self) -> Failure {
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
    let outcome = timeout(limit, work).await.map_err(|_| format!("no answer within {limit:.1?}"))?;
    outcome.map_err(|error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        natron_tls::explain(&error).unwrap_or_else(|| causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    })
}

pub struct Connection {
    pub client: Client,
    peer: Arc<Peer>,
    prepared: HashMap<&'static str, tokio_postgres::Statement>,
    driver: tokio::task::JoinHandle<()>,
}

impl Connection {
    /// `notified` gets the payload of each notification.
    pub async fn open(address: &Address, notified: impl Fn(&str) + Send + 'static) -> Result<Connection, Failure> {
        let (peer, client, mut socket) = Peer::find(address).await?;
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    notified(notification.payload());
                }
            }
        });
        let connection = Connection { client, peer: Arc::new(peer), prepared: HashMap::new(), driver };
        connection.client.batch_execute(SETTINGS).await?;
        Ok(connection)
    }

    /// Runs the statements in order, and gives the rows of all.
    pub async fn run(&mut self, statements: &[Statement]) -> Result<Vec<Row>, Failure> {
        let peer = self.peer.clone();
        tokio::select! {
            biased;
            rows = self.send(statements) => rows,
            failure = peer.falls_silent() => Err(failure),
        }
    }

    async fn send(&mut self, statements: &[Statement]) -> Result<Vec<Row>, Failure> {
        let mut calls: Vec<(tokio_postgres::Statement, Vec<Parameter<'_>>)> = Vec::new();
        for Statement { text, for_all, rows } in statements {
            let prepared = self.prepare(for_all.unwrap_or(text)).await?;
            if for_all.is_some() {
                let column = |index| Parameter::Column(rows.iter().filter_map(|row| row.get(index)).collect());
                calls.push((prepared.clone(), (0..prepared.params().len()).map(column).collect()));
            } else {
                calls.extend(rows.iter().map(|row| (prepared.clone(), row.iter().map(Parameter::One).collect())));
            }
        }
        let client = &self.client;
        let call = async |(statement, parameters): (_, Vec<Parameter<'_>>)| {
            let parameters: Vec<_> = parameters.iter().map(Parameter::as_sql).collect();
            client.query(&statement, &parameters).await
        };
        // A query goes out when it is first polled, and these are first polled in order.
        let rows: Vec<_> = stream::iter(calls).map(call).buffered(256).try_concat().await?;
        let cells =
            |row: &tokio_postgres::Row| (0..row.len()).map(|column| row.try_get(column)).collect::<Result<_, _>>();
        Ok(rows.iter().map(|row| cells(row).map(Row)).collect::<Result<_, _>>()?)
    }

    async fn prepare(&mut self, text: &'static str) -> Result<tokio_postgres::Statement, Failure> {
        if let Some(prepared) = self.prepared.get(text) {
            return Ok(prepared.clone());
        }
        let prepared = self.client.prepare(&text.replace('?', "$")).await?;
        Ok(self.prepared.entry(text).or_insert(prepared).clone())
    }
}

/// Otherwise the socket would stay open, with its transaction, until a hung server had answered.
impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

enum Parameter<'a> {
    One(&'a Cell),
    Column(Vec<&'a Cell>),
}

impl Parameter<'_> {
    fn as_sql(&self) -> &(dyn ToSql + Sync) {
        match self {
            Parameter::One(cell) => cell,
            Parameter::Column(cells) => cells,
        }
    }
}

impl ToSql for Cell {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Cell::Null => Ok(IsNull::Yes),
            Cell::Int(number) => number.to_sql_checked(kind, out),
            Cell::Text(text) => text.to_sql_checked(kind, out),
            Cell::Blob(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Cell {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Cell, Failure> {
        Ok(match *kind {
            Type::INT8 => i64::from_sql(kind, raw)?.into(),
            Type::INT4 => i64::from(i32::from_sql(kind, raw)?).into(),
            Type::TEXT => <&str>::from_sql(kind, raw)?.into(),
            _ => raw.into(),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Cell, Failure> {
        Ok(Cell::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::INT4 | Type::TEXT | Type::BYTEA)
    }
}
