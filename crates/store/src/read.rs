//! The questions that can be asked of the store.

use std::collections::HashMap;

use jiff::Timestamp;
use natron_model::{Jid, MinionId, Outcome};

use crate::records::{KEY_STATES, key_state_name};
use crate::sql::{Row, Statement, cells, sql};
use crate::{
    Cancellation, Database, Failure, JobRecord, KeyRecord, MineRecord, MinionRecord, Revision, Standing, Store,
    StoreError, TokenRecord,
};

macro_rules! jobs {
    ($rest:literal $(, $value:expr)*) => {
        sql!(concat!("SELECT jid, created, job_order, is_redacted FROM jobs ", $rest) $(, $value)*)
    };
}

impl Store {
    pub fn keys(&self) -> Result<Vec<KeyRecord>, StoreError> {
        self.rows(sql!("SELECT minion, state, public_key FROM keys"), key)
    }

    pub fn keys_of(&self, minions: &[MinionId]) -> Result<Vec<KeyRecord>, StoreError> {
        self.rows(for_each("SELECT minion, state, public_key FROM keys WHERE minion = ?1", minions), key)
    }

    /// Gives `take` one record at a time, since a fleet's are large. `None` is every minion's.
    pub fn minions(&self, ids: Option<&[MinionId]>, mut take: impl FnMut(MinionRecord)) -> Result<(), StoreError> {
        let query = match ids {
            Some(ids) => for_each("SELECT minion, last_seen, grains, opts FROM minions WHERE minion = ?1", ids),
            None => sql!("SELECT minion, last_seen, grains, opts FROM minions"),
        };
        self.scan(query, &mut |row| {
            let (minion, last_seen) = (row.text(0)?.parse()?, row.time(1)?);
            take(MinionRecord { minion, last_seen, grains: row.data(2)?, opts: row.data(3)? });
            Ok(())
        })
    }

    /// When a master last recorded that any minion was connected, which it does every minute.
    pub fn last_seen(&self) -> Result<Option<Timestamp>, StoreError> {
        Ok(self.rows(sql!("SELECT last_seen FROM minions ORDER BY last_seen DESC LIMIT 1"), |row| row.time(0))?.pop())
    }

    /// What the minion last answered to each host-bound call.
    pub fn answers(&self, minion: &MinionId) -> Result<Vec<natron_model::Answer>, StoreError> {
        self.rows(sql!("SELECT answer FROM answers WHERE minion = ?1", minion), |row| row.data(0))
    }

    /// The wanted minions' entries of one name, by id.
    pub fn mine(&self, name: &str, is_wanted: impl Fn(&MinionId) -> bool) -> Result<Vec<MineRecord>, StoreError> {
        let query = sql!("SELECT minion, readers, value FROM mine WHERE name = ?1 ORDER BY minion", name.as_bytes());
        let found = self.rows(query, |row| {
            let Some(minion) = Some(row.text(0)?.parse()?).filter(&is_wanted) else { return Ok(None) };
            Ok(Some(MineRecord { minion, name: name.to_owned(), readers: row.data(1)?, value: row.data(2)? }))
        });
        Ok(found?.into_iter().flatten().collect())
    }

    /// The bytes that each of a minion's entries takes, by name.
    pub fn mine_sizes(&self, minion: &MinionId) -> Result<HashMap<String, usize>, StoreError> {
        let query = "SELECT name, length(name) + length(readers) + length(value) FROM mine WHERE minion = ?1";
        let size = |row: &Row| Ok((str::from_utf8(row.blob(0)?)?.to_owned(), row.int(1)?.try_into()?));
        Ok(self.rows(sql!(query, minion), size)?.into_iter().collect())
    }

    pub fn has_receipt(&self, minion: &MinionId, token: &str) -> Result<bool, StoreError> {
        let query = sql!("SELECT 1 FROM receipts WHERE minion = ?1 AND token = ?2", minion, token);
        Ok(!self.rows(query, |_| Ok(()))?.is_empty())
    }

    /// It may have expired.
    pub fn token(&self, hash: &[u8; 32]) -> Result<Option<TokenRecord>, StoreError> {
        let found = self.rows(sql!("SELECT expires, token FROM tokens WHERE hash = ?1", &hash[..]), |row| {
            let (eauth, user, start) = row.data(1)?;
            Ok(TokenRecord {
                hash: *hash,
                eauth,
                user,
                start: Timestamp::from_microsecond(start)?,
                expires: row.time(0)?,
            })
        });
        Ok(found?.pop())
    }

    /// Oldest first.
    pub fn jobs(&self) -> Result<Vec<JobRecord>, StoreError> {
        self.rows(jobs!("ORDER BY jid"), job)
    }

