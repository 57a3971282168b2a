//! What state runs have changed: a row for each change, which is written with its result and expires with its job.

use jiff::Timestamp;
use natron_jobs::JobResult;
use natron_model::{Change, Jid, JobStatus, MinionId, ResourceId, StateResult};
use natron_value::Origin;
use serde::{Deserialize, Serialize};

use crate::pages::Pages;
use crate::sql::{Cell, Row, cells, data};
use crate::{Failure, Store, StoreError};

/// Every row repeats the texts that name its state, so they are cut to this many bytes.
const LONGEST_TEXT: usize = 256;

/// The ledger writes a result's rows in one go. Changes past this many stand only in the run's record.
const MOST_ROWS: usize = 50_000;

#[derive(Clone, Debug, PartialEq)]
pub struct ChangeRecord {
    pub minion: MinionId,
    /// When its state started.
    pub time: Timestamp,
    pub state: StateLabel,
    pub change: Change,
}

/// Names the state that made a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateLabel {
    /// Finds the state in the job's record.
    pub run_number: usize,
    pub id: String,
    /// Such as `file.managed`.
    pub function: String,
    pub sls: Option<String>,
    pub origin: Option<Origin>,
}

impl StateLabel {
    fn of(state: &StateResult) -> StateLabel {
        let cut = |text: &str| text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned();
        StateLabel {
            run_number: state.run_number,
            id: cut(&state.id),
            function: cut(&state.full_function()),
            sls: state.sls.as_deref().map(cut),
            origin: state.origin.as_ref().map(|origin| Origin { file: cut(&origin.file).into(), line: origin.line }),
        }
    }
}

/// Adds rows if the result that they come with is about to be stored, so it must come before that. The last
/// parameter is 1 if the result may be the minion's first, and 0 if it may only replace "interrupted".
pub(crate) const ADD: (&str, &str) = (
    "INSERT INTO changes SELECT jid, minion, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11 FROM targets
     WHERE jid = ?1 AND minion = ?2 AND (standing = 'interrupted' OR (outcome IS NULL AND ?12 = 1))
     ON CONFLICT DO NOTHING",
    "INSERT INTO changes SELECT jid, minion, number, time, state, kind, name, scope, was_before, was_after, undo
     FROM unnest(?1::text[], ?2::text[], ?3::bigint[], ?4::bigint[], ?5::bytea[], ?6::bytea[], ?7::bytea[],
                 ?8::bytea[], ?9::bytea[], ?10::bytea[], ?11::bytea[], ?12::bigint[])
          new (jid, minion, number, time, state, kind, name, scope, was_before, was_after, undo, may_be_first)
     JOIN targets USING (jid, minion)
     WHERE standing = 'interrupted' OR (outcome IS NULL AND may_be_first = 1)
     ON CONFLICT DO NOTHING",
);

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
    for state in record.states.iter().filter(|state| !state.applied.is_empty()) {
        let time = state.timing.map_or(record.started, |timing| timing.started);
        let label = data(&StateLabel::of(state))?;
        for Change { resource, before, after, undo } in state.host_changes() {
            if rows.len() == MOST_ROWS {
                return Ok(rows);
            }
            rows.push(cells![
                jid,
                minion,
                i64::try_from(rows.len())?,
                time,
                label.clone(),
                resource.kind.as_bytes(),
                resource.name.as_bytes(),
                resource.scope.as_ref().map(String::as_bytes),
                data(before)?,
                data(after)?,
                data(undo)?,
                may_be_first,
            ]);
        }
    }
    Ok(rows)
}

impl Store {
    /// What a job has changed, by minion and then in the order in which it happened.
    pub fn changes(&self, jid: &Jid) -> impl Iterator<Item = Result<ChangeRecord, StoreError>> {
        let query = "SELECT minion, number, time, state, resource_kind, resource_name, resource_scope, was_before,
                            was_after, undo
                     FROM changes WHERE jid = ?1 AND (minion, number) > (?2, ?3) ORDER BY minion, number LIMIT ?4";
        self.paged(Pages::of_large_rows(query, cells![jid]).by_text_and_number(), change)
    }
}

fn change(row: &Row) -> Result<ChangeRecord, Failure> {
    let text = |column| Ok::<_, Failure>(str::from_utf8(row.blob(column)?)?.to_owned());
    let scope = if row.is_null(6) { None } else { Some(text(6)?) };
    let resource = ResourceId { kind: text(4)?.into(), name: text(5)?, scope };
    Ok(ChangeRecord {
        minion: row.text(0)?.parse()?,
        time: row.time(2)?,
        state: row.data(3)?,
        change: Change { resource, before: row.data(7)?, after: row.data(8)?, undo: row.data(9)? },
    })
}
