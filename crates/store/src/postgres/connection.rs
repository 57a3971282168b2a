//! One connection to PostgreSQL, and statements sent down it without waiting for each other.

mod peer;

use std::collections::HashMap;
use std::sync::Arc;

use bytes::BytesMut;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{AsyncMessage, Client};

use self::peer::Peer;
use super::Address;
use crate::Failure;
use crate::sql::{Cell, Row, Statement};

/// - A master that freezes in a transaction must not keep its locks.
/// - Tables go from empty to large within one job, long before a kept plan would be made anew.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '8s'; SET plan_cache_mode = force_custom_plan; \
                        SET jit = off; SET default_transaction_isolation = 'read committed'";

pub struct PgConnection {
    pub client: Client,
    peer: Arc<Peer>,
    prepared: HashMap<&'static str, tokio_postgres::Statement>,
    driver: tokio::task::JoinHandle<()>,
}

impl PgConnection {
    /// `notified` gets the payload of each notification.
    pub async fn open(address: &Address, notified: impl Fn(&str) + Send + 'static) -> Result<PgConnection, Failure> {
        let (peer, client, mut socket) = Peer::find(address).await?;
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    notified(notification.payload());
                }
            }
        });
        let connection = PgConnection { client, peer: Arc::new(peer), prepared: HashMap::new(), driver };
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
impl Drop for PgConnection {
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
