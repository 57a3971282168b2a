//! Being one of several masters on a database, which is all that they share.
//!
//! Each minion is *held* by the master that it is connected to, and each job is *delivered* by one master, at first the
//! one that took the order. Between the two, peer messages travel in the same commit as the change that caused
//! them. Before each batch the ledger catches up with its mail.
//!
//! Every commit renews this master's lease. Once that has run out, another master takes over its jobs, and the store
//! refuses its commits. After any failed commit it is *cut off*: it refuses everything until it has joined again and
//! read its state back.
//!
//! The rest of the master does not ask whether it is in a cluster. It calls what this module adds to the ledger, the
//! batch, the fleet and the jobs, and the `services`. All of that does nothing on a master that is alone.

mod batch;
mod catch_up;
mod lead;
mod messages;
mod others;
mod routing;
mod services;
mod sessions;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use natron_config::MasterConfig;
use natron_model::MinionId;
use natron_store::{Cluster, MasterId, Member, MinionSession, Store, StoreError, Write};

pub(super) use self::batch::ClusterBatch;
pub use self::lead::Term;
use self::messages::{PeerMessage, Postbox};
pub(super) use self::others::OtherMasters;
pub use self::services::{EventQueue, describe_masters, is_shared, resign, shared_key};
pub(super) use self::sessions::Holder;
use super::{Batch, Jobs, Ledger};

/// How often a master that is cut off tries to join again.
const RETRY: Duration = Duration::from_millis(250);

pub(super) struct Membership {
    name: String,
    lease: Duration,
    postbox: Postbox,
    /// The other masters.
    peers: HashMap<MasterId, Member>,
    /// The tags that the reactor wants.
    reactor_tags: Arc<[String]>,
    contact: Contact,
    /// When it last renewed its lease, and whether it then said that it listens for events.
    renewed: Option<(Instant, bool)>,
    /// What failed commits have left to be written.
    pending_writes: Vec<Write>,
    /// Makes the ledger start a batch, which catches up with the mail.
    start_batch: Arc<dyn Fn() + Send + Sync>,
    event_queue: Option<EventQueue>,
}

enum Contact {
    /// It has to join, and read its state from the store.
    Due,
    Kept {
        /// From when until when it has watched the other masters without a gap.
        since: Instant,
        until: Instant,
    },
    Lost {
        since: Instant,
        at: Timestamp,
        tried: Instant,
        reason: StoreError,
    },
}

impl Membership {
    /// `None` for a master that is alone.
    pub(super) fn of(config: &MasterConfig, store: &Store) -> anyhow::Result<Option<Membership>> {
        if !is_shared(store) {
            return Ok(None);
        }
        let host = nix::sys::utsname::uname()?.nodename().to_string_lossy().into_owned();
        Ok(Some(Membership {
            name: format!("{host}:{}", config.listen.port()),
            // Longer than its minions take to give it up and connect elsewhere.
            lease: (config.heartbeat_interval.saturating_mul(5))
                .clamp(Duration::from_secs(3), Duration::from_secs(300)),
            postbox: Postbox::new()?,
            peers: HashMap::new(),
            reactor_tags: config.reactor.rules.iter().map(|rule| rule.tags.clone()).collect(),
            contact: Contact::Due,
            renewed: None,
            pending_writes: Vec::new(),
            start_batch: Arc::new(|| ()),
            event_queue: None,
        }))
    }

    fn lose_contact(&mut self, reason: StoreError) {
        let tried = Instant::now();
        let (since, at) = match &self.contact {
            Contact::Lost { since, at, .. } => (*since, *at),
            _ => {
                tracing::error!("lost the database, and will take no jobs until it is back: {reason}");
                (tried, Timestamp::now())
            }
        };
        self.contact = Contact::Lost { since, at, tried, reason };
    }

    /// Turns the batch's peer messages into writes, and renews the lease if that is due.
    fn post(&mut self, batch: &mut Batch) {
        for (recipient, messages) in std::mem::take(&mut batch.cluster.messages) {
            let Some(peer) = self.peers.get(&recipient) else { continue };
            match self.postbox.seal(peer.mail_key, &messages) {
                Ok(parcels) => {
                    parcels.into_iter().for_each(|parcel| batch.write(Write::PeerMessages(recipient, parcel)))
                }
                Err(error) => tracing::error!("cannot write to the master {}: {error}", peer.name),
            }
        }
        let is_listening = batch.events.has_listeners();
        let is_news = self.renewed.is_none_or(|(_, said)| said != is_listening);
        if is_news || self.renewed.is_some_and(|(time, _)| time.elapsed() > self.lease / 10) {
            batch.write(Write::Alive { is_listening, is_news });
            self.renewed = Some((Instant::now(), is_listening));
        }
    }
}

