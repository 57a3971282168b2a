//! Which master holds each minion. A master without a cluster has no sessions.

use std::collections::HashMap;

use jiff::Timestamp;
use natron_bus::minion::FromMaster;
use natron_model::MinionId;
use natron_store::{MasterId, Session, Write};

use super::Fleet;
use crate::ledger::Batch;
use crate::ledger::cluster::Letter;

impl Fleet {
    /// The other master that holds the minion.
    pub fn other_master(&self, minion: &MinionId) -> Option<MasterId> {
        self.members.get(minion).filter(|member| member.daemon.is_none())?.session.master
    }

    /// Sends a message to the minion, wherever it is connected.
    pub fn tell(&self, batch: &mut Batch, minion: &MinionId, message: FromMaster) {
        if let Some(daemon) = self.daemon(minion) {
            batch.send(daemon, message);
        } else if let Some(master) = self.other_master(minion) {
            let session = self.session_number(minion);
            batch.post(master, Letter::ToMinion { minion: minion.clone(), session, message });
        }
    }

    pub fn held_here(&self) -> Vec<MinionId> {
        self.members.iter().filter(|(_, member)| member.daemon.is_some()).map(|(id, _)| id.clone()).collect()
    }

    pub(in crate::ledger) fn session_number(&self, minion: &MinionId) -> i64 {
        self.members.get(minion).map_or(0, |member| member.session.number)
    }

    pub(in crate::ledger) fn open_session(&mut self, batch: &mut Batch, minion: &MinionId, session: Session) {
        self.members.entry(minion.clone()).or_default().session = session;
        batch.write(Write::Session(minion.clone(), session));
    }

    /// Takes another master's word, unless a later session is known. A connection here that it replaces is closed.
    pub(in crate::ledger) fn note_session(&mut self, now: Timestamp, minion: &MinionId, session: Session) -> bool {
        let member = self.members.entry(minion.clone()).or_default();
        let is_news = session.number > member.session.number
            || (session.number == member.session.number && member.daemon.is_none());
        if is_news {
            member.daemon.take().inspect(|daemon| daemon.sender.close());
            (member.session, member.last_seen) = (session, Some(now));
        }
        is_news
    }

    /// Ends the sessions of masters that are gone, and returns their minions.
    pub(in crate::ledger) fn end_sessions(
        &mut self,
        now: Timestamp,
        is_gone: impl Fn(MasterId) -> bool,
    ) -> Vec<MinionId> {
        let mut ended = Vec::new();
        for (minion, member) in self.members.iter_mut().filter(|(_, member)| member.daemon.is_none()) {
            if member.session.master.take_if(|master| is_gone(*master)).is_some() {
                member.last_seen = Some(now);
                ended.push(minion.clone());
            }
        }
        ended
    }

    /// Goes by the store for all but the connections that are still good. Returns the sessions that the store takes for
    /// this master's, though they have ended.
    pub(in crate::ledger) fn replace_sessions(
        &mut self,
        stored: Vec<(MinionId, Session)>,
        own: Option<MasterId>,
    ) -> Vec<(MinionId, i64)> {
        let mut stored: HashMap<_, _> = stored.into_iter().collect();
        for minion in stored.keys() {
            self.members.entry(minion.clone()).or_default();
        }
        let mut ended = Vec::new();
        for (minion, member) in &mut self.members {
            let session = stored.remove(minion).unwrap_or_default();
            if session.number > member.session.number {
                member.daemon.take().inspect(|daemon| daemon.sender.close());
            }
            member.session = session;
            if member.daemon.is_none() && member.session.master.take_if(|master| Some(*master) == own).is_some() {
                ended.push((minion.clone(), session.number));
            }
        }
        ended
    }
}
