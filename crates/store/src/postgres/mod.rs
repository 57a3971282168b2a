//! A PostgreSQL database behind blocking calls. Each has a time limit, and connects again if it has to.

mod address;
mod connection;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;

pub use self::address::Address;
use self::connection::PgConnection;
use crate::sql::{Row, Statement, sql, steps_from};
use crate::{Failure, StoreError};

/// Step N takes the schema from version N to N + 1. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql"), include_str!("3.sql")];

const PATIENCE: Duration = Duration::from_secs(20);
/// Two masters can lock the same minions' rows in opposite order. The database then aborts one of them.
const DEADLOCK_RETRIES: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("it was lost in the middle of a commit")]
pub struct Uncertain(#[source] Failure);

pub struct Postgres {
    address: Address,
    writer: Mutex<Option<PgConnection>>,
    /// Its own connection, so that reading history never holds up a commit.
    reader: Mutex<Option<PgConnection>>,
    /// Drives the sockets. It is `None` only while it is dropped.
    runtime: Option<Runtime>,
}

/// Rolled back unless it is committed.
pub struct Transaction<'a> {
    database: &'a Postgres,
    connection: PgConnection,
}

impl Postgres {
    pub fn connect(address: &Address) -> Result<Postgres, StoreError> {
        let connect = || -> Result<Postgres, Failure> {
            let mut runtime = tokio::runtime::Builder::new_multi_thread();
            let runtime = Some(runtime.worker_threads(1).thread_name("database").enable_all().build()?);
            let database = Postgres { address: address.clone(), writer: None.into(), reader: None.into(), runtime };
            database.transact(|transaction| transaction.migrate())?;
            Ok(database)
        };
        connect().map_err(|failure| StoreError::new(&address.to_string(), failure))
    }

    pub fn query(&self, query: &[Statement]) -> Result<Vec<Row>, Failure> {
        self.query_on(&self.reader, query)
    }

    /// For the short queries that come before each commit, which must not wait behind a long one.
    pub fn query_promptly(&self, query: &[Statement]) -> Result<Vec<Row>, Failure> {
        self.query_on(&self.writer, query)
    }

    fn query_on(&self, place: &Mutex<Option<PgConnection>>, query: &[Statement]) -> Result<Vec<Row>, Failure> {
        let mut place = place.lock();
        let (connection, rows) = self.start(place.take(), query)?;
        *place = Some(connection);
        Ok(rows)
    }

    /// Commits what `work` does. It may be called more than once.
    pub fn transact<T>(&self, mut work: impl FnMut(&mut Transaction<'_>) -> Result<T, Failure>) -> Result<T, Failure> {
        let mut place = self.writer.lock();
        let mut retries = 0;
        loop {
            let connection = self.start(place.take(), &[sql!("BEGIN")])?.0;
            let mut transaction = Transaction { database: self, connection };
            match work(&mut transaction) {
                Ok(done) => {
                    transaction.run(&[sql!("COMMIT")]).map_err(Uncertain)?;
                    *place = Some(transaction.connection);
                    return Ok(done);
                }
                Err(failure) if is_deadlock(&failure) && retries < DEADLOCK_RETRIES => retries += 1,
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Runs statements that are safe to repeat, on a new connection if the kept one has been closed meanwhile.
    fn start(&self, kept: Option<PgConnection>, first: &[Statement]) -> Result<(PgConnection, Vec<Row>), Failure> {
        self.wait(async {
            if let Some(mut connection) = kept
                && let Ok(rows) = connection.run(first).await
            {
                return Ok((connection, rows));
            }
            let mut connection = PgConnection::open(&self.address, |_| ()).await?;
            connection.run(first).await.map(|rows| (connection, rows))
        })
    }

    /// Gives `notified` the payload of each `NOTIFY natron` from now on, apart from those that a lost connection misses.
    pub fn listen(&self, notified: Arc<dyn Fn(&str) + Send + Sync>) {
        let address = self.address.clone();
        self.runtime().spawn(async move {
            let mut listening: Option<PgConnection> = None;
            loop {
                let notified = notified.clone();
                // Saying it again does nothing but show whether the connection still works.
                let listen = async {
                    let connection = match listening.take() {
                        Some(connection) => connection,
                        None => PgConnection::open(&address, move |payload| notified(payload)).await.ok()?,
                    };
                    connection.client.batch_execute("LISTEN natron").await.ok().map(|()| connection)
                };
                listening = tokio::time::timeout(PATIENCE, listen).await.ok().flatten();
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let limited = async { tokio::time::timeout(PATIENCE, work).await };
        let done = tokio::task::block_in_place(|| self.runtime().block_on(limited));
        done.map_err(|_| format!("no answer within {PATIENCE:?}"))?
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("only dropping takes the runtime")
    }

    pub fn place(&self) -> String {
        self.address.to_string()
    }

    pub fn error(&self, failure: Failure) -> StoreError {
        StoreError::new(&self.place(), failure)
    }
}

/// A runtime that is simply dropped panics inside another.
impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Transaction<'_> {
    pub fn run(&mut self, statements: &[Statement]) -> Result<Vec<Row>, Failure> {
        self.database.wait(self.connection.run(statements))
    }

    fn migrate(&mut self) -> Result<(), Failure> {
        // In any other, one minion's id could fail every commit that it is part of.
        let encoding = self.run(&[sql!("SHOW server_encoding")])?;
        if !encoding.iter().all(|row| matches!(row.text(0), Ok("UTF8" | "SQL_ASCII"))) {
            return Err("its encoding must be UTF8".into());
        }
        // Masters that start together take turns.
        self.script("SELECT pg_advisory_xact_lock(4506)")?;
        self.script("CREATE TABLE IF NOT EXISTS schema_versions (version bigint PRIMARY KEY)")?;
        let version = self.run(&[sql!("SELECT max(version) FROM schema_versions")])?;
        let version = version.first().map(|row| row.optional_int(0)).transpose()?.flatten();
        for (reached, step) in steps_from(MIGRATIONS, version.unwrap_or(0))? {
            self.script(step)?;
            self.run(&[sql!("INSERT INTO schema_versions VALUES (?1)", reached)])?;
        }
        Ok(())
    }

    fn script(&self, script: &str) -> Result<(), Failure> {
        self.database.wait(async { Ok(self.connection.client.batch_execute(script).await?) })
    }
}

fn is_deadlock(failure: &Failure) -> bool {
    failure.downcast_ref().and_then(tokio_postgres::Error::code) == Some(&SqlState::T_R_DEADLOCK_DETECTED)
}
