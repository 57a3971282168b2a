//! A few bytes beside each result, by which a job's equal results are found without reading them.

use natron_jobs::JobResult;
use natron_model::{ContentHash, Jid, MinionId, StateResult};
use natron_value::Map;
use serde::Serialize;

use crate::pages::Pages;
use crate::sql::{Cell, cells};
use crate::{Failure, Store, StoreError};

/// The same for results that say the same. Times, process ids and the states with nothing to tell do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gist {
    digest: [u8; 16],
    /// Whether a state has changed something, or would have.
    pub has_changes: bool,
}

/// What counts of one state.
#[derive(Serialize)]
struct Told<'a> {
    function: String,
    id: &'a str,
    name: String,
    verdict: Option<bool>,
    comment: &'a str,
    changes: Map,
    warnings: &'a [String],
}

impl Gist {
    pub(crate) fn of(result: &JobResult) -> Result<Gist, Failure> {
        let states = if result.is_state_run { result.value.states() } else { None };
        let content = match &states {
            Some(states) => {
                let told: Vec<_> = states.iter().filter(|state| Gist::counts(state)).map(Told::of).collect();
                rmp_serde::to_vec(&(result.status, told))?
            }
            None => rmp_serde::to_vec(&(result.status, result.retcode, &result.value))?,
        };
        let has_changes = states.is_some_and(|states| states.iter().any(StateResult::has_changes));
        Ok(Gist { digest: ContentHash::of(&content).0[..16].try_into()?, has_changes })
    }

    /// Whether the state has something to tell: a change, a failure or a warning.
    pub fn counts(state: &StateResult) -> bool {
        !state.is_clean() || !state.warnings.is_empty()
    }

    fn read(bytes: &[u8]) -> Result<Gist, Failure> {
        let (flag, digest) = bytes.split_first().ok_or("bad gist")?;
        Ok(Gist { digest: digest.try_into()?, has_changes: *flag != 0 })
    }
}

impl From<Gist> for Cell {
    fn from(gist: Gist) -> Cell {
        Cell::Blob([&[gist.has_changes.into()], &gist.digest[..]].concat())
    }
}

impl Told<'_> {
    fn of(state: &StateResult) -> Told<'_> {
        let mut changes = state.changes.clone();
        changes.remove("pid");
        Told {
            function: state.full_function(),
            id: &state.id,
            name: state.listed_name().into_owned(),
            verdict: state.verdict.into(),
            comment: &state.comment,
            changes,
            warnings: &state.warnings,
        }
    }
}

impl Store {
    /// Those of the minions on which a job has ended, by id. A result that schema 1 stored has none.
    pub fn gists(&self, jid: &Jid) -> Result<Vec<(MinionId, Gist)>, StoreError> {
        let query = "SELECT minion, gist FROM targets WHERE jid = ?1 AND gist IS NOT NULL AND minion > ?2
                     ORDER BY minion LIMIT ?3";
        let pages = Pages::of_small_rows(query, cells![jid]);
        self.paged(pages, |row| Ok((row.text(0)?.parse()?, Gist::read(row.blob(1)?)?))).collect()
    }
}
