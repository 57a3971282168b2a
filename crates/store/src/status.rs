//! How each minion stands: its last run, its hold, and its drift with the history of that.

use std::collections::HashMap;

use jiff::Timestamp;
use natron_model::condition::{Condition, Drift, Hold};
use natron_model::history::{DriftInterval, FailureCause};
use natron_model::{ContentHash, Jid, MinionId};
use natron_secrets::Redacted;
use serde::{Deserialize, Serialize};

use crate::pages::Pages;
use crate::sql::{Cell, Row, Statement, cells, data, id_list, sql};
use crate::{Failure, HistoryFilter, Store, StoreError};

/// The last run that says whether a minion is as it should be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastRun {
    pub jid: Jid,
    /// When the master learnt of its end.
    pub time: Timestamp,
    pub revision: Option<String>,
    pub outcome: RunOutcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RunOutcome {
    /// A whole highstate has succeeded.
    Converged,
    Failed(FailureCause),
    Undone,
    /// A partial run has changed something that the highstate manages.
    Overridden,
    /// A partial run had been taken for interrupted, and then succeeded.
    Partial,
}

/// What has become of a minion's [`Condition`].
#[derive(Clone, Debug)]
pub struct ConditionChange {
    pub time: Timestamp,
    /// With only the drift that is new, or that is now different.
    pub current: Redacted<Condition>,
    pub ended: Vec<Drift>,
}

pub(crate) const PUT_LAST_RUN: (&str, &str) = (
    "INSERT INTO last_runs VALUES (?1, ?2, ?3) ON CONFLICT (minion) DO UPDATE SET jid = ?2, run = ?3",
    "INSERT INTO last_runs SELECT * FROM unnest(?1::text[], ?2::text[], ?3::bytea[])
     ON CONFLICT (minion) DO UPDATE SET jid = excluded.jid, run = excluded.run",
);

pub(crate) fn last_run_row(minion: &MinionId, run: &LastRun) -> Result<Vec<Cell>, Failure> {
    Ok(cells![minion, &run.jid, data(run)?])
}

pub(crate) fn replace_last_run(row: Vec<Cell>) -> Statement {
    Statement { text: "UPDATE last_runs SET run = ?3 WHERE minion = ?1 AND jid = ?2", for_all: None, rows: vec![row] }
}

fn hash_of(drift: &Drift) -> Result<Cell, Failure> {
    Ok(ContentHash::of(&rmp_serde::to_vec(&(&drift.resource, drift.since))?).0[..].into())
}

pub(crate) fn change_condition(minion: &MinionId, change: &ConditionChange) -> Result<[Statement; 3], Failure> {
    let ConditionChange { time, current, ended } = change;
    let hold = match &current.hold {
        Some(hold) => {
            sql!("INSERT INTO holds VALUES (?1, ?2) ON CONFLICT (minion) DO UPDATE SET hold = ?2", minion, data(hold)?)
        }
        None => sql!("DELETE FROM holds WHERE minion = ?1", minion),
    };
    let begin = |drift: &Drift| Ok(cells![minion, hash_of(drift)?, drift.since.min(*time), data(drift)?]);
    let begun = Statement {
        text: "INSERT INTO drift VALUES (?1, ?2, ?3, NULL, ?4)
               ON CONFLICT (minion, hash) DO UPDATE SET until = NULL, drift = ?4",
        for_all: None,
        rows: current.drift.iter().map(begin).collect::<Result<_, Failure>>()?,
    };
    let ended = Statement {
        text: "UPDATE drift SET until = ?3 WHERE minion = ?1 AND hash = ?2",
        for_all: None,
        rows: ended.iter().map(|drift| Ok(cells![minion, hash_of(drift)?, *time])).collect::<Result<_, Failure>>()?,
    };
    Ok([hold, begun, ended])
}

/// The minion's history stays.
pub(crate) fn forget(minion: &MinionId) -> [Statement; 3] {
    [
        sql!("DELETE FROM last_runs WHERE minion = ?1", minion),
        sql!("DELETE FROM holds WHERE minion = ?1", minion),
        sql!("UPDATE drift SET until = ?2 WHERE minion = ?1 AND until IS NULL", minion, Timestamp::now()),
    ]
}

impl Store {
    pub fn last_runs(&self) -> Result<HashMap<MinionId, LastRun>, StoreError> {
        let query = "SELECT minion, run FROM last_runs WHERE minion > ?1 ORDER BY minion LIMIT ?2";
        self.paged(Pages::of_small_rows(query, cells![]), |row| Ok((row.text(0)?.parse()?, row.data(1)?))).collect()
    }

    /// Also those that have run out.
    pub fn holds(&self) -> Result<HashMap<MinionId, Hold>, StoreError> {
        let query = "SELECT minion, hold FROM holds WHERE minion > ?1 ORDER BY minion LIMIT ?2";
        self.paged(Pages::of_small_rows(query, cells![]), |row| Ok((row.text(0)?.parse()?, row.data(1)?))).collect()
    }

    /// How many resources have drifted on each minion that has any.
    pub fn drift_counts(&self) -> Result<HashMap<MinionId, usize>, StoreError> {
        let query = "SELECT minion, count(*) FROM drift WHERE until IS NULL AND minion > ?1
                     GROUP BY minion ORDER BY minion LIMIT ?2";
        let read = |row: &Row| Ok((row.text(0)?.parse()?, row.int(1)?.try_into()?));
        self.paged(Pages::of_small_rows(query, cells![]), read).collect()
    }

    /// As the minion last reported it.
    pub fn condition(&self, minion: &MinionId) -> Result<Condition, StoreError> {
        Ok(Condition {
            drift: self
                .rows(sql!("SELECT drift FROM drift WHERE until IS NULL AND minion = ?1", minion), |row| row.data(0))?,
            hold: self.rows(sql!("SELECT hold FROM holds WHERE minion = ?1", minion), |row| row.data(0))?.pop(),
        })
    }

    /// The newest `limit` intervals that had not ended before the filter's time.
    pub fn drift_history(&self, filter: HistoryFilter<'_>, limit: usize) -> Result<Vec<DriftInterval>, StoreError> {
        let query = "SELECT minion, until, drift FROM drift
                     WHERE (until IS NULL OR until >= ?2)
                       AND (CAST(?3 AS bigint) = 1 OR minion IN (SELECT value FROM json_each(CAST(?1 AS text))))
                     ORDER BY since DESC, minion LIMIT ?4";
        let minions = id_list(filter.minions.unwrap_or_default());
        let query =
            sql!(query, minions, filter.since, filter.minions.is_none(), i64::try_from(limit).unwrap_or(i64::MAX));
        self.rows(query, |row| {
            let until = row.optional_int(1)?.map(Timestamp::from_microsecond).transpose()?;
            Ok(DriftInterval { minion: row.text(0)?.parse()?, until, drift: row.data(2)? })
        })
    }
}
