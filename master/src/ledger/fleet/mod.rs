//! Which minions are connected, and what each last said about itself.

mod sessions;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use natron_bus::minion::{FromMaster, Report};
use natron_bus::{PublicKey, Sender};
use natron_config::MasterConfig;
use natron_model::MinionId;
use natron_secrets::Secrets;
use natron_store::{ApprovalWrite, MinionRecord, Session, Store, StoreError, Write};
use natron_value::Map;

use super::{Batch, HeldReport};
use crate::secret_grains;

/// How many `natron-call` processes of one minion may be connected at a time.
const MAX_CALLERS: usize = 32;
/// Those, the daemon, and a few connections that have not yet said which they are.
const MAX_CONNECTIONS: usize = MAX_CALLERS + 8;

/// An authenticated connection.
#[derive(Clone)]
pub struct Link {
    pub minion: MinionId,
    pub key: PublicKey,
    pub sender: Sender<FromMaster>,
}

pub struct Fleet {
    members: HashMap<MinionId, Member>,
    secret_keys: Vec<String>,
    /// Since the roster was last made.
    pub(super) has_new_reports: Cell<bool>,
}

#[derive(Default)]
struct Member {
    report: Option<HeldReport>,
    last_seen: Option<Timestamp>,
    daemon: Option<Link>,
    callers: Vec<Link>,
    /// This master's own while there is a `daemon`.
    session: Session,
    seats: Arc<()>,
}

impl Member {
    fn links(&self) -> impl Iterator<Item = &Link> {
        self.daemon.iter().chain(&self.callers)
    }

    /// Ends the daemon's session here, if it has one.
    fn let_go(&mut self, batch: &mut Batch) {
        if let Some(Link { minion, .. }) = self.daemon.take()
            && self.session.master.take().is_some()
        {
            batch.write(Write::Session(minion, self.session));
        }
    }
}

impl Fleet {
    pub(super) fn load(config: &MasterConfig, store: &Store) -> Result<Fleet, StoreError> {
        let mut fleet = Fleet {
            members: HashMap::new(),
            secret_keys: config.common.secret_keys.clone(),
            has_new_reports: true.into(),
        };
        fleet.read_reports(store, None).map(|()| fleet)
    }

    /// A minion that is connected here keeps its report, which is not redacted. `None` is all minions.
    pub(super) fn read_reports(&mut self, store: &Store, ids: Option<&[MinionId]>) -> Result<(), StoreError> {
        self.has_new_reports.set(true);
        store.minions(ids, |MinionRecord { minion, grains, opts, last_seen }| {
            let member = self.members.entry(minion).or_default();
            if member.daemon.is_none() {
                (member.report, member.last_seen) = (Some(HeldReport::new(&Report { grains, opts })), Some(last_seen));
            }
        })
    }

    /// The connection that takes the minion's jobs, if this master holds it.
    pub fn daemon(&self, minion: &MinionId) -> Option<&Sender<FromMaster>> {
        self.members.get(minion)?.daemon.as_ref().map(|daemon| &daemon.sender)
    }

    /// To any master.
    pub fn is_connected(&self, minion: &MinionId) -> bool {
        self.members.get(minion).is_some_and(|member| member.daemon.is_some() || member.session.master.is_some())
    }

    /// Whether `link` is that connection, and not one that has been replaced or cut off.
    pub fn is_daemon(&self, link: &Link) -> bool {
        self.daemon(&link.minion).is_some_and(|daemon| daemon.is_same_connection(&link.sender))
    }

    pub fn report(&self, minion: &MinionId) -> Option<&HeldReport> {
        self.members.get(minion)?.report.as_ref()
    }

    /// A sentence on when a minion that is not connected last was.
    pub fn whereabouts(&self, minion: &MinionId, now: Timestamp) -> String {
        match self.members.get(minion).and_then(|member| member.last_seen) {
            Some(seen) => {
                let ago = jiff::SignedDuration::from_secs(now.duration_since(seen).as_secs().max(0));
                format!("It was last seen {} UTC, {ago:#} ago.", seen.strftime("%F %T"))
            }
            None => "It has never connected.".to_owned(),
        }
    }

