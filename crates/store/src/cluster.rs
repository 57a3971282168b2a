//! What masters that share a database need beyond one master's records: who is running, who holds which minion and
//! which job, and mail from one to another.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use jiff::Timestamp;
use natron_model::{Jid, MinionId};
use serde::{Deserialize, Serialize};

use crate::pages::Pages;
use crate::postgres::{Postgres, Transaction};
use crate::sql::{Cell, Row, Statement, cells, data, sql};
use crate::{Address, Failure, StoreError, Write};

/// One run of one master.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MasterId(pub(crate) i64);

impl From<MasterId> for Cell {
    fn from(id: MasterId) -> Cell {
        Cell::Int(id.0)
    }
}

#[derive(Clone, Debug)]
pub struct Member {
    pub id: MasterId,
    /// A number below [`Cluster::SLOTS`] that no other member has.
    pub slot: i64,
    pub name: String,
    /// What mail to it is encrypted for.
    pub mail_key: [u8; 32],
    /// Whether anybody there subscribes to events.
    pub is_listening: bool,
    /// How long it may go without a commit before another master takes its place.
    pub lease: Duration,
    pub silent_for: Duration,
}

/// A minion's connection. Of two, the one with the higher number counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MinionSession {
    pub number: i64,
    /// `None` once it has ended.
    pub master: Option<MasterId>,
}

/// What a commit tells every other master.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    Keys(MinionId),
    Report(MinionId),
    Forgotten(MinionId),
    Session(MinionId, MinionSession),
    /// Anything may have changed.
    Everything,
}

#[derive(Debug, PartialEq)]
pub enum Mail {
    Notices(Vec<Notice>),
    /// From [`Write::PeerMessages`].
    Messages(Vec<u8>),
}

pub struct News {
    /// Each sender's mail is in the order of its commits. It comes again until it is given to [`Write::MailRead`].
    pub mail: Vec<(i64, Mail)>,
    pub has_more_mail: bool,
    /// All masters, with this one unless it has been replaced.
    pub members: Vec<Member>,
    /// The unfinished jobs, and who delivers each.
    pub jobs: Vec<(Jid, MasterId)>,
}

/// Who delivers a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deliverer {
    Master(MasterId),
    /// No master has taken it yet.
    Awaited,
    /// It is finished or unknown.
    NotNeeded,
}

/// What a master left behind.
pub struct Inheritance {
    pub jobs: Vec<Jid>,
    pub last_alive: Timestamp,
}

/// A backlog that could not be read within the time limit would never get shorter.
const MAIL_AT_ONCE: i64 = 64;
const MAIL_BYTES_AT_ONCE: i64 = 16 << 20;

pub struct Cluster {
    pub(crate) database: Postgres,
    /// Zero before this master has joined, and in a program that only changes keys.
    id: Arc<AtomicI64>,
}

impl Cluster {
    /// The most masters of one database.
    pub const SLOTS: i64 = 100;

    pub(crate) fn connect(address: &Address) -> Result<Cluster, StoreError> {
        Ok(Cluster { database: Postgres::connect(address)?, id: Arc::default() })
    }

    pub fn id(&self) -> Option<MasterId> {
        Some(MasterId(self.id.load(SeqCst))).filter(|id| id.0 != 0)
    }

