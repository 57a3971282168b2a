//! Being one of several masters on a database, which is all that they share.
//!
//! Each minion is *held* by the master that it is connected to, and each job is *delivered* by one master, at first the
//! one that took the order. Between the two, messages travel as letters, in the same commit as the change that caused
//! them. Before each batch the ledger catches up with its mail.
//!
//! Every commit renews this master's lease. Once that has run out, another master takes over its jobs, and the store
//! refuses its commits. After any failed commit it is *cut off*: it refuses everything until it has joined again and
//! read its state back.

mod catch_up;
mod letters;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use natron_config::MasterConfig;
use natron_model::MinionId;
use natron_store::{Cluster, MasterId, Member, Session, Store, StoreError, Write};

pub use self::letters::Letter;
use self::letters::Postbox;
use super::{Batch, Jobs, Ledger};

/// How often a master that is cut off tries to join again.
const RETRY: Duration = Duration::from_millis(250);

pub struct Membership {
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
    arrears: Vec<Write>,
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
    pub fn new(config: &MasterConfig) -> anyhow::Result<Membership> {
        let host = nix::sys::utsname::uname()?.nodename().to_string_lossy().into_owned();
        Ok(Membership {
            name: format!("{host}:{}", config.listen.port()),
            // Longer than its minions take to give it up and connect elsewhere.
            lease: (config.heartbeat_interval.saturating_mul(5))
                .clamp(Duration::from_secs(3), Duration::from_secs(300)),
            postbox: Postbox::new()?,
            peers: HashMap::new(),
            reactor_tags: config.reactor.rules.iter().map(|rule| rule.tags.clone()).collect(),
            contact: Contact::Due,
            renewed: None,
            arrears: Vec::new(),
        })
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

    /// Turns the batch's letters into writes, and renews the lease if that is due.
    fn post(&mut self, batch: &mut Batch) {
        for (recipient, letters) in batch.take_letters() {
            let Some(peer) = self.peers.get(&recipient) else { continue };
            match self.postbox.seal(peer.mail_key, &letters) {
                Ok(parcels) => parcels.into_iter().for_each(|parcel| batch.write(Write::Letter(recipient, parcel))),
                Err(error) => tracing::error!("cannot write to the master {}: {error}", peer.name),
            }
        }
        let is_listening = batch.has_local_listeners();
        let is_news = self.renewed.is_none_or(|(_, said)| said != is_listening);
        if is_news || self.renewed.is_some_and(|(time, _)| time.elapsed() > self.lease / 10) {
            batch.write(Write::Alive { is_listening, is_news });
            self.renewed = Some((Instant::now(), is_listening));
        }
    }
}

impl Ledger {
    /// Comes before a batch's changes. If it fails, so will the batch.
    pub(super) fn prepare_in_cluster(&mut self, batch: &mut Batch) {
        let store = self.store.clone();
        let (Some(cluster), Some(mut membership)) = (store.cluster(), self.membership.take()) else { return };
        let joined = match &membership.contact {
            Contact::Kept { .. } => Ok(()),
            Contact::Lost { tried, reason, .. } if tried.elapsed() < RETRY => {
                batch.doom(reason.clone());
                self.membership = Some(membership);
                return;
            }
            Contact::Due | Contact::Lost { .. } => self.join(batch, &mut membership, &store, cluster),
        };
        if let Err(error) = joined.and_then(|()| self.catch_up(batch, &mut membership, cluster)) {
            membership.lose_contact(error.clone());
            batch.doom(error);
        }
        self.membership = Some(membership);
    }

    pub(super) fn commit_in_cluster(&mut self, mut batch: Batch) {
        let Some(membership) = &mut self.membership else { return };
        membership.post(&mut batch);
        let arrears = batch.take_arrears();
        let Err(error) = batch.commit(&self.store) else { return };
        membership.arrears.extend(arrears);
        if !matches!(membership.contact, Contact::Lost { .. }) {
            membership.lose_contact(error);
        }
        self.jobs.forget_all();
        // Another master may still have the database, and this one no longer knows whose keys are good.
        if matches!(membership.contact, Contact::Lost { since, .. } if since.elapsed() > membership.lease) {
            self.fleet.close_connections(|_, _| true);
        }
    }

    pub(super) fn other_masters(&self) -> Vec<MasterId> {
        self.membership.iter().flat_map(|membership| membership.peers.keys().copied()).collect()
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
            batch.write(Write::Session(minion, Session { number, master: None }));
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
        self.jobs.take_slot(own.first().map_or(0, |own| own.slot));
        self.jobs.enquire(batch, &self.fleet, |_| true);
        membership.arrears.drain(..).for_each(|write| batch.insist_on(write));
        let now = Instant::now();
        (membership.contact, membership.renewed) = (Contact::Kept { since: now, until: now }, None);
        Ok(())
    }

    /// Tells the other masters that this one holds the minion from now on.
    pub(super) fn open_session(&mut self, batch: &mut Batch, minion: &MinionId) {
        if let Some(number) = batch.session_number(&self.store) {
            let master = self.store.cluster().and_then(Cluster::id);
            self.fleet.open_session(batch, minion, Session { number, master });
        }
    }
}
