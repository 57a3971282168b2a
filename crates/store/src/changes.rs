//! What state runs have changed: a row for each change, which is written with its result and outlasts its job.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use natron_jobs::{JobResult, Order};
use natron_model::history::Cause;
use natron_model::{Change, Jid, JobStatus, MinionId, StateLabel, StateResult};
use natron_secrets::Redacted;
use natron_value::Value;
use serde::{Deserialize, Serialize};

use crate::pages::Pages;
use crate::sql::{Cell, Row, Statement, cells, data, id_list, sql};
use crate::{Failure, Store, StoreError};

/// The ledger writes a result's rows in one go. Changes past this many stand only in the run's record.
const MOST_ROWS: usize = 50_000;
/// PostgreSQL's index takes no long entry.
const LONGEST_NAME: usize = 256;
const LONGEST_DIFF: usize = 64 << 10;
/// A minion's clock is believed only if it puts a change at most this long before its job.
const LONGEST_DELAY: Duration = Duration::from_secs(30 * 86_400);
/// Up to this many minions are looked up one by one. For more, it is quicker to go through all changes by time.
const FEW_MINIONS: usize = 16;
const PAGE: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub struct ChangeRecord {
    pub jid: Jid,
    pub minion: MinionId,
    /// Its place among the changes of its run.
    number: i64,
    /// When its state started.
    pub time: Timestamp,
    pub details: ChangeDetails,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeDetails {
    pub state: StateLabel,
    pub revision: Option<String>,
    pub cause: Cause,
    pub change: Change,
    pub diff: Option<String>,
}

/// Which part of the history to read.
#[derive(Clone, Copy)]
pub struct HistoryFilter<'a> {
    /// `None` is all, also those whose keys are gone.
    pub minions: Option<&'a [MinionId]>,
    pub since: Timestamp,
}

/// What lets the database leave out most of the changes that a search does not want. An empty text says nothing.
#[derive(Clone, Copy, Default)]
pub struct ChangeHints<'a> {
    /// A part of the resource's name.
    pub name: &'a str,
    /// A part of the SLS's name.
    pub sls: &'a str,
    /// The whole name of who ordered the job.
    pub user: &'a str,
    /// Nothing from this time on is given.
    pub before: Option<Timestamp>,
}

/// Adds rows if the result that they come with is about to be stored, so it must come before that. The last
/// parameter is 1 if the result may be the minion's first, and 0 if it may only replace "interrupted".
pub(crate) const ADD: (&str, &str) = (
    "INSERT INTO changes SELECT jid, minion, ?3, ?4, ?5, ?6, ?7 FROM targets
     WHERE jid = ?1 AND minion = ?2 AND (standing = 'interrupted' OR (outcome IS NULL AND ?8 = 1))
     ON CONFLICT DO NOTHING",
    "INSERT INTO changes SELECT jid, minion, number, time, name, sls, change
     FROM unnest(?1::text[], ?2::text[], ?3::bigint[], ?4::bigint[], ?5::bytea[], ?6::bytea[], ?7::bytea[], ?8::bigint[])
          new (jid, minion, number, time, name, sls, change, may_be_first)
     JOIN targets USING (jid, minion)
     WHERE standing = 'interrupted' OR (outcome IS NULL AND may_be_first = 1)
     ON CONFLICT DO NOTHING",
);

/// Keeps who ordered a job for as long as its changes are kept.
pub(crate) fn keep_order(jid: &Jid) -> Statement {
    sql!(
        "INSERT INTO changing_jobs SELECT jid, created, job_order FROM jobs WHERE jid = ?1 ON CONFLICT DO NOTHING",
        jid
    )
}

/// Removes the oldest hour of what is older than `before`, so that the commit stays short.
pub(crate) fn prune(before: Timestamp) -> [Statement; 2] {
    let changes = "DELETE FROM changes WHERE time < ?1 AND time < (SELECT min(time) FROM changes) + 3600000000";
    let jobs = "DELETE FROM changing_jobs
                WHERE created < ?1 AND NOT EXISTS (SELECT 1 FROM changes WHERE changes.jid = changing_jobs.jid)";
    [sql!(changes, before), sql!(jobs, before)]
}