    /// Counts a connection of the minion's for as long as the returned value lives.
    pub fn seat(&mut self, minion: MinionId) -> anyhow::Result<Arc<()>> {
        let seats = &self.members.entry(minion).or_default().seats;
        anyhow::ensure!(
            Arc::strong_count(seats) <= MAX_CONNECTIONS,
            "it has its limit of {MAX_CONNECTIONS} connections"
        );
        Ok(seats.clone())
    }

    /// Returns whether there was room.
    pub(super) fn attach(&mut self, link: &Link, is_daemon: bool) -> bool {
        let member = self.members.entry(link.minion.clone()).or_default();
        if is_daemon {
            if let Some(earlier) = member.daemon.replace(link.clone()) {
                tracing::warn!("{} connected again; if this repeats, two hosts share its key", link.minion);
                earlier.sender.close();
            }
        } else if member.callers.len() < MAX_CALLERS {
            member.callers.push(link.clone());
        } else {
            tracing::warn!("{} has its limit of {MAX_CALLERS} natron-call connections", link.minion);
            return false;
        }
        true
    }

    /// Returns whether the minion is now without a daemon's connection.
    pub(super) fn detach(&mut self, batch: &mut Batch, link: &Link) -> bool {
        let was_daemon = self.is_daemon(link);
        let Some(member) = self.members.get_mut(&link.minion) else { return false };
        member.callers.retain(|caller| !caller.sender.is_same_connection(&link.sender));
        if was_daemon {
            member.let_go(batch);
            member.last_seen = Some(batch.now);
            batch.write(Write::Seen(link.minion.clone(), batch.now));
        }
        was_daemon
    }

    pub fn update(&mut self, batch: &mut Batch, minion: &MinionId, held: HeldReport) {
        self.has_new_reports.set(true);
        let report = held.unpack();
        let (mut secrets, mut opts) = (Secrets::new(&report.secret_keys(&self.secret_keys)), report.opts.clone());
        // That setting has a secret's name itself, and as asterisks it would match every key.
        let patterns: Map = opts.remove("secret_keys").map(|keys| ("secret_keys", keys)).into_iter().collect();
        let grains = secret_grains::redacted(&secrets, &report.grains);
        secrets.learn(&opts);
        let mut opts = secrets.redactor().map(&opts);
        opts.update(&patterns);
        batch.write(Write::PutMinion(MinionRecord { minion: minion.clone(), grains, opts, last_seen: batch.now }));
        batch.write(Write::Approval(minion.clone(), ApprovalWrite::Refused(None)));
        let member = self.members.entry(minion.clone()).or_default();
        (member.report, member.last_seen) = (Some(held), Some(batch.now));
        // Other masters target by the stored grains, so a minion whose report was not stored has to bring it again.
        if let Some(daemon) = member.daemon.clone().filter(|_| member.session.master.is_some()) {
            batch.finally(move |committed| {
                if committed.is_err() {
                    daemon.sender.close();
                }
            });
        }
    }

    /// Cuts the minion off without waiting for the commit, and drops what is known of it.
    pub(super) fn forget(&mut self, batch: &mut Batch, minion: &MinionId) {
        self.cut_off(batch, minion);
        batch.write(Write::ForgetMinion(minion.clone()));
    }

    pub(super) fn cut_off(&mut self, batch: &mut Batch, minion: &MinionId) {
        self.has_new_reports.set(true);
        let mut member = self.members.remove(minion).unwrap_or_default();
        member.links().for_each(|link| link.sender.close());
        member.let_go(batch);
    }

    pub(super) fn has_link(&self, minion: &MinionId, is_meant: impl Fn(PublicKey) -> bool) -> bool {
        self.members.get(minion).is_some_and(|member| member.links().any(|link| is_meant(link.key)))
    }

    pub(super) fn close_connections(&self, is_meant: impl Fn(&MinionId, PublicKey) -> bool) {
        let links = self.members.values().flat_map(Member::links);
        links.filter(|link| is_meant(&link.minion, link.key)).for_each(|link| link.sender.close());
    }

    /// So that "last seen" is nearly right after the master itself was away.
    pub(super) fn note_seen(&self, batch: &mut Batch) {
        self.held_here().into_iter().for_each(|minion| batch.write(Write::Seen(minion, batch.now)));
    }
}
