//! Which master holds each minion. A master without a cluster has no sessions.

use std::collections::HashMap;

use jiff::Timestamp;
use natron_model::MinionId;
use natron_store::{MasterId, MinionSession, Write};

use crate::ledger::fleet::FleetMember;
use crate::ledger::{Batch, Fleet};

/// The master that holds a minion, by its latest session. That is this master's while the daemon is connected here.
#[derive(Default)]
pub struct Holder {
    session: MinionSession,
}

impl Holder {
    pub fn exists(&self) -> bool {
        self.session.master.is_some()
    }

    /// Tells the other masters that the session here has ended.
    pub fn release(&mut self, batch: &mut Batch, minion: MinionId) {
        if self.session.master.take().is_some() {
            batch.write(Write::Session(minion, self.session));
        }
    }
}

impl FleetMember {
    /// Other masters target by the stored grains, so a minion whose report was not stored has to bring it again.
    pub fn require_stored_report(&self, batch: &mut Batch) {
        if let Some(daemon) = self.daemon.clone().filter(|_| self.holder.exists()) {
            batch.finally(move |committed| {
                if committed.is_err() {
                    daemon.sender.close();
                }
            });
        }
    }
}

impl Fleet {
    /// The other master that holds the minion.
    pub(super) fn other_master(&self, minion: &MinionId) -> Option<MasterId> {
        self.members.get(minion).filter(|member| member.daemon.is_none())?.holder.session.master
    }

    pub(super) fn session_number(&self, minion: &MinionId) -> i64 {
        self.members.get(minion).map_or(0, |member| member.holder.session.number)
    }

    pub(super) fn open_session(&mut self, batch: &mut Batch, minion: &MinionId, session: MinionSession) {
        self.members.entry(minion.clone()).or_default().holder.session = session;
        batch.write(Write::Session(minion.clone(), session));
    }

    /// Takes another master's word, unless a later session is known. A connection here that it replaces is closed.
    pub(super) fn note_session(&mut self, now: Timestamp, minion: &MinionId, session: MinionSession) -> bool {
        let member = self.members.entry(minion.clone()).or_default();
        let is_news = session.number > member.holder.session.number
            || (session.number == member.holder.session.number && member.daemon.is_none());
        if is_news {
            member.daemon.take().inspect(|daemon| daemon.sender.close());
            member.holder.session = session;
            member.last_seen = Some(now);
        }
        is_news
    }

    /// Ends the sessions of masters that are gone, and returns their minions.
    pub(super) fn end_sessions(&mut self, now: Timestamp, is_gone: impl Fn(MasterId) -> bool) -> Vec<MinionId> {
        let mut ended = Vec::new();
        for (minion, member) in self.members.iter_mut().filter(|(_, member)| member.daemon.is_none()) {
            if member.holder.session.master.take_if(|master| is_gone(*master)).is_some() {
                member.last_seen = Some(now);
                ended.push(minion.clone());
            }
        }
        ended
    }

    /// Goes by the store for all but the connections that are still good. Returns the sessions that the store takes for
    /// this master's, though they have ended.
    pub(super) fn replace_sessions(
        &mut self,
        stored: Vec<(MinionId, MinionSession)>,
        own: Option<MasterId>,
    ) -> Vec<(MinionId, i64)> {
        let mut stored: HashMap<_, _> = stored.into_iter().collect();
        for minion in stored.keys() {
            self.members.entry(minion.clone()).or_default();
        }
        let mut ended = Vec::new();
        for (minion, member) in &mut self.members {
            let session = stored.remove(minion).unwrap_or_default();
            if session.number > member.holder.session.number {
                member.daemon.take().inspect(|daemon| daemon.sender.close());
            }
            member.holder.session = session;
            if member.daemon.is_none() && member.holder.session.master.take_if(|master| Some(*master) == own).is_some()
            {
                ended.push((minion.clone(), session.number));
            }
        }
        ended
    }
}
