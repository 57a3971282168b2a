//! What each minion last answered to the host-bound calls of its templates.

use natron_model::{Answer, Call, ContentHash, MinionId};
use rmp_serde::{to_vec, to_vec_named};
use rusqlite::Connection;

use crate::Failure;

/// Past either limit, a minion's oldest answers go.
const MOST_ANSWERS: u32 = 2000;
const MOST_BYTES: u32 = 1 << 20;
/// A larger answer is not kept, so that it can't push out all the others.
const LARGEST_ANSWER: usize = 256 << 10;

/// A call that a minion has answered.
#[derive(Clone, Debug)]
pub enum Answered {
    Openly(Answer),
    /// The answer may not be stored, and an earlier one no longer holds.
    Secretly(Call),
}

pub(crate) fn record(db: &Connection, minion: &MinionId, calls: &[Answered]) -> Result<(), Failure> {
    for answered in calls {
        let (call, answer) = match answered {
            Answered::Openly(answer) => (&answer.call, Some(to_vec_named(answer)?)),
            Answered::Secretly(call) => (call, None),
        };
        let key = ContentHash::of(&to_vec(call)?).0;
        db.prepare_cached("DELETE FROM answers WHERE minion = ? AND call = ?")?.execute((minion.as_str(), key))?;
        if let Some(answer) = answer.filter(|answer| answer.len() <= LARGEST_ANSWER) {
            db.prepare_cached("INSERT INTO answers VALUES (?, ?, ?)")?.execute((minion.as_str(), key, answer))?;
        }
    }
    let trim = "DELETE FROM answers WHERE rowid IN (
        SELECT id FROM (
            SELECT rowid AS id, count(*) OVER newest AS number, sum(length(answer)) OVER newest AS bytes
            FROM answers WHERE minion = ? WINDOW newest AS (ORDER BY rowid DESC)
        ) WHERE number > ? OR bytes > ?
    )";
    db.prepare_cached(trim)?.execute((minion.as_str(), MOST_ANSWERS, MOST_BYTES))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Store, Write};

    fn answer(command: usize, output: &str) -> Answer {
        Answer { call: Call::new("cmd.run").arg(command.to_string()), result: Ok(output.into()), grains: None }
    }

    #[test]
    fn keeps_the_newest_answer_to_each_call_within_bounds() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("store")).unwrap();
        let [web, db] = ["web", "db"].map(|id| id.parse::<MinionId>().unwrap());
        let record = |minion: &MinionId, calls| store.commit(&[Write::Answers(minion.clone(), calls)]).unwrap();
        record(&db, [answer(1, "old"), answer(2, "old"), answer(1, "new")].map(Answered::Openly).into());
        record(&db, vec![Answered::Secretly(answer(2, "").call)]);
        record(&web, (0..30).map(|number| Answered::Openly(answer(number, &"x".repeat(100_000)))).collect());
        assert_eq!(store.answers(&db).unwrap(), [answer(1, "new")]);
        let kept: Vec<_> = store.answers(&web).unwrap().into_iter().map(|answer| answer.call).collect();
        assert_eq!(kept.len(), 10);
        assert!(kept.contains(&answer(29, "").call));
        store.commit(&[Write::ForgetMinion(web.clone())]).unwrap();
        assert_eq!(store.answers(&web).unwrap(), []);
    }
}
