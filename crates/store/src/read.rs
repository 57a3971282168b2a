//! The questions that can be asked of the store.

use std::collections::HashMap;

use jiff::Timestamp;
use natron_jobs::JobResult;
use natron_model::{Jid, JobStatus, MinionId, Revision};

use crate::pages::Pages;
use crate::records::{KEY_STATES, key_state_name};
use crate::sql::{Row, Statement, cells, sql};
use crate::{
    Cancellation, Database, Failure, JobRecord, KeyRecord, MineRecord, MinionRecord, Standing, Store, StoreError,
    TokenRecord,
};

macro_rules! jobs {
    ($rest:literal) => {
        concat!("SELECT jid, created, job_order, is_redacted FROM jobs ", $rest)
    };
}

impl Store {
    pub fn keys(&self) -> Result<Vec<KeyRecord>, StoreError> {
        let query = "SELECT minion, is_denied, state, public_key FROM keys WHERE (minion, is_denied) > (?1, ?2)
                     ORDER BY minion, is_denied LIMIT ?3";
        self.paged(Pages::of_small_rows(query, cells![]).by_text_and_number(), key).collect()
    }

    pub fn keys_of(&self, minions: &[MinionId]) -> Result<Vec<KeyRecord>, StoreError> {
        self.rows(for_each("SELECT minion, is_denied, state, public_key FROM keys WHERE minion = ?1", minions), key)
    }