impl Ledger {
    pub(super) fn connect_cluster(
        &mut self,
        start_batch: Arc<dyn Fn() + Send + Sync>,
        event_queue: Option<EventQueue>,
    ) {
        let (Some(cluster), Some(membership)) = (self.store.cluster(), &mut self.membership) else { return };
        membership.start_batch = start_batch.clone();
        membership.event_queue = event_queue;
        cluster.on_mail(move || start_batch());
    }

    /// Comes before a batch's changes. If it fails, so will the batch.
    pub(super) fn prepare_in_cluster(&mut self, batch: &mut Batch) {
        let store = self.store.clone();
        let (Some(cluster), Some(mut membership)) = (store.cluster(), self.membership.take()) else { return };
        let joined = match &membership.contact {
            Contact::Kept { .. } => Ok(()),
            Contact::Lost { tried, reason, .. } if tried.elapsed() < RETRY => {
                batch.cluster.abort(reason.clone());
                self.membership = Some(membership);
                return;
            }
            Contact::Due | Contact::Lost { .. } => self.join(batch, &mut membership, &store, cluster),
        };
        if let Err(error) = joined.and_then(|()| self.catch_up(batch, &mut membership, cluster)) {
            membership.lose_contact(error.clone());
            batch.cluster.abort(error);
        }
        self.membership = Some(membership);
    }

    /// Gives the batch back if this master is alone.
    pub(super) fn commit_in_cluster(&mut self, mut batch: Batch) -> Option<Batch> {
        let Some(membership) = &mut self.membership else { return Some(batch) };
        membership.post(&mut batch);
        let pending_writes = std::mem::take(&mut batch.cluster.pending_writes);
        let ClusterBatch { has_more_mail, has_queued_event, .. } = batch.cluster;
        let committed = batch.commit_to_shared(&self.store);
        if has_more_mail {
            (membership.start_batch)();
        }
        if has_queued_event {
            membership.event_queue.iter().for_each(EventQueue::wake);
        }
        if let Err(error) = committed {
            self.cut_off(error, pending_writes);
        }
        None
    }

    fn cut_off(&mut self, error: StoreError, pending_writes: Vec<Write>) {
        let Some(membership) = &mut self.membership else { return };
        membership.pending_writes.extend(pending_writes);
        if !matches!(membership.contact, Contact::Lost { .. }) {
            membership.lose_contact(error);
        }
        self.jobs.forget_all();
        // Another master may still have the database, and this one no longer knows whose keys are good.
        if matches!(membership.contact, Contact::Lost { since, .. } if since.elapsed() > membership.lease) {
            self.fleet.close_connections(|_, _| true);
        }
    }

    /// Why this master can do nothing for now.
    pub(super) fn outage(&self) -> Option<&StoreError> {
        if let Contact::Lost { reason, .. } = &self.membership.as_ref()?.contact { Some(reason) } else { None }
    }

    fn join(
        &mut self,
        batch: &mut Batch,
        membership: &mut Membership,
        store: &Arc<Store>,
        cluster: &Cluster,
    ) -> Result<(), StoreError> {
        cluster.join(&membership.name, &membership.postbox.public, membership.lease)?;
        let (own, others): (Vec<_>, _) = cluster.members()?.into_iter().partition(|it| Some(it.id) == cluster.id());
        membership.peers = others.into_iter().map(|peer| (peer.id, peer)).collect();

        self.keys = super::Keys::load(&self.config, store)?;
        self.fleet.close_connections(|minion, key| !self.keys.is_accepted(minion, key));
        // Whatever was on its way to or from this master's minions may be lost. A new session makes every job's master
        // say it again.
        for (minion, number) in self.fleet.replace_sessions(cluster.sessions()?, cluster.id()) {
            batch.write(Write::Session(minion, MinionSession { number, master: None }));
        }
        for minion in self.fleet.held_here() {
            self.open_session(batch, &minion);
        }
        self.fleet.read_reports(store, None)?;

        let mut last_alive = store.last_seen()?;
        if let Contact::Lost { at, .. } = membership.contact {
            tracing::warn!("the database is back");
            last_alive = Some(at);
        }
        self.jobs = Jobs::load(&self.config, store, &self.fleet, batch.now, last_alive)?;
        self.jobs.others.slot = Some(own.first().map_or(0, |own| own.slot));
        self.jobs.enquire(batch, &self.fleet, |_| true);
        membership.pending_writes.drain(..).for_each(|write| batch.insist_on(write));
        let now = Instant::now();
        membership.contact = Contact::Kept { since: now, until: now };
        membership.renewed = None;
        Ok(())
    }

    /// Tells the other masters that this one holds the minion from now on.
    pub(super) fn open_session(&mut self, batch: &mut Batch, minion: &MinionId) {
        if let Some(number) = batch.session_number(&self.store) {
            let master = self.store.cluster().and_then(Cluster::id);
            self.fleet.open_session(batch, minion, MinionSession { number, master });
        }
    }
}
