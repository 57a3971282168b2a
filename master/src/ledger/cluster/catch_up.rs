//! Taking in what the other masters have done since the last batch.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use natron_bus::minion::FromMaster;
use natron_model::MinionId;
use natron_store::{Cluster, Inheritance, Mail, Member, MinionSession, News, Notice, StoreError, Write};

use super::{Contact, Membership, PeerMessage};
use crate::ledger::{Batch, Ledger};

/// The mail, sorted by what is to be done about it.
#[derive(Default)]
struct Sorted {
    forgotten: BTreeSet<MinionId>,
    keys: BTreeSet<MinionId>,
    reports: BTreeSet<MinionId>,
    /// The latest session of each minion.
    sessions: HashMap<MinionId, MinionSession>,
    messages: Vec<PeerMessage>,
}

impl Ledger {
    pub(super) fn catch_up(
        &mut self,
        batch: &mut Batch,
        membership: &mut Membership,
        cluster: &Cluster,
    ) -> Result<(), StoreError> {
        let News { mail, has_more_mail, members, jobs } = cluster.news()?;
        let (inheritances, has_lost_peers) = membership.review_peers(members, cluster)?;
        let listeners = membership.peers.values().filter(|peer| peer.is_listening).map(|peer| peer.id);
        batch.cluster.listeners = listeners.collect();
        batch.cluster.reactor_tags = membership.reactor_tags.clone();
        if !mail.is_empty() {
            batch.write(Write::MailRead(mail.iter().map(|(id, _)| *id).collect()));
        }
        batch.cluster.has_more_mail = has_more_mail;
        let Sorted { forgotten, keys, reports, sessions, messages } = membership.sort(mail);

        for minion in &forgotten {
            self.fleet.cut_off(batch, minion);
        }
        self.read_keys(batch, keys.into_iter().collect())?;
        self.jobs.note_others(jobs.into_iter().filter(|(_, master)| Some(*master) != cluster.id()))?;

        // A minion's arrival must count before what it said, and its departure after.
        let is_held =
            |session: &MinionSession| session.master.is_some_and(|master| membership.peers.contains_key(&master));
        let (arrivals, departures): (Vec<_>, Vec<_>) = sessions.into_iter().partition(|(_, session)| is_held(session));
        for (minion, session) in arrivals {
            if self.fleet.note_session(batch.now, &minion, session) {
                self.jobs.connected_elsewhere(batch, &self.fleet, &minion);
            }
        }
        if !reports.is_empty() {
            self.fleet.read_reports(&self.store, Some(&Vec::from_iter(reports)))?;
        }
        for message in messages {
            self.take_peer_message(batch, message);
        }
        let mut gone = Vec::from_iter(forgotten);
        for (minion, session) in departures {
            if self.fleet.note_session(batch.now, &minion, MinionSession { master: None, ..session }) {
                gone.push(minion);
            }
        }
        if has_lost_peers {
            gone.extend(self.fleet.end_sessions(batch.now, |master| !membership.peers.contains_key(&master)));
        }
        for minion in gone.iter().filter(|minion| !self.fleet.is_connected(minion)) {
            self.jobs.disconnected(batch, &self.fleet, minion);
        }
        inheritances.into_iter().try_for_each(|inheritance| self.jobs.inherit(batch, &self.fleet, inheritance))
    }

    fn read_keys(&mut self, batch: &mut Batch, minions: Vec<MinionId>) -> Result<(), StoreError> {
        if !minions.is_empty() {
            self.keys.replace(batch, &minions, self.store.keys_of(&minions)?);
        }
        for minion in &minions {
            if self.fleet.has_link(minion, |key| !self.keys.is_accepted(minion, key)) {
                self.fleet.forget(batch, minion);
                self.jobs.disconnected(batch, &self.fleet, minion);
            }
        }
        Ok(())
    }

    fn take_peer_message(&mut self, batch: &mut Batch, message: PeerMessage) {
        // For a minion that has moved on, the job's master will hear of the new session and write again.
        let mut pass_on = |minion: &MinionId, message| self.fleet.daemon(minion).map(|it| batch.send(it, message));
        match message {
            PeerMessage::Offer { offer, minions } => {
                for minion in &minions {
                    pass_on(minion, FromMaster::Offer(offer.clone()));
                }
            }
            // A permission to start that has waited here while the minion ran the job elsewhere must not reach it.
            PeerMessage::ToMinion { minion, session, message } => {
                if session == self.fleet.session_number(&minion) {
                    pass_on(&minion, message);
                }
            }
            PeerMessage::FromMinion { minion, session, jid, news } => {
                if session >= self.fleet.session_number(&minion) && self.keys.accepted_key(&minion).is_some() {
                    self.hear_from_peer(batch, &minion, jid, news);
                }
            }
            PeerMessage::Halt { jid, halt } => self.heed(batch, &jid, halt),
            PeerMessage::Event(event) => batch.publish_locally(event),
        }
    }
}

impl Membership {
    /// Takes the place of those whose leases have run out. Returns what they left, and whether any master has gone.
    fn review_peers(
        &mut self,
        members: Vec<Member>,
        cluster: &Cluster,
    ) -> Result<(Vec<Inheritance>, bool), StoreError> {
        let mut peers = HashMap::new();
        let mut inheritances = Vec::new();
        let watched = self.watch();
        for peer in members.into_iter().filter(|member| Some(member.id) != cluster.id()) {
            // After the database itself was away, everybody gets a whole lease to come back.
            if watched > peer.lease
                && peer.silent_for > peer.lease
                && let Some(inheritance) = cluster.replace(peer.id)?
            {
                tracing::warn!("the master {} is gone; taking over its {} jobs", peer.name, inheritance.jobs.len());
                inheritances.push(inheritance);
            } else {
                peers.insert(peer.id, peer);
            }
        }
        let before = std::mem::replace(&mut self.peers, peers);
        let gone: Vec<_> = before.values().filter(|peer| !self.peers.contains_key(&peer.id)).collect();
        gone.iter().for_each(|peer| self.postbox.forget(&peer.mail_key));
        Ok((inheritances, !gone.is_empty()))
    }

    /// How long this master has watched the others without a gap. A database that only stalls makes everybody look silent, too.
    fn watch(&mut self) -> Duration {
        let Contact::Kept { since, until } = &mut self.contact else { return Duration::ZERO };
        let now = Instant::now();
        if now - std::mem::replace(until, now) > self.lease / 2 {
            *since = now;
        }
        now - *since
    }

    fn sort(&mut self, mail: Vec<(i64, Mail)>) -> Sorted {
        let mut sorted = Sorted::default();
        for (_, mail) in mail {
            match mail {
                Mail::Notices(notices) => notices.into_iter().for_each(|notice| self.sort_notice(notice, &mut sorted)),
                Mail::Messages(parcel) => match self.postbox.open(parcel) {
                    Ok(messages) => sorted.messages.extend(messages),
                    Err(error) => tracing::error!("dropping mail from another master: {error}"),
                },
            }
        }
        sorted
    }

    fn sort_notice(&mut self, notice: Notice, sorted: &mut Sorted) {
        match notice {
            Notice::Keys(minion) => drop(sorted.keys.insert(minion)),
            Notice::Report(minion) => drop(sorted.reports.insert(minion)),
            Notice::Forgotten(minion) => drop(sorted.forgotten.insert(minion)),
            Notice::Session(minion, session) => {
                let latest = sorted.sessions.entry(minion).or_default();
                if session.number >= latest.number {
                    *latest = session;
                }
            }
            Notice::Everything => self.contact = Contact::Due,
        }
    }
}
