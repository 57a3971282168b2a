//! What the master keeps on disk: keys, cached grains and jobs, in SQLite.
//!
//! All changes are [`Write`]s, and [`Store::commit`] makes any number of them durable at once.

mod answers;
mod read;
mod records;
mod schema;
mod write;

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::Connection;

pub use answers::Answered;
pub use records::{JobRecord, KeyRecord, MineRecord, MinionRecord, Standing};
pub use write::Write;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the store {}: {reason}", path.display())]
pub struct StoreError {
    path: PathBuf,
    reason: String,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct Store {
    path: PathBuf,
    writer: Mutex<Connection>,
    /// Its own connection, so that reading history never holds up a commit.
    reader: Mutex<Connection>,
}

impl Store {
    /// Opens or creates the store, and brings an older one up to date.
    pub fn open(path: &Path) -> Result<Store, StoreError> {
        let open = || -> Result<Store, Failure> {
            let writer = Mutex::new(schema::open(path)?);
            Ok(Store { path: path.to_owned(), writer, reader: Mutex::new(Connection::open(path)?) })
        };
        open().map_err(|reason| StoreError { path: path.to_owned(), reason: reason.to_string() })
    }

    /// Makes all of `writes` durable, or none of them.
    pub fn commit(&self, writes: &[Write]) -> Result<(), StoreError> {
        let commit = || -> Result<(), Failure> {
            let mut connection = self.writer.lock();
            let transaction = connection.transaction()?;
            writes.iter().try_for_each(|write| write.apply(&transaction))?;
            Ok(transaction.commit()?)
        };
        commit().map_err(|reason| self.error(&reason))
    }

    fn error(&self, reason: &Failure) -> StoreError {
        StoreError { path: self.path.clone(), reason: reason.to_string() }
    }
}

#[cfg(test)]
mod tests;