    /// The private key that all the masters share. The first one to ask gives its own.
    pub fn identity(&self, own: &[u8]) -> Result<Vec<u8>, StoreError> {
        let settle = |transaction: &mut Transaction<'_>| {
            let offer = sql!("INSERT INTO identity (key) VALUES (?1) ON CONFLICT DO NOTHING", own);
            Ok(only(transaction.run(&[offer, sql!("SELECT key FROM identity")])?)?.blob(0)?.to_vec())
        };
        self.checked(self.database.transact(settle))
    }

    /// Becomes a member, or stays one if nobody has replaced this master. Every change that is not in the store when
    /// this returns will come as mail.
    pub fn join(&self, name: &str, mail_key: &[u8; 32], lease: Duration) -> Result<(), StoreError> {
        const ENTER: &str = "
            INSERT INTO masters (slot, name, mail_key, lease, seen)
            SELECT slot, ?1, ?2, ?3, microseconds_now() FROM generate_series(0, ?4::bigint - 1) slot
            WHERE slot NOT IN (SELECT slot FROM masters) ORDER BY slot LIMIT 1 RETURNING id";
        const ADOPT_JOBS: &str = "
            UPDATE jobs SET master = ?1 WHERE finished IS NULL AND NOT EXISTS (SELECT FROM masters WHERE id = master)";
        const ADOPT_EVENTS: &str =
            "UPDATE events SET master = ?1 WHERE NOT EXISTS (SELECT FROM masters m WHERE m.id = master)";
        // Without this, a master that keeps stopping before it has replaced its earlier runs would use up the slots.
        const MAKE_ROOM: &str = "
            DELETE FROM masters WHERE (SELECT count(*) FROM masters) >= ?1 AND id IN (
                SELECT id FROM masters WHERE seen + lease < microseconds_now() ORDER BY seen LIMIT 1
            )";
        let join = |transaction: &mut Transaction<'_>| {
            // Waits for the commits under way, whose notices would miss a newcomer.
            let mut own = transaction.run(&[sql!("LOCK TABLE masters IN EXCLUSIVE MODE"), self.renewal()])?;
            if own.is_empty() {
                let enter = sql!(ENTER, name, &mail_key[..], micros(lease), Cluster::SLOTS);
                own = transaction.run(&[sql!(MAKE_ROOM, Cluster::SLOTS), enter])?;
            }
            let id = own.first().ok_or(format!("it has its limit of {} masters", Cluster::SLOTS))?.int(0)?;
            transaction.run(&[sql!(ADOPT_JOBS, id), sql!(ADOPT_EVENTS, id)])?;
            Ok(id)
        };
        self.id.store(self.checked(self.database.transact(join))?, SeqCst);
        Ok(())
    }

    /// Lets the others take over after `lease`, rather than after the whole one.
    pub fn resign(&self, lease: Duration) -> Result<(), StoreError> {
        let shorten = [sql!("UPDATE masters SET lease = least(lease, ?2) WHERE id = ?1", self.id(), micros(lease))];
        self.checked(self.as_member(|transaction| transaction.run(&shorten).map(drop)))
    }

    /// Takes over the jobs and events of a master whose lease has run out. `None` if it is alive, or already gone.
    pub fn replace(&self, other: MasterId) -> Result<Option<Inheritance>, StoreError> {
        const EXPEL: &str = "
            DELETE FROM masters WHERE id IN (
                SELECT id FROM masters WHERE id = ?1 AND seen + lease < microseconds_now() FOR UPDATE SKIP LOCKED
            ) RETURNING seen";
        self.checked(self.as_member(|transaction| {
            let Some(expelled) = transaction.run(&[sql!(EXPEL, other)])?.pop() else { return Ok(None) };
            let jobs = transaction.run(&[
                sql!("DELETE FROM mail WHERE recipient NOT IN (SELECT id FROM masters)"),
                sql!("UPDATE events SET master = ?1 WHERE master = ?2", self.id(), other),
                sql!(
                    "UPDATE jobs SET master = ?1 WHERE master = ?2 AND finished IS NULL RETURNING jid",
                    self.id(),
                    other
                ),
            ])?;
            let jobs = jobs.iter().map(|row| Ok(row.text(0)?.parse()?)).collect::<Result<_, Failure>>()?;
            Ok(Some(Inheritance { jobs, last_alive: expelled.time(0)? }))
        }))
    }

    /// Calls `wake` when another master may have left mail. A call can be missed, so the mail has to be polled too.
    pub fn on_mail(&self, wake: impl Fn() + Send + Sync + 'static) {
        let id = self.id.clone();
        self.database.listen(Arc::new(move |sender| {
            if sender.parse() != Ok(id.load(SeqCst)) {
                wake();
            }
        }));
    }

    /// The mail is read first, so that the rest is at least as new as anything that it mentions.
    pub fn news(&self) -> Result<News, StoreError> {
        const INBOX: &str = "
            SELECT id, is_notice, body, bytes FROM (
                SELECT *, sum(length(body)) OVER (ORDER BY id) AS bytes
                FROM (SELECT * FROM mail WHERE recipient = ?1 ORDER BY id LIMIT ?2) AS oldest
            ) AS counted WHERE bytes - length(body) < ?3::bigint ORDER BY id";
        let mut bytes = 0;
        let mail = self.rows(sql!(INBOX, self.id(), MAIL_AT_ONCE, MAIL_BYTES_AT_ONCE), |row| {
            bytes = row.int(3)?;
            // What this version cannot read must not block the mail behind it.
            let notices = || Mail::Notices(row.data(2).unwrap_or_else(|_| vec![Notice::Everything]));
            Ok((row.int(0)?, if row.int(1)? == 0 { Mail::Messages(row.blob(2)?.to_vec()) } else { notices() }))
        })?;
        let members = self.members()?;
        let open = "SELECT jid, master FROM jobs WHERE finished IS NULL AND master IS NOT NULL AND jid > ?1
                    ORDER BY jid LIMIT ?2";
        let jobs = self.paged(open, |row| Ok((row.text(0)?.parse()?, MasterId(row.int(1)?))))?;
        let has_more_mail = mail.len() as i64 == MAIL_AT_ONCE || bytes >= MAIL_BYTES_AT_ONCE;
        Ok(News { mail, has_more_mail, members, jobs })
    }

    pub fn members(&self) -> Result<Vec<Member>, StoreError> {
        let query = "SELECT id, slot, name, mail_key, is_listening, lease, microseconds_now() - seen FROM masters";
        self.rows(sql!(query), |row| {
            let duration = |column| row.int(column).map(|micros| Duration::from_micros(micros.try_into().unwrap_or(0)));
            Ok(Member {
                id: MasterId(row.int(0)?),
                slot: row.int(1)?,
                name: row.text(2)?.to_owned(),
                mail_key: row.blob(3)?.try_into()?,
                is_listening: row.int(4)? != 0,
                lease: duration(5)?,
                silent_for: duration(6)?,
            })
        })
    }

    pub fn deliverer(&self, jid: &Jid) -> Result<Deliverer, StoreError> {
        let query = sql!("SELECT master FROM jobs WHERE jid = ?1 AND finished IS NULL", jid);
        let read =
            |row: &Row| Ok(row.optional_int(0)?.map_or(Deliverer::Awaited, |id| Deliverer::Master(MasterId(id))));
        Ok(self.rows(query, read)?.pop().unwrap_or(Deliverer::NotNeeded))
    }

    /// Gives a number that is higher than any that was given before, on any master.
    pub fn next_session_number(&self) -> Result<i64, StoreError> {
        self.checked(
            self.database.query_promptly(&[sql!("SELECT nextval('session_numbers')")]).and_then(|it| only(it)?.int(0)),
        )
    }

    pub fn sessions(&self) -> Result<Vec<(MinionId, MinionSession)>, StoreError> {
        let query = "SELECT minion, number, id FROM sessions LEFT JOIN masters ON id = master WHERE minion > ?1
                     ORDER BY minion LIMIT ?2";
        self.paged(query, |row| {
            Ok((
                row.text(0)?.parse()?,
                MinionSession { number: row.int(1)?, master: row.optional_int(2)?.map(MasterId) },
            ))
        })
    }

    /// Removes this master's oldest [`Write::QueueEvent`], and gives it with its time. Nobody gets an event twice.
    pub fn take_event(&self) -> Result<Option<(Timestamp, Vec<u8>)>, StoreError> {
        let oldest = sql!("SELECT id FROM events WHERE master = ?1 ORDER BY id LIMIT 1", self.id());
        let Some(id) = self.rows(oldest, |row| row.int(0))?.pop() else { return Ok(None) };
        let take = [sql!("DELETE FROM events WHERE id = ?1 RETURNING created, event", id)];
        self.checked(self.as_member(|transaction| {
            transaction.run(&take)?.pop().map(|row| Ok((row.time(0)?, row.blob(1)?.to_vec()))).transpose()
        }))
    }

    pub(crate) fn commit(&self, mut statements: Vec<Statement>, writes: &[Write]) -> Result<(), Failure> {
        if writes.iter().any(|write| matches!(write, Write::PruneExpired(_))) {
            statements.push(sql!("DELETE FROM sessions s WHERE NOT EXISTS (SELECT FROM keys WHERE minion = s.minion)"));
        }
        let notices: Vec<_> = writes.iter().filter_map(Write::notice).collect();
        if !notices.is_empty() {
            statements.push(broadcast(&notices, self.id())?);
        }
        // Once for the whole batch, since each commit that notifies takes a lock on the whole server.
        if !notices.is_empty()
            || writes.iter().any(|write| matches!(write, Write::PeerMessages(..) | Write::Alive { is_news: true, .. }))
        {
            statements.push(wake_up(self.id()));
        }
        self.as_member(|transaction| transaction.run(&statements).map(drop))
    }

    /// A transaction that renews the lease, and so fails if another master has taken this one's place.
    fn as_member<T>(&self, mut work: impl FnMut(&mut Transaction<'_>) -> Result<T, Failure>) -> Result<T, Failure> {
        self.database.transact(|transaction| {
            if transaction.run(&[self.renewal()])?.is_empty() && self.id().is_some() {
                return Err("this master was silent for too long, and another has taken over its jobs".into());
            }
            work(transaction)
        })
    }

    fn renewal(&self) -> Statement {
        sql!("UPDATE masters SET seen = microseconds_now() WHERE id = ?1 RETURNING id", self.id())
    }

    fn rows<T>(&self, query: Statement, read: impl FnMut(&Row) -> Result<T, Failure>) -> Result<Vec<T>, StoreError> {
        self.checked(self.database.query_promptly(&[query]).and_then(|rows| rows.iter().map(read).collect()))
    }

    fn paged<T>(&self, query: &'static str, read: impl Fn(&Row) -> Result<T, Failure>) -> Result<Vec<T>, StoreError> {
        let rows = Pages::of_small_rows(query, cells![]).rows(|page| self.database.query_promptly(&[page]));
        self.checked(rows.map(|row| read(&row?)).collect())
    }

    fn checked<T>(&self, result: Result<T, Failure>) -> Result<T, StoreError> {
        result.map_err(|failure| self.database.error(failure))
    }
}

pub(crate) fn broadcast(notices: &[Notice], sender: Option<MasterId>) -> Result<Statement, Failure> {
    let post =
        "INSERT INTO mail (recipient, is_notice, body) SELECT id, 1, ?1 FROM masters WHERE id IS DISTINCT FROM ?2";
    Ok(sql!(post, data(&notices)?, sender))
}

pub(crate) fn wake_up(sender: Option<MasterId>) -> Statement {
    sql!("SELECT 1 FROM pg_notify('natron', ?1::bigint::text)", sender)
}

fn only(mut rows: Vec<Row>) -> Result<Row, Failure> {
    rows.pop().ok_or_else(|| "a query gave no row".into())
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX / 2)
}