/// The parameters of [`ADD`] for each change in a result.
pub(crate) fn rows(
    jid: &Jid,
    minion: &MinionId,
    result: &JobResult,
    may_be_first: bool,
) -> Result<Vec<Vec<Cell>>, Failure> {
    let mut rows = Vec::new();
    // The rows of a result that can still be replaced would stand in the way of the final ones.
    let is_final_run = result.is_state_run && result.status != JobStatus::Interrupted;
    let Some(record) = result.value.as_run().filter(|_| is_final_run) else { return Ok(rows) };
    let earliest = jid.time().and_then(|time| time.checked_sub(LONGEST_DELAY).ok()).unwrap_or(Timestamp::MIN);
    for state in record.states.iter().filter(|state| !state.applied.is_empty()) {
        let time = state.timing.map_or(record.started, |timing| timing.started).max(earliest).min(Timestamp::now());
        let cause = match state.is_corrective {
            _ if state.full_function() == "state.undo" => Cause::Undo,
            true => Cause::Corrective,
            false => Cause::Intended,
        };
        let revision = record.revision.as_ref().map(|revision| cut(&revision.label(), LONGEST_NAME).to_owned());
        for change in state.host_changes().take(MOST_ROWS - rows.len()) {
            let diff = diff_of(state, change).map(|diff| match cut(diff, LONGEST_DIFF) {
                start if start.len() < diff.len() => format!("{start}\n[Cut: {} bytes in all]", diff.len()),
                whole => whole.to_owned(),
            });
            let details =
                ChangeDetails { state: state.label(), revision: revision.clone(), cause, change: change.clone(), diff };
            let [name, sls] = [&change.resource.name, state.sls.as_deref().unwrap_or_default()].map(searchable);
            rows.push(cells![jid, minion, i64::try_from(rows.len())?, time, name, sls, data(&details)?, may_be_first]);
        }
    }
    Ok(rows)
}

fn searchable(text: &str) -> &[u8] {
    &text.as_bytes()[..text.len().min(LONGEST_NAME)]
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// A state of many files reports each diff under its path. A state of one file has one, for its last change to a file.
fn diff_of<'s>(state: &'s StateResult, change: &Change) -> Option<&'s str> {
    let has_content = |change: &&Change| change.after.attribute("size").is_some() && change.resource.kind == "path";
    let is_the_file = || state.applied.iter().rfind(has_content).is_some_and(|last| std::ptr::eq(last, change));
    let under_path = state.changes.get(change.resource.name.as_str()).and_then(|changes| changes.get("diff"));
    let diff = under_path.or_else(|| state.changes.get("diff").filter(|_| is_the_file()));
    diff.and_then(Value::as_str).filter(|diff| *diff != "New file")
}

/// The inner query needs only an index. The page comes in no order. The last three parameters say which hints are empty.
macro_rules! newest_first {
    ($minions:literal) => {
        concat!(
            "SELECT minion, number, jid, page.time, change FROM (SELECT minion, number, jid, time FROM changes WHERE ",
            $minions,
            " AND time >= ?2 AND time <= ?4 AND (time, minion, jid, number) < (?4, ?5, ?6, ?7)
              AND (CAST(?11 AS bigint) = 1 OR instr(name, ?3) > 0 OR length(name) = 256)
              AND (CAST(?12 AS bigint) = 1 OR instr(sls, ?9) > 0 OR length(sls) = 256)
              AND (CAST(?13 AS bigint) = 1
                   OR (jid IN (SELECT jid FROM changing_jobs WHERE instr(job_order, ?10) > 0)) IS TRUE)
              ORDER BY time DESC, minion DESC, jid DESC, number DESC LIMIT ?8) page
              JOIN changes USING (jid, minion, number)"
        )
    };
}