    /// Gives `take` one record at a time, since a fleet's are large. `None` is every minion's.
    pub fn minions(&self, ids: Option<&[MinionId]>, mut take: impl FnMut(MinionRecord)) -> Result<(), StoreError> {
        const AT_ONCE: usize = 200;
        let Some(ids) = ids else {
            let query =
                "SELECT minion, last_seen, grains, opts FROM minions WHERE minion > ?1 ORDER BY minion LIMIT ?2";
            let mut all = self.paged(Pages::of_large_rows(query, cells![]), minion);
            return all.try_for_each(|record| record.map(&mut take));
        };
        for some in ids.chunks(AT_ONCE) {
            let query = for_each("SELECT minion, last_seen, grains, opts FROM minions WHERE minion = ?1", some);
            self.rows(query, minion)?.into_iter().for_each(&mut take);
        }
        Ok(())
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
        let query = "SELECT minion, readers, value FROM mine WHERE name = ?1 AND minion > ?2 ORDER BY minion LIMIT ?3";
        let found = self.paged(Pages::of_large_rows(query, cells![name.as_bytes()]), |row| {
            let Some(minion) = Some(row.text(0)?.parse()?).filter(&is_wanted) else { return Ok(None) };
            Ok(Some(MineRecord { minion, name: name.to_owned(), readers: row.data(1)?, value: row.data(2)? }))
        });
        found.filter_map(Result::transpose).collect()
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

    /// Also finds a token that has expired and has not been pruned yet.
    pub fn token(&self, hash: &[u8; 32]) -> Result<Option<TokenRecord>, StoreError> {
        let found = self.rows(sql!("SELECT expires, token FROM tokens WHERE hash = ?1", &hash[..]), |row| {
            let crate::records::StoredLogin(eauth, user, start, groups) = row.data(1)?;
            Ok(TokenRecord {
                hash: *hash,
                eauth,
                user,
                groups,
                start: Timestamp::from_microsecond(start)?,
                expires: row.time(0)?,
            })
        });
        Ok(found?.pop())
    }

    /// Oldest first.
    pub fn jobs(&self) -> impl Iterator<Item = Result<JobRecord, StoreError>> {
        self.paged(Pages::of_large_rows(jobs!("WHERE jid > ?1 ORDER BY jid LIMIT ?2"), cells![]), job)
    }

    /// Oldest first.
    pub fn unfinished_jobs(&self) -> impl Iterator<Item = Result<JobRecord, StoreError>> {
        let query = jobs!("WHERE finished IS NULL AND jid > ?1 ORDER BY jid LIMIT ?2");
        self.paged(Pages::of_large_rows(query, cells![]), job)
    }

    /// Those of the unfinished jobs that are this master's.
    pub fn jobs_to_deliver(&self) -> Result<Vec<JobRecord>, StoreError> {
        let query =
            jobs!("WHERE finished IS NULL AND master IS NOT DISTINCT FROM ?1 AND jid > ?2 ORDER BY jid LIMIT ?3");
        self.paged(Pages::of_large_rows(query, cells![self.master()]), job).collect()
    }

    /// Up to `count` jobs from before `before`, newest first. With `minion`, only those that were for it.
    pub fn jobs_before(
        &self,
        before: Option<&Jid>,
        minion: Option<&MinionId>,
        count: u16,
    ) -> Result<Vec<JobRecord>, StoreError> {
        // Any letter comes after all digits.
        let before = before.map_or("z", Jid::as_str);
        let of_minion = jobs!(
            "WHERE jid < ?1 AND EXISTS (SELECT 1 FROM targets WHERE targets.jid = jobs.jid AND minion = ?3)
             ORDER BY jid DESC LIMIT ?2"
        );
        let query = match minion {
            Some(minion) => sql!(of_minion, before, i64::from(count), minion),
            None => sql!(jobs!("WHERE jid < ?1 ORDER BY jid DESC LIMIT ?2"), before, i64::from(count)),
        };
        self.rows(query, job)
    }

    pub fn latest_job(&self) -> Result<Option<JobRecord>, StoreError> {
        Ok(self.rows(sql!(jobs!("ORDER BY jid DESC LIMIT 1")), job)?.pop())
    }

    pub fn job(&self, jid: &Jid) -> Result<Option<JobRecord>, StoreError> {
        Ok(self.rows(sql!(jobs!("WHERE jid = ?1"), jid), job)?.pop())
    }

    /// The commits of git trees that a job has used, in order.
    pub fn revisions(&self, jid: &Jid) -> Result<Vec<Revision>, StoreError> {
        let mut revisions = self.rows(sql!("SELECT revision FROM revisions WHERE jid = ?1", jid), |row| row.data(0))?;
        revisions.sort();
        Ok(revisions)
    }

    /// Every minion of a job, by id.
    pub fn standings(&self, jid: &Jid) -> Result<Vec<(MinionId, Standing)>, StoreError> {
        let query = "SELECT minion, standing FROM targets WHERE jid = ?1 AND minion > ?2 ORDER BY minion LIMIT ?3";
        let read = |row: &Row| Ok((row.text(0)?.parse()?, Standing::from_name(row.text(1)?).ok_or("bad standing")?));
        self.paged(Pages::of_small_rows(query, cells![jid]), read).collect()
    }

    /// How many of a job's minions have each standing. It reads no result.
    pub fn standing_counts(&self, jid: &Jid) -> Result<Vec<(Standing, i64)>, StoreError> {
        let count = |query| {
            self.rows(sql!(query, jid), |row| {
                Ok((Standing::from_name(row.text(0)?).ok_or("bad standing")?, row.int(1)?))
            })
        };
        // SQLite keeps each result in its row, and its indexes alone have the answer for a job that has ended.
        if let Database::Own(_) = self.0 {
            let ended = count(
                "SELECT standing, count(*) FROM targets WHERE jid = ?1 AND gist IS NOT NULL
                 GROUP BY standing ORDER BY standing",
            )?;
            let all = self.rows(sql!("SELECT count(*) FROM targets WHERE jid = ?1", jid), |row| row.int(0))?;
            if all == [ended.iter().map(|(_, count)| count).sum::<i64>()] {
                return Ok(ended);
            }
        }
        count("SELECT standing, count(*) FROM targets WHERE jid = ?1 GROUP BY standing ORDER BY standing")
    }

    /// Whether a job has ended on a minion, and has left commands that may still be running.
    pub fn has_commands_left(&self, jid: &Jid, minion: &MinionId, standing: Standing) -> Result<bool, StoreError> {
        let was_cut_off = matches!(standing, Standing::Ended(JobStatus::Interrupted | JobStatus::Killed));
        Ok(was_cut_off && self.result(jid, minion)?.is_some_and(|result| result.is_at_work))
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
    pub fn result(&self, jid: &Jid, minion: &MinionId) -> Result<Option<JobResult>, StoreError> {
        let query = "SELECT outcome FROM targets WHERE jid = ?1 AND minion = ?2 AND outcome IS NOT NULL";
        Ok(self.rows(sql!(query, jid, minion), |row| row.data(0))?.pop())
    }

    /// For a query whose rows have a bound.
    pub(crate) fn rows<T>(
        &self,
        query: Statement,
        read: impl Fn(&Row) -> Result<T, Failure>,
    ) -> Result<Vec<T>, StoreError> {
        let found = self.fetch(query).and_then(|rows| rows.iter().map(read).collect());
        found.map_err(|failure| self.error(failure))
    }

    pub(crate) fn paged<T>(
        &self,
        pages: Pages,
        read: impl Fn(&Row) -> Result<T, Failure>,
    ) -> impl Iterator<Item = Result<T, StoreError>> {
        let rows = pages.rows(|query| self.fetch(query));
        rows.map(move |row| row.and_then(|row| read(&row)).map_err(|failure| self.error(failure)))
    }

    pub(crate) fn scan(
        &self,
        query: Statement,
        take: &mut dyn FnMut(Row) -> Result<(), Failure>,
    ) -> Result<(), StoreError> {
        self.fetch(query).and_then(|rows| rows.into_iter().try_for_each(take)).map_err(|failure| self.error(failure))
    }

    fn fetch(&self, query: Statement) -> Result<Vec<Row>, Failure> {
        match &self.0 {
            Database::Own(sqlite) => {
                let mut rows = Vec::new();
                sqlite.query(&query, &mut |row| {
                    rows.push(row);
                    Ok(())
                })?;
                Ok(rows)
            }
            Database::Shared(cluster) => cluster.database.query(&[query]),
        }
    }
}

fn minion(row: &Row) -> Result<MinionRecord, Failure> {
    Ok(MinionRecord {
        minion: row.text(0)?.parse()?,
        last_seen: row.time(1)?,
        grains: row.data(2)?,
        opts: row.data(3)?,
    })
}

fn for_each(text: &'static str, minions: &[MinionId]) -> Statement {
    Statement { text, for_all: None, rows: minions.iter().map(|minion| cells![minion]).collect() }
}

fn key(row: &Row) -> Result<KeyRecord, Failure> {
    let name = row.text(2)?;
    let state = KEY_STATES.into_iter().find(|state| key_state_name(*state) == name).ok_or("bad key state")?;
    Ok(KeyRecord { minion: row.text(0)?.parse()?, state, public_key: row.blob(3)?.try_into()? })
}

fn job(row: &Row) -> Result<JobRecord, Failure> {
    let jid = row.text(0)?.parse()?;
    let created = row.time(1)?;
    Ok(JobRecord { jid, created, order: row.data(2)?, is_redacted: row.int(3)? != 0 })
}
