//! The changes that can be made to the store.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use natron_jobs::JobResult;
use natron_model::{ContentHash, Jid, KeyState, MinionId, Revision};
use natron_secrets::Redacted;

use crate::records::key_state_name;
use crate::sql::{Cell, Statement, cells, data, data_size, sql};
use crate::{
    ApprovalWrite, Cancellation, ConditionChange, Failure, Gist, JobRecord, KeyRecord, LastRun, MasterId, MineRecord,
    MinionRecord, MinionSession, Notice, Outgoing, Receipt, StatusSample, TokenRecord, changes, outbox, status,
};

#[derive(Clone, Debug)]
pub enum Write {
    PutKey(KeyRecord),
    /// Does nothing if another master has just given the id a key.
    AddKey(KeyRecord),
    DeleteKey(KeyRecord),
    PutMinion(MinionRecord),
    Seen(MinionId, Timestamp),
    Answers(MinionId, Vec<crate::Answered>),
    Approval(MinionId, Redacted<ApprovalWrite>),
    /// Removes its grains, their approval, and its config, answers, mine and status.
    ForgetMinion(MinionId),
    PutMine(Box<MineRecord>),
    /// Removes one of a minion's entries, or all of them.
    DeleteMine(MinionId, Option<String>),
    Receipt(Receipt),
    PutToken(TokenRecord),
    DeleteToken([u8; 32]),
    /// Removes the receipts and tokens that have expired by this time, and the sessions of ids without a key.
    PruneExpired(Timestamp),
    /// A new job, with all its minions waiting. This master delivers it.
    AddJob(Box<JobRecord>, Vec<MinionId>),
    /// Adds to the commits that a job has used. It does nothing if there is no such job.
    Revisions(Jid, Vec<Revision>),
    /// The digests of the trees that a job began with. It does nothing if the job has some, or does not exist.
    JobTrees(Jid, Vec<u8>),
    /// The first user stays, and so does having been heeded. It does nothing if there is no such job.
    Cancel(Jid, Cancellation),
    Running(Jid, MinionId),
    /// Ends a job on a minion, and it also adds what a state run has changed. Only "interrupted" can be replaced.
    Ended(Jid, MinionId, JobResult),
    /// A result for a job that is no longer being delivered. It replaces "interrupted", and nothing else.
    EndedLate(Jid, MinionId, JobResult),
    JobFinished(Jid, Timestamp),
    LastRun(MinionId, Redacted<LastRun>),
    /// Does nothing unless the minion's last run is of the same job.
    LateLastRun(MinionId, Redacted<LastRun>),
    Condition(MinionId, Box<ConditionChange>),
    StatusSample(StatusSample),
    /// Removes changes, and the drift that has ended, from before this time.
    PruneHistory(Timestamp),
    /// Removes the jobs that finished before this time: the oldest ten minutes of them, so that the commit stays short.
    Prune(Timestamp),
    /// Keeps a record for each of its receivers.
    Outgoing(Box<Outgoing>),
    /// Removes records that have been delivered, or given up.
    DeleteOutgoing(Vec<i64>),
    /// How far the named duty of the leading master has come.
    Progress(&'static str, Vec<u8>),

    // The rest are for a cluster only.
    /// Any commit renews this master's lease. This one also says whether it wants the others' events.
    Alive {
        is_listening: bool,
        /// Whether that has changed.
        is_news: bool,
    },
    /// Does nothing if the minion has a later session.
    Session(MinionId, MinionSession),
    PeerMessages(MasterId, Vec<u8>),
    MailRead(Vec<i64>),
    /// With a receipt, which must have been written before, it does nothing if another master's came first.
    QueueEvent(Timestamp, Vec<u8>, Option<Receipt>),
}

/// The statements that a fleet repeats by the thousand, each with the form that takes all its rows at once.
/// They come after a commit's other statements, in this order.
#[derive(Clone, Copy)]
enum Bulk {
    Seen,
    Running,
    Changes,
    Ended,
    Outgoing,
}

const BULK: [(&str, &str); 5] = [
    (
        "UPDATE minions SET last_seen = ?2 WHERE minion = ?1",
        "UPDATE minions m SET last_seen = new.time FROM unnest(?1::text[], ?2::bigint[]) new (minion, time)
         WHERE m.minion = new.minion",
    ),
    (
        "UPDATE targets SET standing = 'running' WHERE jid = ?1 AND minion = ?2 AND outcome IS NULL",
        "UPDATE targets t SET standing = 'running' FROM unnest(?1::text[], ?2::text[]) new (jid, minion)
         WHERE t.jid = new.jid AND t.minion = new.minion AND outcome IS NULL",
    ),
    changes::ADD,
    (
        "UPDATE targets SET standing = ?3, outcome = ?4, gist = ?5
         WHERE jid = ?1 AND minion = ?2 AND (outcome IS NULL OR standing = 'interrupted')",
        "UPDATE targets t SET standing = new.standing, outcome = new.outcome, gist = new.gist
         FROM unnest(?1::text[], ?2::text[], ?3::text[], ?4::bytea[], ?5::bytea[]) new (jid, minion, standing, outcome, gist)
         WHERE t.jid = new.jid AND t.minion = new.minion AND (t.outcome IS NULL OR t.standing = 'interrupted')",
    ),
    outbox::ADD,
];

/// PostgreSQL takes no parameter above 1 GB.
const LARGEST_BULK: usize = 32 << 20;

/// The statements of one commit, as they are gathered.
#[derive(Default)]
struct Statements<'a> {
    ready: Vec<Statement>,
    bulk: [Vec<Vec<Cell>>; 5],
    ended: HashSet<(&'a Jid, &'a MinionId)>,
    ended_bytes: usize,
    outgoing_bytes: usize,
    /// The jobs whose orders are kept for the history.
    changing_jobs: HashSet<&'a Jid>,
    /// Only a minion's last one in the commit counts.
    last_runs: BTreeMap<&'a MinionId, &'a LastRun>,
}