impl Store {
    /// What a job has changed, by minion and then in the order in which it happened.
    pub fn changes(&self, jid: &Jid) -> impl Iterator<Item = Result<ChangeRecord, StoreError>> {
        let query = "SELECT minion, number, jid, time, change FROM changes
                     WHERE jid = ?1 AND (minion, number) > (?2, ?3) ORDER BY minion, number LIMIT ?4";
        self.paged(Pages::of_large_rows(query, cells![jid]).by_text_and_number(), change)
    }

    /// The minions on which a job has changed something, by id.
    pub fn changed_minions(&self, jid: &Jid) -> Result<Vec<MinionId>, StoreError> {
        let query = "SELECT minion FROM changes WHERE jid = ?1 AND number = 0 AND minion > ?2 ORDER BY minion LIMIT ?3";
        self.paged(Pages::of_small_rows(query, cells![jid]), |row| Ok(row.text(0)?.parse()?)).collect()
    }

    /// The orders of those of the jobs that have changed something.
    pub fn changing_jobs(&self, jids: &[&Jid]) -> Result<HashMap<Jid, Redacted<Order>>, StoreError> {
        let text = "SELECT jid, job_order FROM changing_jobs WHERE jid = ?1";
        let query = Statement { text, for_all: None, rows: jids.iter().map(|jid| cells![*jid]).collect() };
        Ok(self.rows(query, |row| Ok((row.text(0)?.parse()?, row.data(1)?)))?.into_iter().collect())
    }

    /// Gives `take` changes, newest first, until it says that it has enough.
    pub fn history(
        &self,
        filter: HistoryFilter<'_>,
        hints: ChangeHints<'_>,
        mut take: impl FnMut(ChangeRecord) -> bool,
    ) -> Result<(), StoreError> {
        let (text, minions): (_, Vec<Cell>) = match filter.minions {
            None => (newest_first!("CAST(?1 AS text) = ''"), cells![""]),
            Some(few) if few.len() <= FEW_MINIONS => {
                (newest_first!("minion = ?1"), few.iter().map(Cell::from).collect())
            }
            // `IS TRUE` makes it a look-up in a hash. As a join, it would sort all that it finds, or compare every pair.
            Some(many) => (
                newest_first!("(minion IN (SELECT value FROM json_each(CAST(?1 AS text)))) IS TRUE"),
                vec![id_list(many)],
            ),
        };
        let mut before = cells![hints.before.map_or(i64::MAX, Timestamp::as_microsecond), "", "", 0];
        // An order holds its user as MessagePack, after the field's name.
        let user = match hints.user {
            "" => Vec::new(),
            user => rmp_serde::to_vec(&("user", user)).map_err(|error| self.error(error.into()))?.split_off(1),
        };
        loop {
            let rest = [
                cells![filter.since, hints.name.as_bytes()],
                before,
                cells![PAGE as i64, hints.sls.as_bytes(), &user[..]],
                cells![hints.name.is_empty(), hints.sls.is_empty(), user.is_empty()],
            ]
            .concat();
            let rows = minions.iter().map(|minion| [std::slice::from_ref(minion), &rest].concat()).collect();
            let mut page = self.rows(Statement { text, for_all: None, rows }, change)?;
            page.sort_by(|one, other| other.order().cmp(&one.order()));
            page.truncate(PAGE);
            let last = page.get(PAGE - 1).map(|last| cells![last.time, &last.minion, &last.jid, last.number]);
            let wants_more = page.into_iter().all(&mut take);
            match last.filter(|_| wants_more) {
                Some(last) => before = last,
                None => return Ok(()),
            }
        }
    }
}

impl ChangeRecord {
    fn order(&self) -> impl Ord + '_ {
        (self.time, &self.minion, &self.jid, self.number)
    }
}

fn change(row: &Row) -> Result<ChangeRecord, Failure> {
    Ok(ChangeRecord {
        minion: row.text(0)?.parse()?,
        number: row.int(1)?,
        jid: row.text(2)?.parse()?,
        time: row.time(3)?,
        details: row.data(4)?,
    })
}
