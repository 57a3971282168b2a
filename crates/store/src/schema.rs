//! The tables, and the steps from each version of them to the next.

use std::path::Path;

use rusqlite::Connection;

use crate::Failure;

/// Step N takes the schema from version N to N + 1. A released step never changes.
/// Times are microseconds since 1970, and blobs of data are MessagePack with named fields.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE keys (
        minion TEXT NOT NULL,
        is_denied INTEGER NOT NULL,
        state TEXT NOT NULL,
        public_key BLOB NOT NULL,
        PRIMARY KEY (minion, is_denied)
    ) STRICT;
    CREATE TABLE minions (
        minion TEXT PRIMARY KEY,
        grains BLOB NOT NULL,
        opts BLOB NOT NULL,
        last_seen INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE answers (
        minion TEXT NOT NULL,
        call BLOB NOT NULL,
        answer BLOB NOT NULL,
        PRIMARY KEY (minion, call)
    ) STRICT;
    CREATE TABLE mine (
        minion TEXT NOT NULL,
        name TEXT NOT NULL,
        readers BLOB NOT NULL,
        value BLOB NOT NULL,
        PRIMARY KEY (minion, name)
    ) STRICT;
    CREATE INDEX mine_by_name ON mine (name, minion);
    CREATE TABLE receipts (
        minion TEXT NOT NULL,
        token TEXT NOT NULL,
        expires INTEGER NOT NULL,
        PRIMARY KEY (minion, token)
    ) STRICT;
    CREATE INDEX receipts_by_expiry ON receipts (expires);
    CREATE TABLE jobs (
        jid TEXT PRIMARY KEY,
        created INTEGER NOT NULL,
        finished INTEGER,
        job_order BLOB NOT NULL,
        is_redacted INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX jobs_by_finish ON jobs (finished);
    CREATE TABLE targets (
        jid TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
        minion TEXT NOT NULL,
        standing TEXT NOT NULL,
        outcome BLOB,
        PRIMARY KEY (jid, minion)
    ) STRICT;
"];

pub fn open(path: &Path) -> Result<Connection, Failure> {
    let mut connection = Connection::open(path)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let Some(steps) = MIGRATIONS.get(version as usize..) else {
        let known = MIGRATIONS.len();
        return Err(
            format!("it has schema version {version}, and this Natron reads up to {known}; upgrade Natron").into()
        );
    };
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")?;
    for (reached, step) in (version + 1..).zip(steps) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(step)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(connection)
}