    /// Oldest first.
    pub fn unfinished_jobs(&self) -> Result<Vec<JobRecord>, StoreError> {
        self.rows(jobs!("WHERE finished IS NULL ORDER BY jid"), job)
    }

    /// Those of the unfinished jobs that are this master's.
    pub fn jobs_to_deliver(&self) -> Result<Vec<JobRecord>, StoreError> {
        self.rows(jobs!("WHERE finished IS NULL AND master IS NOT DISTINCT FROM ?1 ORDER BY jid", self.master()), job)
    }

    pub fn latest_job(&self) -> Result<Option<JobRecord>, StoreError> {
        Ok(self.rows(jobs!("ORDER BY jid DESC LIMIT 1"), job)?.pop())
    }

    pub fn job(&self, jid: &Jid) -> Result<Option<JobRecord>, StoreError> {
        Ok(self.rows(jobs!("WHERE jid = ?1", jid), job)?.pop())
    }

    /// The commits of git trees that a job has used, in order.
    pub fn revisions(&self, jid: &Jid) -> Result<Vec<Revision>, StoreError> {
        let mut revisions = self.rows(sql!("SELECT revision FROM revisions WHERE jid = ?1", jid), |row| row.data(0))?;
        revisions.sort();
        Ok(revisions)
    }

    /// Every minion of a job, by id.
    pub fn standings(&self, jid: &Jid) -> Result<Vec<(MinionId, Standing)>, StoreError> {
        self.rows(sql!("SELECT minion, standing FROM targets WHERE jid = ?1 ORDER BY minion", jid), |row| {
            Ok((row.text(0)?.parse()?, Standing::from_name(row.text(1)?).ok_or("bad standing")?))
        })
    }

    /// `None` if the job is not for that minion.
    pub fn standing(&self, jid: &Jid, minion: &MinionId) -> Result<Option<Standing>, StoreError> {
        let query = sql!("SELECT standing FROM targets WHERE jid = ?1 AND minion = ?2", jid, minion);
        Ok(self.rows(query, |row| Ok(Standing::from_name(row.text(0)?).ok_or("bad standing")?))?.pop())
    }

    /// The first [`Write::JobTrees`](crate::Write::JobTrees) of the job.
    pub fn job_trees(&self, jid: &Jid) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.rows(sql!("SELECT digests FROM job_trees WHERE jid = ?1", jid), |row| Ok(row.blob(0)?.to_vec()))?.pop())
    }

    pub fn cancellation(&self, jid: &Jid) -> Result<Option<Cancellation>, StoreError> {
        let query = sql!("SELECT by_user, is_heeded FROM cancellations WHERE jid = ?1", jid);
        let read = |row: &Row| Ok(Cancellation { user: row.data(0)?, is_heeded: row.int(1)? != 0 });
        Ok(self.rows(query, read)?.pop())
    }

    /// `None` until the job has ended on that minion.
    pub fn outcome(&self, jid: &Jid, minion: &MinionId) -> Result<Option<Outcome>, StoreError> {
        let query = "SELECT outcome FROM targets WHERE jid = ?1 AND minion = ?2 AND outcome IS NOT NULL";
        Ok(self.rows(sql!(query, jid, minion), |row| row.data(0))?.pop())
    }

    fn rows<T>(&self, query: Statement, read: impl Fn(&Row) -> Result<T, Failure>) -> Result<Vec<T>, StoreError> {
        let mut found = Vec::new();
        self.scan(query, &mut |row| read(&row).map(|item| found.push(item)))?;
        Ok(found)
    }

    pub(crate) fn scan(
        &self,
        query: Statement,
        take: &mut dyn FnMut(Row) -> Result<(), Failure>,
    ) -> Result<(), StoreError> {
        match &self.0 {
            Database::Own(sqlite) => sqlite.query(&query, take),
            Database::Shared(cluster) => {
                cluster.database.query(&[query]).and_then(|rows| rows.into_iter().try_for_each(take))
            }
        }
        .map_err(|failure| self.error(failure))
    }
}

fn for_each(text: &'static str, minions: &[MinionId]) -> Statement {
    Statement { text, for_all: None, rows: minions.iter().map(|minion| cells![minion]).collect() }
}

fn key(row: &Row) -> Result<KeyRecord, Failure> {
    let name = row.text(1)?;
    let state = KEY_STATES.into_iter().find(|state| key_state_name(*state) == name).ok_or("bad key state")?;
    Ok(KeyRecord { minion: row.text(0)?.parse()?, state, public_key: row.blob(2)?.try_into()? })
}

fn job(row: &Row) -> Result<JobRecord, Failure> {
    let (jid, created) = (row.text(0)?.parse()?, row.time(1)?);
    Ok(JobRecord { jid, created, order: row.data(2)?, is_redacted: row.int(3)? != 0 })
}
