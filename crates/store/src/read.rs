//! The questions that can be asked of the store.

use std::collections::HashMap;

use jiff::Timestamp;
use natron_model::{Jid, MinionId, Outcome};
use rusqlite::{Params, Row};
use serde::de::DeserializeOwned;

use crate::records::{KEY_STATES, key_state_name};
use crate::{Failure, JobRecord, KeyRecord, MineRecord, MinionRecord, Standing, Store, StoreError};

const JOBS: &str = "SELECT jid, created, job_order, is_redacted FROM jobs";

impl Store {
    pub fn keys(&self) -> Result<Vec<KeyRecord>, StoreError> {
        self.rows("SELECT minion, state, public_key FROM keys", [], |row| {
            let name = text(row, 1)?;
            let state = KEY_STATES.into_iter().find(|state| key_state_name(*state) == name);
            Ok(KeyRecord {
                minion: text(row, 0)?.parse()?,
                state: state.ok_or("bad key state")?,
                public_key: row.get(2)?,
            })
        })
    }

    pub fn minions(&self) -> Result<Vec<MinionRecord>, StoreError> {
        self.rows("SELECT minion, grains, opts, last_seen FROM minions", [], |row| {
            let (minion, last_seen) = (text(row, 0)?.parse()?, Timestamp::from_microsecond(row.get(3)?)?);
            Ok(MinionRecord { minion, grains: data(row, 1)?, opts: data(row, 2)?, last_seen })
        })
    }

    /// When a master last recorded that any minion was connected, which it does every minute.
    pub fn last_seen(&self) -> Result<Option<Timestamp>, StoreError> {
        let query = "SELECT last_seen FROM minions ORDER BY last_seen DESC LIMIT 1";
        Ok(self.rows(query, [], |row| Ok(Timestamp::from_microsecond(row.get(0)?)?))?.pop())
    }

    /// What the minion last answered to each host-bound call.
    pub fn answers(&self, minion: &MinionId) -> Result<Vec<natron_model::Answer>, StoreError> {
        self.rows("SELECT answer FROM answers WHERE minion = ?", [minion.as_str()], |row| data(row, 0))
    }

    /// The wanted minions' entries of one name, by id.
    pub fn mine(&self, name: &str, is_wanted: impl Fn(&MinionId) -> bool) -> Result<Vec<MineRecord>, StoreError> {
        let found =
            self.rows("SELECT minion, readers, value FROM mine WHERE name = ? ORDER BY minion", [name], |row| {
                let Some(minion) = Some(text(row, 0)?.parse()?).filter(&is_wanted) else { return Ok(None) };
                Ok(Some(MineRecord { minion, name: name.to_owned(), readers: data(row, 1)?, value: data(row, 2)? }))
            });
        Ok(found?.into_iter().flatten().collect())
    }

    /// The bytes that each of a minion's entries takes, by name.
    pub fn mine_sizes(&self, minion: &MinionId) -> Result<HashMap<String, usize>, StoreError> {
        let query = "SELECT name, length(name) + length(readers) + length(value) FROM mine WHERE minion = ?";
        let sizes = self.rows(query, [minion.as_str()], |row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize)));
        Ok(sizes?.into_iter().collect())
    }

    pub fn has_receipt(&self, minion: &MinionId, token: &str) -> Result<bool, StoreError> {
        let query = "SELECT 1 FROM receipts WHERE minion = ? AND token = ?";
        Ok(!self.rows(query, [minion.as_str(), token], |_| Ok(()))?.is_empty())
    }

    /// Oldest first.
    pub fn jobs(&self) -> Result<Vec<JobRecord>, StoreError> {
        self.rows(&format!("{JOBS} ORDER BY jid"), [], job)
    }

    /// Oldest first.
    pub fn unfinished_jobs(&self) -> Result<Vec<JobRecord>, StoreError> {
        self.rows(&format!("{JOBS} WHERE finished IS NULL ORDER BY jid"), [], job)
    }

    pub fn latest_job(&self) -> Result<Option<JobRecord>, StoreError> {
        Ok(self.rows(&format!("{JOBS} ORDER BY jid DESC LIMIT 1"), [], job)?.pop())
    }

    pub fn job(&self, jid: &Jid) -> Result<Option<JobRecord>, StoreError> {
        Ok(self.rows(&format!("{JOBS} WHERE jid = ?"), [jid.as_str()], job)?.pop())
    }

    /// Every minion of a job, by id.
    pub fn standings(&self, jid: &Jid) -> Result<Vec<(MinionId, Standing)>, StoreError> {
        self.rows("SELECT minion, standing FROM targets WHERE jid = ? ORDER BY minion", [jid.as_str()], |row| {
            Ok((text(row, 0)?.parse()?, Standing::from_name(text(row, 1)?).ok_or("bad standing")?))
        })
    }

    /// `None` until the job has ended on that minion.
    pub fn outcome(&self, jid: &Jid, minion: &MinionId) -> Result<Option<Outcome>, StoreError> {
        let query = "SELECT outcome FROM targets WHERE jid = ? AND minion = ? AND outcome IS NOT NULL";
        Ok(self.rows(query, [jid.as_str(), minion.as_str()], |row| data(row, 0))?.pop())
    }

    fn rows<T>(
        &self,
        query: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T, Failure>,
    ) -> Result<Vec<T>, StoreError> {
        let run = || self.reader.lock().prepare_cached(query)?.query_and_then(parameters, read)?.collect();
        let rows: Result<Vec<T>, Failure> = run();
        rows.map_err(|reason| self.error(&reason))
    }
}

fn job(row: &Row<'_>) -> Result<JobRecord, Failure> {
    let (jid, created) = (text(row, 0)?.parse()?, Timestamp::from_microsecond(row.get(1)?)?);
    Ok(JobRecord { jid, created, order: data(row, 2)?, is_redacted: row.get(3)? })
}

fn text<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a str, Failure> {
    Ok(row.get_ref(column)?.as_str()?)
}

fn data<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T, Failure> {
    Ok(rmp_serde::from_slice(row.get_ref(column)?.as_blob()?)?)
}