impl<'a> Statements<'a> {
    fn add(&mut self, bulk: Bulk, row: Vec<Cell>) -> Result<(), Failure> {
        self.bulk[bulk as usize].push(row);
        Ok(())
    }

    /// One statement changes a row only once, so a second result of the same minion needs another.
    fn end(&mut self, jid: &'a Jid, minion: &'a MinionId, result: &JobResult) -> Result<(), Failure> {
        if self.ended.contains(&(jid, minion)) || self.ended_bytes > LARGEST_BULK {
            self.flush();
        }
        let stored = rmp_serde::to_vec_named(result)?;
        for row in self.change_rows(jid, minion, result, true)? {
            self.ended_bytes += data_size(&row);
            self.add(Bulk::Changes, row)?;
        }
        self.ended.insert((jid, minion));
        self.ended_bytes += stored.len();
        self.add(Bulk::Ended, cells![jid, minion, result.status.name(), Cell::Blob(stored), Gist::of(result)?])
    }

    fn send(&mut self, outgoing: &Outgoing) -> Result<(), Failure> {
        for row in outgoing.rows()? {
            if self.outgoing_bytes > LARGEST_BULK {
                self.flush();
            }
            self.outgoing_bytes += data_size(&row);
            self.add(Bulk::Outgoing, row)?;
        }
        Ok(())
    }

    fn change_rows(
        &mut self,
        jid: &'a Jid,
        minion: &MinionId,
        result: &JobResult,
        may_be_first: bool,
    ) -> Result<Vec<Vec<Cell>>, Failure> {
        let rows = changes::rows(jid, minion, result, may_be_first)?;
        if !rows.is_empty() && self.changing_jobs.insert(jid) {
            self.ready.push(changes::keep_order(jid));
        }
        Ok(rows)
    }

