//! Samples of the fleet's status, in several series that each keep their latest few.

use std::time::Duration;

use jiff::Timestamp;

use crate::sql::{Statement, sql};
use crate::{Failure, Store, StoreError};

#[derive(Clone, Debug)]
pub struct StatusSample {
    /// The time between the samples of its series.
    pub step: Duration,
    /// The start of its step. The first sample within a step stays, whichever master took it.
    pub time: Timestamp,
    pub minions: Vec<u8>,
}

impl StatusSample {
    /// How many steps a series goes back.
    pub const KEPT: u32 = 60;

    pub(crate) fn statements(&self) -> Result<[Statement; 2], Failure> {
        let step = i64::try_from(self.step.as_secs())?;
        let oldest = self.time.checked_sub(self.step * StatusSample::KEPT)?;
        let add = "INSERT INTO status_samples VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        Ok([
            sql!("DELETE FROM status_samples WHERE step = ?1 AND time < ?2", step, oldest),
            sql!(add, step, self.time, &self.minions[..]),
        ])
    }
}

impl Store {
    /// One series, oldest first.
    pub fn status_samples(&self, step: Duration) -> Result<Vec<StatusSample>, StoreError> {
        let seconds = i64::try_from(step.as_secs()).unwrap_or(i64::MAX);
        let query = sql!("SELECT time, minions FROM status_samples WHERE step = ?1 ORDER BY time", seconds);
        self.rows(query, |row| Ok(StatusSample { step, time: row.time(0)?, minions: row.blob(1)?.to_vec() }))
    }
}
