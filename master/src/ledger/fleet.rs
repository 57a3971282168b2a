//! Which minions are connected, and what each last said about itself.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use natron_bus::minion::{FromMaster, MinionReport};
use natron_bus::{PublicKey, Sender};
use natron_config::MasterConfig;
use natron_model::MinionId;
use natron_secrets::Secrets;
use natron_store::{ApprovalWrite, MinionRecord, Store, StoreError, Write};

use super::cluster::Holder;
use super::{Batch, HeldReport};

/// How many `natron-call` processes of one minion may be connected at a time.
const MAX_CALLERS: usize = 32;
/// Room for the callers, the daemon, and a few connections that have not yet said which they are.
const MAX_CONNECTIONS: usize = MAX_CALLERS + 8;

/// An authenticated connection.
#[derive(Clone)]
pub struct Link {
    pub minion: MinionId,
    pub key: PublicKey,
    pub sender: Sender<FromMaster>,
}

pub struct Fleet {
    pub(super) members: HashMap<MinionId, FleetMember>,
    secret_keys: Vec<String>,
    /// Whether a report has changed since the roster was last made.
    pub(super) has_new_reports: Cell<bool>,
}

#[derive(Default)]
pub(super) struct FleetMember {
    report: Option<HeldReport>,
    pub last_seen: Option<Timestamp>,
    pub daemon: Option<Link>,
    callers: Vec<Link>,
    pub holder: Holder,
    seats: Arc<()>,
}

impl FleetMember {
    fn links(&self) -> impl Iterator<Item = &Link> {
        self.daemon.iter().chain(&self.callers)
    }

    fn drop_daemon(&mut self, batch: &mut Batch) {
        if let Some(link) = self.daemon.take() {
            self.holder.release(batch, link.minion);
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
                let report = MinionReport { grains: grains.into_inner(), opts: opts.into_inner() };
                member.report = Some(HeldReport::new(&report));
                member.last_seen = Some(last_seen);
            }
        })
    }

    /// The connection that takes the minion's jobs, if this master holds it.
    pub fn daemon(&self, minion: &MinionId) -> Option<&Sender<FromMaster>> {
        self.members.get(minion)?.daemon.as_ref().map(|daemon| &daemon.sender)
    }

    /// Sends a message to the minion, wherever it is connected.
    pub fn tell(&self, batch: &mut Batch, minion: &MinionId, message: FromMaster) {
        match self.daemon(minion) {
            Some(daemon) => batch.send(daemon, message),
            None => self.tell_elsewhere(batch, minion, message),
        }
    }

    pub fn held_here(&self) -> Vec<MinionId> {
        self.members.iter().filter(|(_, member)| member.daemon.is_some()).map(|(id, _)| id.clone()).collect()
    }

    /// Whether it is connected to any master.
    pub fn is_connected(&self, minion: &MinionId) -> bool {
        self.members.get(minion).is_some_and(|member| member.daemon.is_some() || member.holder.exists())
    }

    /// Whether `link` is the daemon's current connection, and not one that has been replaced or cut off.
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
            member.drop_daemon(batch);
            member.last_seen = Some(batch.now);
            batch.write(Write::Seen(link.minion.clone(), batch.now));
        }
        was_daemon
    }

    pub fn update(&mut self, batch: &mut Batch, minion: &MinionId, held: HeldReport) {
        self.has_new_reports.set(true);
        let report = held.unpack();
        let rules = Secrets::new(&report.secret_keys(&self.secret_keys));
        let grains = natron_secrets::grains::redacted(&rules, &report.grains);
        let opts = natron_secrets::grains::redacted_config(&rules, &report.opts);
        batch.write(Write::PutMinion(MinionRecord { minion: minion.clone(), grains, opts, last_seen: batch.now }));
        batch.write(crate::approval::stored(&self.secret_keys, minion, ApprovalWrite::Refused(None)));
        let member = self.members.entry(minion.clone()).or_default();
        member.report = Some(held);
        member.last_seen = Some(batch.now);
        member.require_stored_report(batch);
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
        member.drop_daemon(batch);
    }

    pub(super) fn has_link(&self, minion: &MinionId, is_meant: impl Fn(PublicKey) -> bool) -> bool {
        self.members.get(minion).is_some_and(|member| member.links().any(|link| is_meant(link.key)))
    }

    pub(super) fn close_connections(&self, is_meant: impl Fn(&MinionId, PublicKey) -> bool) {
        let links = self.members.values().flat_map(FleetMember::links);
        links.filter(|link| is_meant(&link.minion, link.key)).for_each(|link| link.sender.close());
    }

    /// Records who is connected, so that "last seen" is nearly right after the master itself was away.
    pub(super) fn note_seen(&self, batch: &mut Batch) {
        self.held_here().into_iter().for_each(|minion| batch.write(Write::Seen(minion, batch.now)));
    }
}