    fn flush(&mut self) {
        // Minions answer in no order. By job and minion, the rows visit each page of the table and its indexes once.
        for bulk in [Bulk::Running, Bulk::Ended] {
            self.bulk[bulk as usize].sort_unstable();
        }
        for ((text, for_all), rows) in BULK.into_iter().zip(std::mem::take(&mut self.bulk)) {
            self.ready.extend((!rows.is_empty()).then_some(Statement { text, for_all: Some(for_all), rows }));
        }
        self.ended.clear();
        self.ended_bytes = 0;
        self.outgoing_bytes = 0;
    }
}

pub(crate) fn statements(writes: &[Write], master: Option<MasterId>) -> Result<Vec<Statement>, Failure> {
    let mut out = Statements::default();
    for write in writes {
        write.add_to(&mut out, master)?;
    }
    out.flush();
    let rows = out.last_runs.into_iter().map(|(minion, run)| status::last_run_row(minion, run));
    let rows = rows.collect::<Result<Vec<_>, _>>()?;
    let (text, for_all) = status::PUT_LAST_RUN;
    out.ready.extend((!rows.is_empty()).then_some(Statement { text, for_all: Some(for_all), rows }));
    Ok(out.ready)
}

impl Write {
    /// Whether no promise to anyone rests on it: a cache goes stale, or whoever needs it notices that it is missing.
    pub fn is_expendable(&self) -> bool {
        match self {
            Write::Approval(_, write) => matches!(**write, ApprovalWrite::First(_) | ApprovalWrite::Refused(_)),
            Write::PutMinion(_) | Write::Seen(..) | Write::Answers(..) | Write::JobTrees(..) => true,
            Write::Prune(_) | Write::PruneExpired(_) | Write::PruneHistory(_) | Write::StatusSample(_) => true,
            _ => false,
        }
    }

    /// What the other masters must hear of it.
    pub(crate) fn notice(&self) -> Option<Notice> {
        Some(match self {
            Write::PutKey(key) | Write::AddKey(key) | Write::DeleteKey(key) => Notice::Keys(key.minion.clone()),
            Write::PutMinion(record) => Notice::Report(record.minion.clone()),
            Write::ForgetMinion(minion) => Notice::Forgotten(minion.clone()),
            Write::Session(minion, session) => Notice::Session(minion.clone(), *session),
            _ => return None,
        })
    }

