//! Minions' keys, from enrolment to deletion.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use natron_bus::PublicKey;
use natron_bus::client::{KeyAction, KeyEntry};
use natron_bus::minion::Admission;
use natron_config::MasterConfig;
use natron_model::{KeyState, MinionId};
use natron_store::{KeyRecord, Store, StoreError, Write};
use tokio::sync::oneshot;

use super::Batch;
use crate::autosign::KeyVerdict;

pub struct Keys {
    /// The key that holds each id.
    holders: BTreeMap<MinionId, (PublicKey, KeyState)>,
    /// The latest other key that asked for an id.
    denied: BTreeMap<MinionId, PublicKey>,
    /// At most one connection per pending key waits for the operator.
    waiting: HashMap<MinionId, oneshot::Sender<Admission>>,
    pending: usize,
    max_pending: usize,
    /// Whether a key has changed since the roster was last made.
    pub(super) has_changed: Cell<bool>,
}

pub enum Enrolment {
    Decided(Admission),
    /// The receiver fails if the key is deleted, or another connection takes over the wait.
    Pending(oneshot::Receiver<Admission>),
}

impl Keys {
    pub(super) fn load(config: &MasterConfig, store: &Store) -> Result<Keys, StoreError> {
        let mut keys = Keys {
            holders: BTreeMap::new(),
            denied: BTreeMap::new(),
            waiting: HashMap::new(),
            pending: 0,
            max_pending: config.max_pending_keys,
            has_changed: true.into(),
        };
        for KeyRecord { minion, state, public_key } in store.keys()? {
            keys.remember(KeyEntry { id: minion, key: PublicKey(public_key), state });
        }
        Ok(keys)
    }

    /// Takes what the store has for these ids, after another master has changed it.
    pub(super) fn replace(&mut self, batch: &mut Batch, ids: &[MinionId], stored: Vec<KeyRecord>) {
        self.has_changed.set(true);
        let mut waiters = Vec::new();
        for id in ids {
            self.denied.remove(id);
            if let Some((key, KeyState::Pending)) = self.holders.remove(id) {
                self.pending -= 1;
                waiters.extend(self.waiting.remove_entry(id).map(|waiter| (waiter, key)));
            }
        }
        for KeyRecord { minion, state, public_key } in stored {
            self.remember(KeyEntry { id: minion, key: PublicKey(public_key), state });
        }
        for ((id, waiter), key) in waiters {
            match self.holders.get(&id).filter(|(holder, _)| *holder == key).map(|(_, state)| state) {
                Some(KeyState::Accepted) => batch.then(move || drop(waiter.send(Admission::Accepted))),
                Some(KeyState::Rejected) => batch.then(move || drop(waiter.send(Admission::Rejected))),
                Some(_) => drop(self.waiting.insert(id, waiter)),
                None => {}
            }
        }
    }

    pub fn entries(&self) -> Vec<KeyEntry> {
        let holders = self.holders.iter().map(|(id, &(key, state))| KeyEntry { id: id.clone(), key, state });
        let denied = self.denied.iter().map(|(id, &key)| KeyEntry { id: id.clone(), key, state: KeyState::Denied });
        holders.chain(denied).collect()
    }

    pub fn ids(&self, wanted: KeyState) -> impl Iterator<Item = &MinionId> {
        self.holders.iter().filter(move |(_, (_, state))| *state == wanted).map(|(id, _)| id)
    }

    pub(super) fn accepted_key(&self, id: &MinionId) -> Option<PublicKey> {
        self.holders.get(id).filter(|(_, state)| *state == KeyState::Accepted).map(|(key, _)| *key)
    }

    pub fn is_accepted(&self, id: &MinionId, key: PublicKey) -> bool {
        self.accepted_key(id) == Some(key)
    }

