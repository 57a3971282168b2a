//! What each minion last answered to the host-bound calls of its templates.

use natron_model::{Answer, Call, ContentHash, MinionId};
use natron_secrets::Redacted;
use rmp_serde::{to_vec, to_vec_named};

use crate::Failure;
use crate::sql::{Cell, Statement, sql};

/// Past either limit, a minion's oldest answers go.
const MOST_ANSWERS: i64 = 2000;
const MOST_BYTES: i64 = 1 << 20;
/// A larger answer is not kept, so that it can't push out all the others.
const LARGEST_ANSWER: usize = 256 << 10;

/// A call that a minion has answered.
#[derive(Clone, Debug)]
pub enum Answered {
    Openly(Redacted<Answer>),
    /// The answer may not be stored, and an earlier one no longer holds.
    Secretly(Call),
}

pub(crate) const ADD: &str = "INSERT INTO answers (minion, call, answer) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";

pub(crate) fn record(statements: &mut Vec<Statement>, minion: &MinionId, calls: &[Answered]) -> Result<(), Failure> {
    for answered in calls {
        let (call, answer) = match answered {
            Answered::Openly(answer) => (&answer.call, Some(to_vec_named(answer)?)),
            Answered::Secretly(call) => (call, None),
        };
        let key = &ContentHash::of(&to_vec(call)?).0[..];
        statements.push(sql!("DELETE FROM answers WHERE minion = ?1 AND call = ?2", minion, key));
        if let Some(answer) = answer.filter(|answer| answer.len() <= LARGEST_ANSWER) {
            statements.push(sql!(ADD, minion, key, Cell::Blob(answer)));
        }
    }
    let trim = "DELETE FROM answers WHERE serial IN (
        SELECT serial FROM (
            SELECT serial, count(*) OVER newest AS number, sum(length(answer)) OVER newest AS bytes
            FROM answers WHERE minion = ?1 WINDOW newest AS (ORDER BY serial DESC)
        ) AS counted WHERE number > ?2 OR bytes > ?3
    )";
    statements.push(sql!(trim, minion, MOST_ANSWERS, MOST_BYTES));
    Ok(())
}