    fn add_to<'a>(&'a self, out: &mut Statements<'a>, master: Option<MasterId>) -> Result<(), Failure> {
        let key_row = |text, KeyRecord { minion, state, public_key }: &KeyRecord| {
            sql!(text, minion, *state == KeyState::Denied, key_state_name(*state), &public_key[..])
        };
        let last = match self {
            Write::Seen(minion, time) => return out.add(Bulk::Seen, cells![minion, *time]),
            Write::Running(jid, minion) => return out.add(Bulk::Running, cells![jid, minion]),
            Write::Ended(jid, minion, result) => return out.end(jid, minion, result),
            Write::EndedLate(jid, minion, result) => {
                // It may replace a result of this very commit.
                if out.ended.contains(&(jid, minion)) {
                    out.flush();
                }
                let rows = out.change_rows(jid, minion, result, false)?;
                if !rows.is_empty() {
                    let (text, for_all) = changes::ADD;
                    out.ready.push(Statement { text, for_all: Some(for_all), rows });
                }
                let text = "UPDATE targets SET standing = ?3, outcome = ?4, gist = ?5
                            WHERE jid = ?1 AND minion = ?2 AND standing = 'interrupted'";
                sql!(text, jid, minion, result.status.name(), data(result)?, Gist::of(result)?)
            }
            Write::LateLastRun(minion, run) if out.last_runs.get(minion).is_none_or(|last| last.jid != run.jid) => {
                status::replace_last_run(status::last_run_row(minion, run)?)
            }
            Write::LastRun(minion, run) | Write::LateLastRun(minion, run) => {
                out.last_runs.insert(minion, run);
                return Ok(());
            }
            Write::Condition(minion, change) => {
                let statements = status::change_condition(minion, change)?;
                out.ready.extend(statements.into_iter().filter(|statement| !statement.rows.is_empty()));
                return Ok(());
            }
            Write::StatusSample(sample) => {
                out.ready.extend(sample.statements()?);
                return Ok(());
            }
            Write::PruneHistory(before) => {
                out.ready.extend(changes::prune(*before));
                sql!("DELETE FROM drift WHERE until < ?1", *before)
            }
            Write::PutKey(key) => key_row(PUT_KEY, key),
            Write::AddKey(key) => key_row("INSERT INTO keys VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING", key),
            Write::DeleteKey(key) => {
                key_row("DELETE FROM keys WHERE minion = ?1 AND is_denied = ?2 AND state = ?3 AND public_key = ?4", key)
            }
            Write::PutMinion(MinionRecord { minion, grains, opts, last_seen }) => {
                let text = "INSERT INTO minions VALUES (?1, ?2, ?3, ?4)
                            ON CONFLICT (minion) DO UPDATE SET last_seen = ?2, grains = ?3, opts = ?4";
                sql!(text, minion, *last_seen, data(grains)?, data(opts)?)
            }
            Write::Answers(minion, calls) => return crate::answers::record(&mut out.ready, minion, calls),
            Write::Approval(minion, write) => write.statement(minion)?,
            Write::ForgetMinion(minion) => {
                out.last_runs.remove(minion);
                out.ready.extend(status::forget(minion));
                out.ready.push(sql!("DELETE FROM approved_grains WHERE minion = ?1", minion));
                out.ready.push(sql!("DELETE FROM ordered_grains WHERE minion = ?1", minion));
                out.ready.push(sql!("DELETE FROM answers WHERE minion = ?1", minion));
                out.ready.push(sql!("DELETE FROM mine WHERE minion = ?1", minion));
                sql!("DELETE FROM minions WHERE minion = ?1", minion)
            }
            Write::PutMine(entry) => {
                let text = "INSERT INTO mine VALUES (?1, ?2, ?3, ?4)
                            ON CONFLICT (minion, name) DO UPDATE SET readers = ?3, value = ?4";
                sql!(text, &entry.minion, entry.name.as_bytes(), data(&entry.readers)?, data(&entry.value)?)
            }
            Write::DeleteMine(minion, None) => sql!("DELETE FROM mine WHERE minion = ?1", minion),
            Write::DeleteMine(minion, Some(name)) => {
                sql!("DELETE FROM mine WHERE minion = ?1 AND name = ?2", minion, name.as_bytes())
            }
            Write::Receipt(Receipt { minion, token, expires }) => {
                sql!(
                    "INSERT INTO receipts VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
                    minion,
                    token.as_str(),
                    *expires
                )
            }
            Write::PutToken(token) => {
                let TokenRecord { eauth, user, groups, start, .. } = token.clone();
                let who = data(&crate::records::StoredLogin(eauth, user, start.as_microsecond(), groups))?;
                sql!("INSERT INTO tokens VALUES (?1, ?2, ?3)", &token.hash[..], token.expires, who)
            }
            Write::DeleteToken(hash) => sql!("DELETE FROM tokens WHERE hash = ?1", &hash[..]),
            Write::PruneExpired(now) => {
                out.ready.push(sql!("DELETE FROM tokens WHERE expires < ?1", *now));
                sql!("DELETE FROM receipts WHERE expires < ?1", *now)
            }
            Write::AddJob(job, minions) => {
                let text = "INSERT INTO jobs VALUES (?1, ?2, NULL, ?3, ?4, ?5)";
                out.ready.push(sql!(text, &job.jid, job.created, data(&job.order)?, job.is_redacted, master));
                Statement {
                    text: "INSERT INTO targets (jid, minion, standing) VALUES (?1, ?2, 'waiting')",
                    for_all: Some(
                        "INSERT INTO targets (jid, minion, standing) SELECT *, 'waiting' FROM unnest(?1::text[], ?2::text[])",
                    ),
                    rows: minions.iter().map(|minion| cells![&job.jid, minion]).collect(),
                }
            }
            Write::Revisions(jid, revisions) => {
                let row = |revision| {
                    let bytes = rmp_serde::to_vec_named(revision)?;
                    Ok(cells![jid, &ContentHash::of(&bytes).0[..], Cell::Blob(bytes)])
                };
                let text = "INSERT INTO revisions SELECT jid, ?2, ?3 FROM jobs WHERE jid = ?1 ON CONFLICT DO NOTHING";
                Statement { text, for_all: None, rows: revisions.iter().map(row).collect::<Result<_, Failure>>()? }
            }
            Write::JobTrees(jid, digests) => {
                let text = "INSERT INTO job_trees SELECT jid, ?2 FROM jobs WHERE jid = ?1 ON CONFLICT DO NOTHING";
                sql!(text, jid, &digests[..])
            }
            Write::Cancel(jid, Cancellation { user, is_heeded }) => {
                let text = "INSERT INTO cancellations SELECT jid, ?2, ?3 FROM jobs WHERE jid = ?1 ON CONFLICT (jid)
                            DO UPDATE SET is_heeded = excluded.is_heeded WHERE cancellations.is_heeded = 0";
                sql!(text, jid, data(user)?, *is_heeded)
            }
            Write::JobFinished(jid, time) => sql!("UPDATE jobs SET finished = ?2 WHERE jid = ?1", jid, *time),
            Write::Prune(before) => {
                let text =
                    "DELETE FROM jobs WHERE finished < ?1 AND finished - 600000000 < (SELECT min(finished) FROM jobs)";
                sql!(text, *before)
            }
            Write::Outgoing(outgoing) => return out.send(outgoing),
            Write::DeleteOutgoing(ids) => outbox::for_ids("DELETE FROM outbox WHERE id = ?1", ids),
            Write::Progress(duty, progress) => {
                let text = "INSERT INTO duties VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET progress = ?2";
                sql!(text, *duty, &progress[..])
            }
            Write::Alive { is_listening, .. } => {
                sql!("UPDATE masters SET is_listening = ?2 WHERE id = ?1", master, *is_listening)
            }
            Write::Session(minion, MinionSession { number, master }) => {
                let text = "INSERT INTO sessions VALUES (?1, ?2, ?3)
                            ON CONFLICT (minion) DO UPDATE SET number = ?2, master = ?3 WHERE sessions.number <= ?2";
                sql!(text, minion, *number, *master)
            }
            Write::PeerMessages(recipient, body) => {
                let text = "INSERT INTO mail (recipient, is_notice, body) SELECT id, 0, ?2 FROM masters WHERE id = ?1";
                sql!(text, *recipient, &body[..])
            }
            Write::MailRead(ids) => Statement {
                text: "DELETE FROM mail WHERE recipient = ?1 AND id = ?2",
                for_all: None,
                rows: ids.iter().map(|id| cells![master, *id]).collect(),
            },
            Write::QueueEvent(time, event, Some(Receipt { minion, token, expires })) => {
                // The microsecond of its expiry tells one master's receipt from another's.
                let text = "INSERT INTO events (master, created, event)
                            SELECT ?1, ?2, ?3 FROM receipts WHERE minion = ?4 AND token = ?5 AND expires = ?6";
                sql!(text, master, *time, &event[..], minion, token.as_str(), *expires)
            }
            Write::QueueEvent(time, event, None) => {
                sql!("INSERT INTO events (master, created, event) VALUES (?1, ?2, ?3)", master, *time, &event[..])
            }
        };
        out.ready.push(last);
        Ok(())
    }
}

pub(crate) const PUT_KEY: &str = "INSERT INTO keys VALUES (?1, ?2, ?3, ?4) ON CONFLICT (minion, is_denied) DO UPDATE SET state = ?3, public_key = ?4";
