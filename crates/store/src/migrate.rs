//! Moving a SQLite store's data into PostgreSQL.

use crate::cluster::{broadcast, wake_up};
use crate::postgres::Transaction;
use crate::sql::{Statement, data_size, sql};
use crate::sqlite::Sqlite;
use crate::write::PUT_KEY;
use crate::{Database, Failure, Notice, Store, StoreError};

/// How many rows of each kind there were.
pub type Moved = Vec<(&'static str, usize)>;

/// Each table with what users call its rows, and how to read and write them. Where a master has already written to
/// the database, its row is the newer one. Keys and approvals are the exception: the operator's decisions must survive.
const TABLES: &[(&str, &str, &str)] = &[
    ("keys", "SELECT * FROM keys", PUT_KEY),
    ("grains", "SELECT * FROM minions", "INSERT INTO minions VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING"),
    ("approvals", "SELECT * FROM approved_grains", PUT_APPROVAL),
    (
        "ordered grains",
        "SELECT * FROM ordered_grains",
        "INSERT INTO ordered_grains VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
    ),
    ("answers", "SELECT minion, call, answer FROM answers ORDER BY serial", crate::answers::ADD),
    ("mine", "SELECT * FROM mine", "INSERT INTO mine VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING"),
    ("receipts", "SELECT * FROM receipts", "INSERT INTO receipts VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"),
    ("tokens", "SELECT * FROM tokens", "INSERT INTO tokens VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"),
    ("jobs", "SELECT * FROM jobs", "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING"),
    ("results", "SELECT * FROM targets", PUT_TARGET),
    (
        "changes",
        "SELECT * FROM changes",
        "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING",
    ),
    (
        "jobs with changes",
        "SELECT * FROM changing_jobs",
        "INSERT INTO changing_jobs VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
    ),
    ("last runs", "SELECT * FROM last_runs", "INSERT INTO last_runs VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"),
    ("holds", "SELECT * FROM holds", "INSERT INTO holds VALUES (?1, ?2) ON CONFLICT DO NOTHING"),
    ("drift", "SELECT * FROM drift", "INSERT INTO drift VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING"),
    (
        "samples of status",
        "SELECT * FROM status_samples",
        "INSERT INTO status_samples VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
    ),
    ("revisions", "SELECT * FROM revisions", "INSERT INTO revisions VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"),
    ("trees", "SELECT * FROM job_trees", "INSERT INTO job_trees VALUES (?1, ?2) ON CONFLICT DO NOTHING"),
    (
        "cancellations",
        "SELECT * FROM cancellations",
        "INSERT INTO cancellations VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
    ),
    ("records for returners", "SELECT receiver, created, size, record FROM outbox ORDER BY id", crate::outbox::ADD.0),
    ("duties", "SELECT * FROM duties", "INSERT INTO duties VALUES (?1, ?2) ON CONFLICT DO NOTHING"),
];

const PUT_APPROVAL: &str = "INSERT INTO approved_grains VALUES (?1, ?2, ?3, ?4)
                            ON CONFLICT (minion) DO UPDATE SET public_key = ?2, grains = ?3, refused = ?4";

/// An earlier move may have been committed without the SQLite store hearing of it. What has run since must not run again.
const PUT_TARGET: &str = "INSERT INTO targets VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (jid, minion)
                          DO UPDATE SET standing = ?3, outcome = ?4, gist = ?5
                          WHERE targets.outcome IS NULL AND ?3 <> 'waiting'";

const ROWS_AT_ONCE: usize = 2000;
const BYTES_AT_ONCE: usize = 16 << 20;

impl Store {
    /// Copies everything in one transaction, with the master's private key. This store then takes no more commits.
    pub fn move_to(&self, target: &Store, identity: &[u8]) -> Result<Moved, StoreError> {
        let (Database::Own(source), Database::Shared(cluster)) = (&self.0, &target.0) else {
            return Err(self.error("data can only move from SQLite to PostgreSQL".into()));
        };
        if cluster.identity(identity)? != identity {
            let reason = "its masters have another key than this one, so this master's minions would refuse them. \
                          Migrate into a new database, before any other master uses it";
            return Err(target.error(reason.into()));
        }
        source.hand_over(&cluster.database.place(), || {
            let copy = |transaction: &mut Transaction<'_>| {
                let copy = |&(name, read, write)| Ok((name, copy_table(source, read, transaction, write)?));
                let moved = TABLES.iter().map(copy).collect::<Result<_, Failure>>()?;
                let tell = [broadcast(&[Notice::Everything], None)?, wake_up(None)];
                // As for any commit, a master that is just joining either sees the data or gets the notice.
                transaction.run(&[sql!("LOCK TABLE masters IN ROW EXCLUSIVE MODE")])?;
                transaction.run(&tell).map(|_| moved)
            };
            cluster.database.transact(copy).map_err(|failure| target.error(failure))
        })
    }
}

fn copy_table(
    source: &Sqlite,
    read: &'static str,
    target: &mut Transaction<'_>,
    write: &'static str,
) -> Result<usize, Failure> {
    let mut send = |rows| target.run(&[Statement { text: write, for_all: None, rows }]).map(drop);
    let mut rows = Vec::new();
    let mut bytes = 0;
    let mut count = 0;
    source.query(&sql!(read), &mut |row| {
        bytes += data_size(&row.0);
        count += 1;
        rows.push(row.0);
        if rows.len() < ROWS_AT_ONCE && bytes < BYTES_AT_ONCE {
            return Ok(());
        }
        bytes = 0;
        send(std::mem::take(&mut rows))
    })?;
    send(rows).map(|()| count)
}
