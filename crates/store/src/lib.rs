//! What masters keep: keys, cached grains, jobs and what they changed, in one master's SQLite file or in a PostgreSQL database that
//! several share.
//!
//! All changes are [`Write`]s, and [`Store::commit`] makes any number of them durable at once. `read` and `write`
//! hold the SQL, which is the same for both databases. `cluster` is what only a shared store has. A query whose
//! rows have no bound is read in `pages`. What can hold secrets is taken only as `Redacted`. The tests
//! are in `tests/fleet/store.rs`, which can start a PostgreSQL server.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod answers;
mod approvals;
mod changes;
mod cluster;
mod gists;
mod migrate;
mod outbox;
mod pages;
mod postgres;
mod read;
mod records;
mod samples;
mod sql;
mod sqlite;
mod status;
mod write;

use std::path::Path;

pub use answers::Answered;
pub use approvals::{Approval, ApprovalWrite, GrainChange, GrainOrder};
pub use changes::{ChangeDetails, ChangeHints, ChangeRecord, HistoryFilter};
pub use cluster::{Cluster, Deliverer, Inheritance, Mail, MasterId, Member, MinionSession, News, Notice};
pub use gists::Gist;
pub use migrate::Moved;
pub use outbox::{Backlog, Outgoing, Waiting};
pub use postgres::Address;
pub use records::{Cancellation, JobRecord, KeyRecord, MineRecord, MinionRecord, Receipt, Standing, TokenRecord};
pub use samples::StatusSample;
pub use status::{ConditionChange, LastRun, RunOutcome};
pub use write::Write;

use self::sqlite::Sqlite;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {reason}")]
pub struct StoreError {
    place: String,
    reason: String,
    /// Whether a commit may have gone through all the same, since the database was lost before it had answered.
    pub is_uncertain: bool,
}

impl StoreError {
    fn new(place: &str, failure: Failure) -> StoreError {
        let causes = std::iter::successors(Some(&*failure as &dyn std::error::Error), |error| error.source());
        let mut reasons: Vec<_> = causes.map(ToString::to_string).collect();
        // SQLite's cause only repeats the message with a number.
        reasons.truncate(if failure.is::<rusqlite::Error>() { 1 } else { usize::MAX });
        let is_uncertain = failure.is::<postgres::Uncertain>();
        StoreError { place: place.to_owned(), reason: reasons.join(": "), is_uncertain }
    }
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct Store(Database);

enum Database {
    Own(Box<Sqlite>),
    Shared(Box<Cluster>),
}

impl Store {
    /// Opens or creates a SQLite store, and brings an older one up to date.
    pub fn open(path: &Path) -> Result<Store, StoreError> {
        Sqlite::open(path).map(|sqlite| Store(Database::Own(sqlite.into())))
    }

    /// Connects to PostgreSQL, and creates the tables or brings them up to date.
    pub fn connect(address: &Address) -> Result<Store, StoreError> {
        Cluster::connect(address).map(|cluster| Store(Database::Shared(cluster.into())))
    }

    /// `None` if no other master can use this store.
    pub fn cluster(&self) -> Option<&Cluster> {
        match &self.0 {
            Database::Own(_) => None,
            Database::Shared(cluster) => Some(cluster),
        }
    }

    /// Makes all of `writes` durable, or none of them. In a cluster the other masters are told what concerns them.
    pub fn commit(&self, writes: &[Write]) -> Result<(), StoreError> {
        let statements = write::statements(writes, self.master()).map_err(|failure| self.error(failure))?;
        match &self.0 {
            Database::Own(sqlite) => sqlite.commit(&statements),
            Database::Shared(cluster) => cluster.commit(statements, writes),
        }
        .map_err(|failure| self.error(failure))
    }

    /// This master, once it has joined a cluster.
    fn master(&self) -> Option<MasterId> {
        self.cluster()?.id()
    }

    fn error(&self, failure: Failure) -> StoreError {
        match &self.0 {
            Database::Own(sqlite) => sqlite.error(failure),
            Database::Shared(cluster) => cluster.database.error(failure),
        }
    }
}