    /// A peer that has proved to hold `key` asks to be `id`. The verdict counts only for a key that is new or pending.
    pub fn enrol(&mut self, batch: &mut Batch, id: MinionId, key: PublicKey, verdict: KeyVerdict) -> Enrolment {
        let entry = |state| KeyEntry { id: id.clone(), key, state };
        let admission = match self.holders.get(&id).copied() {
            Some((_, KeyState::Rejected)) => Admission::Rejected,
            Some((holder, _)) if holder != key => {
                if self.denied.get(&id) != Some(&key) {
                    tracing::warn!("denied a second key for {id}: {}", key.fingerprint());
                    self.put(batch, entry(KeyState::Denied), Write::PutKey);
                }
                Admission::Denied
            }
            Some((_, KeyState::Accepted)) => Admission::Accepted,
            // Strangers must not be able to fill the store with ids that a pattern rejects.
            None if verdict == KeyVerdict::Reject && self.ids(KeyState::Rejected).count() >= self.max_pending => {
                Admission::Rejected
            }
            known if verdict == KeyVerdict::Reject => {
                self.put(batch, entry(KeyState::Rejected), if known.is_some() { Write::PutKey } else { Write::AddKey });
                Admission::Rejected
            }
            known if verdict == KeyVerdict::Accept => {
                self.put(batch, entry(KeyState::Accepted), if known.is_some() { Write::PutKey } else { Write::AddKey });
                Admission::Accepted
            }
            None if self.pending >= self.max_pending => {
                Admission::Deferred(format!("the master has its limit of {} unaccepted keys", self.max_pending))
            }
            known => {
                if known.is_none() {
                    self.put(batch, entry(KeyState::Pending), Write::AddKey);
                }
                let (decide, decision) = oneshot::channel();
                self.waiting.insert(id, decide);
                return Enrolment::Pending(decision);
            }
        };
        Enrolment::Decided(admission)
    }

    /// Acts on exactly the key that the operator was shown. Returns whether that key is still there.
    pub(super) fn change(&mut self, batch: &mut Batch, action: KeyAction, entry: &KeyEntry) -> bool {
        let KeyEntry { id, key, state } = entry.clone();
        if state == KeyState::Denied && self.denied.get(&id) == Some(&key) {
            self.denied.remove(&id);
        } else if self.holders.get(&id) == Some(&(key, state)) {
            self.holders.remove(&id);
            self.pending -= usize::from(state == KeyState::Pending);
        } else {
            return false;
        }
        self.has_changed.set(true);
        batch.write(Write::DeleteKey(record(entry)));

        // A waiter holds the pending key. If a denied key has replaced that one, it must not hear "accepted".
        let waiter = self.waiting.remove(&id).filter(|_| state == KeyState::Pending);
        let (state, admission) = match action {
            KeyAction::Accept => (KeyState::Accepted, Admission::Accepted),
            KeyAction::Reject => (KeyState::Rejected, Admission::Rejected),
            KeyAction::Delete => return true,
        };
        self.put(batch, KeyEntry { id, key, state }, Write::PutKey);
        batch.then(move || drop(waiter.map(|waiter| waiter.send(admission))));
        true
    }

    fn put(&mut self, batch: &mut Batch, entry: KeyEntry, write: fn(KeyRecord) -> Write) {
        tracing::info!("the key of {} is now {:?}", entry.id, entry.state);
        batch.write(write(record(&entry)));
        self.remember(entry);
    }

    fn remember(&mut self, KeyEntry { id, key, state }: KeyEntry) {
        self.has_changed.set(true);
        if state == KeyState::Denied {
            self.denied.insert(id, key);
        } else {
            let replaced = self.holders.insert(id, (key, state));
            self.pending += usize::from(state == KeyState::Pending);
            self.pending -= usize::from(matches!(replaced, Some((_, KeyState::Pending))));
        }
    }
}

fn record(entry: &KeyEntry) -> KeyRecord {
    KeyRecord { minion: entry.id.clone(), state: entry.state, public_key: entry.key.0 }
}
