//! What waits for the master's returners, and how far the duties of the leading master have come.
//!
//! A receiver's place is its oldest row, and a row goes once it has been delivered. A stored number would not do:
//! with several masters, a row can be committed after one with a higher id has been read.

use jiff::Timestamp;
use natron_secrets::Redacted;
use natron_value::Map;

use crate::sql::{Cell, Statement, cells, sql};
use crate::{Failure, Store, StoreError};

/// What a record counts as at the least, so that a limit on a backlog's size also limits its rows.
const SMALLEST_RECORD: usize = 1 << 10;

/// For one row, and for all at once.
pub(crate) const ADD: (&str, &str) = (
    "INSERT INTO outbox (receiver, created, size, record) VALUES (?1, ?2, ?3, ?4)",
    "INSERT INTO outbox (receiver, created, size, record)
     SELECT * FROM unnest(?1::text[], ?2::bigint[], ?3::bigint[], ?4::bytea[])",
);

/// An event or a result, for some receivers.
#[derive(Clone, Debug)]
pub struct Outgoing {
    pub receivers: Vec<String>,
    pub created: Timestamp,
    pub tag: String,
    pub data: Redacted<Map>,
}

/// A record that waits, without its data.
#[derive(Clone, Copy, Debug)]
pub struct Waiting {
    pub id: i64,
    pub created: Timestamp,
    pub size: u64,
}

/// All that waits for one receiver.
#[derive(Clone, Debug)]
pub struct Backlog {
    pub receiver: String,
    pub records: u64,
    pub size: u64,
    pub oldest: Timestamp,
}

impl Outgoing {
    pub(crate) fn rows(&self) -> Result<Vec<Vec<Cell>>, Failure> {
        let record = rmp_serde::to_vec_named(&(&self.tag, &self.data))?;
        let size = i64::try_from(record.len().max(SMALLEST_RECORD))?;
        Ok(self.receivers.iter().map(|receiver| cells![receiver.as_str(), self.created, size, &record[..]]).collect())
    }
}

pub(crate) fn for_ids(text: &'static str, ids: &[i64]) -> Statement {
    Statement { text, for_all: None, rows: ids.iter().map(|id| cells![*id]).collect() }
}

impl Store {
    /// The oldest first.
    pub fn waiting_for(&self, receiver: &str, most: usize) -> Result<Vec<Waiting>, StoreError> {
        let query = "SELECT id, created, size FROM outbox WHERE receiver = ?1 ORDER BY id LIMIT ?2";
        self.rows(sql!(query, receiver, i64::try_from(most).unwrap_or(i64::MAX)), |row| {
            Ok(Waiting { id: row.int(0)?, created: row.time(1)?, size: row.int(2)?.try_into()? })
        })
    }

    /// The tag and the data of those that still wait, in the order of `ids`.
    pub fn outgoing(&self, ids: &[i64]) -> Result<Vec<(String, Redacted<Map>)>, StoreError> {
        self.rows(for_ids("SELECT record FROM outbox WHERE id = ?1", ids), |row| row.data(0))
    }

    /// Of each receiver that has one.
    pub fn backlogs(&self) -> Result<Vec<Backlog>, StoreError> {
        let query = "SELECT receiver, count(*), CAST(sum(size) AS bigint), min(created) FROM outbox
                     GROUP BY receiver ORDER BY receiver";
        self.rows(sql!(query), |row| {
            Ok(Backlog {
                receiver: row.text(0)?.to_owned(),
                records: row.int(1)?.try_into()?,
                size: row.int(2)?.try_into()?,
                oldest: row.time(3)?,
            })
        })
    }

    /// What the last [`crate::Write::Progress`] of this duty held.
    pub fn progress(&self, duty: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.rows(sql!("SELECT progress FROM duties WHERE name = ?1", duty), |row| Ok(row.blob(0)?.to_vec()))?.pop())
    }
}
