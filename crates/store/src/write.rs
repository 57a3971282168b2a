//! The changes that can be made to the store.

use jiff::Timestamp;
use natron_model::{Ending, Jid, KeyState, MinionId, Outcome};
use rmp_serde::to_vec_named;
use rusqlite::{Connection, Params};

use crate::records::key_state_name;
use crate::{Failure, JobRecord, KeyRecord, MineRecord, MinionRecord, Standing};

#[derive(Clone, Debug)]
pub enum Write {
    PutKey(KeyRecord),
    DeleteKey(KeyRecord),
    PutMinion(MinionRecord),
    Seen(MinionId, Timestamp),
    Answers(MinionId, Vec<crate::Answered>),
    /// Removes its grains, config, answers and mine.
    ForgetMinion(MinionId),
    PutMine(Box<MineRecord>),
    /// Removes one of a minion's entries, or all of them.
    DeleteMine(MinionId, Option<String>),
    /// Notes that a minion's message has been acted on, so that a repeat of it is not.
    Receipt {
        minion: MinionId,
        token: String,
        expires: Timestamp,
    },
    /// Removes the receipts that have expired by this time.
    PruneReceipts(Timestamp),
    /// A new job, with all its minions waiting.
    AddJob(Box<JobRecord>, Vec<MinionId>),
    Running(Jid, MinionId),
    /// Ends a job on a minion. Of the endings, only "interrupted" can be replaced. Secrets are left out.
    Ended(Jid, MinionId, Outcome),
    /// A result for a job that is no longer being delivered. It replaces "interrupted", and nothing else.
    EndedLate(Jid, MinionId, Outcome),
    JobFinished(Jid, Timestamp),
    /// Removes the jobs that finished before this time.
    Prune(Timestamp),
}

impl Write {
    /// Whether losing it only makes a cache stale, so that no promise to anyone rests on it.
    pub fn is_expendable(&self) -> bool {
        matches!(
            self,
            Write::PutMinion(_) | Write::Seen(..) | Write::Answers(..) | Write::Prune(_) | Write::PruneReceipts(_)
        )
    }

    pub(crate) fn apply(&self, db: &Connection) -> Result<(), Failure> {
        match self {
            Write::PutKey(KeyRecord { minion, state, public_key }) => run(
                db,
                "INSERT OR REPLACE INTO keys VALUES (?, ?, ?, ?)",
                (minion.as_str(), *state == KeyState::Denied, key_state_name(*state), public_key),
            ),
            Write::DeleteKey(KeyRecord { minion, state, .. }) => {
                run(db, "DELETE FROM keys WHERE minion = ? AND state = ?", (minion.as_str(), key_state_name(*state)))
            }
            Write::PutMinion(MinionRecord { minion, grains, opts, last_seen }) => run(
                db,
                "INSERT OR REPLACE INTO minions VALUES (?, ?, ?, ?)",
                (minion.as_str(), to_vec_named(grains)?, to_vec_named(opts)?, last_seen.as_microsecond()),
            ),
            Write::Seen(minion, time) => {
                run(db, "UPDATE minions SET last_seen = ? WHERE minion = ?", (time.as_microsecond(), minion.as_str()))
            }
            Write::Answers(minion, calls) => crate::answers::record(db, minion, calls),
            Write::ForgetMinion(minion) => {
                run(db, "DELETE FROM answers WHERE minion = ?", [minion.as_str()])?;
                run(db, "DELETE FROM mine WHERE minion = ?", [minion.as_str()])?;
                run(db, "DELETE FROM minions WHERE minion = ?", [minion.as_str()])
            }
            Write::PutMine(entry) => run(
                db,
                "INSERT OR REPLACE INTO mine VALUES (?, ?, ?, ?)",
                (entry.minion.as_str(), &entry.name, to_vec_named(&entry.readers)?, to_vec_named(&entry.value)?),
            ),
            Write::DeleteMine(minion, name) => {
                run(db, "DELETE FROM mine WHERE minion = ?1 AND (?2 IS NULL OR name = ?2)", (minion.as_str(), name))
            }
            Write::Receipt { minion, token, expires } => run(
                db,
                "INSERT OR REPLACE INTO receipts VALUES (?, ?, ?)",
                (minion.as_str(), token, expires.as_microsecond()),
            ),
            Write::PruneReceipts(now) => run(db, "DELETE FROM receipts WHERE expires < ?", [now.as_microsecond()]),
            Write::AddJob(job, minions) => {
                let (jid, waiting) = (job.jid.as_str(), Standing::Waiting.name());
                let row = (jid, job.created.as_microsecond(), to_vec_named(&job.order)?, job.is_redacted);
                run(db, "INSERT INTO jobs VALUES (?, ?, NULL, ?, ?)", row)?;
                let mut insert = db.prepare_cached("INSERT INTO targets VALUES (?, ?, ?, NULL)")?;
                Ok(minions.iter().try_for_each(|minion| insert.execute((jid, minion.as_str(), waiting)).map(drop))?)
            }
            Write::Running(jid, minion) => run(
                db,
                "UPDATE targets SET standing = ? WHERE jid = ? AND minion = ?",
                (Standing::Running.name(), jid.as_str(), minion.as_str()),
            ),
            Write::Ended(jid, minion, outcome) | Write::EndedLate(jid, minion, outcome) => run(
                db,
                "UPDATE targets SET standing = ?, outcome = ?
                 WHERE jid = ? AND minion = ? AND ((outcome IS NULL AND ?) OR standing = ?)",
                (
                    outcome.ending.name(),
                    to_vec_named(&outcome.without_secrets())?,
                    jid.as_str(),
                    minion.as_str(),
                    matches!(self, Write::Ended(..)),
                    Ending::Interrupted.name(),
                ),
            ),
            Write::JobFinished(jid, time) => {
                run(db, "UPDATE jobs SET finished = ? WHERE jid = ?", (time.as_microsecond(), jid.as_str()))
            }
            Write::Prune(before) => run(db, "DELETE FROM jobs WHERE finished < ?", [before.as_microsecond()]),
        }
    }
}

fn run(db: &Connection, statement: &str, parameters: impl Params) -> Result<(), Failure> {
    db.prepare_cached(statement)?.execute(parameters)?;
    Ok(())
}
