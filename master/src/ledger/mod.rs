//! The master's state: keys, the fleet and jobs.
//!
//! One thread owns it and takes changes in batches. A change notes what to write and what to do afterwards.
//! The whole batch is committed at once, and only then does anything reach a minion or a client. If the
//! commit fails, nothing does, and the state is read back from the store as after a restart.
//! `cluster` adds what it takes to be one of several masters.

mod batch;
pub mod cluster;
mod fleet;
mod handle;
mod hearing;
mod held_report;
mod inbox;
mod jobs;
mod keys;
mod orders;
mod roster;
mod status;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use natron_bus::client::{KeyAction, KeyEntry};
use natron_bus::minion::{Admission, Resumption};
use natron_config::MasterConfig;
use natron_model::{KeyState, MinionId};
use natron_store::{ApprovalWrite, Store, StoreError, Write};

pub use batch::Batch;
pub use fleet::{Fleet, Link};
pub use handle::{Handle, STACK_SIZE, start};
pub use hearing::JobNews;
pub use held_report::{GrainReader, HeldReport};
pub use jobs::{Activity, Exclusion, Follower, Jobs, Recipients, applies_states, end_own_jobs, is_own, undo_order};
pub use keys::{Enrolment, Keys};
pub use orders::Halt;
pub use roster::Roster;
pub use status::may_have_changed;

use crate::approval;
use crate::autosign::KeyVerdict;
use crate::events::tags;

const HOUSEKEEPING: Duration = Duration::from_secs(60);

pub struct Ledger {
    pub keys: Keys,
    pub fleet: Fleet,
    pub jobs: Jobs,
    own_jobs: jobs::OwnJobs,
    inbox: inbox::Inbox,
    roster: RefCell<Option<Arc<Roster>>>,
    /// `None` without a cluster, and while no master runs.
    membership: Option<cluster::Membership>,
    config: MasterConfig,
    store: Arc<Store>,
    next_housekeeping: Timestamp,
}

impl Ledger {
    /// Only a ledger that `serves` minions joins a cluster.
    pub fn load(config: &MasterConfig, store: Arc<Store>, serves: bool) -> anyhow::Result<Ledger> {
        let now = Timestamp::now();
        let keys = Keys::load(config, &store)?;
        let fleet = Fleet::load(config, &store)?;
        let jobs = Jobs::load(config, &store, &fleet, now, store.last_seen()?)?;
        Ok(Ledger {
            keys,
            fleet,
            jobs,
            own_jobs: Default::default(),
            inbox: Default::default(),
            roster: RefCell::default(),
            membership: if serves { cluster::Membership::of(config, &store)? } else { None },
            config: config.clone(),
            store,
            next_housekeeping: now,
        })
    }

    /// Forgets what a failed commit left undone. Minions repeat their claims and results, and clients follow again.
    fn commit(&mut self, mut batch: Batch) -> Result<(), StoreError> {
        self.jobs.undo_failed_rollouts(&mut batch, &self.fleet);
        let Some(batch) = self.commit_in_cluster(batch) else { return Ok(()) };
        if batch.commit(&self.store).is_err() {
            self.keys = Keys::load(&self.config, &self.store)?;
            self.jobs = Jobs::load(&self.config, &self.store, &self.fleet, Timestamp::now(), self.store.last_seen()?)?;
        }
        Ok(())
    }

    /// A peer that has proved to hold `key` asks to be `id`. One that is accepted is announced when it attaches.
    pub fn enrol(
        &mut self,
        batch: &mut Batch,
        id: MinionId,
        key: natron_bus::PublicKey,
        verdict: KeyVerdict,
    ) -> Enrolment {
        let enrolment = self.keys.enrol(batch, id.clone(), key, verdict);
        match &enrolment {
            Enrolment::Decided(Admission::Accepted) => {}
            Enrolment::Decided(refusal) => tags::auth(batch, &id, key, refusal),
            Enrolment::Pending(_) => tags::auth(batch, &id, key, &Admission::Pending),
        }
        enrolment
    }

    /// Takes in a connection whose key was accepted. It is closed if the key has been withdrawn since.
    pub fn attach(&mut self, batch: &mut Batch, link: &Link, report: HeldReport, daemon: Option<Resumption>) {
        if !self.keys.is_accepted(&link.minion, link.key) || !self.fleet.attach(link, daemon.is_some()) {
            return link.sender.close();
        }
        tags::auth(batch, &link.minion, link.key, &Admission::Accepted);
        batch.write(approval::stored(
            &self.config.common.secret_keys,
            &link.minion,
            ApprovalWrite::First(report.grains()),
        ));
        if let Some(resumption) = daemon {
            self.open_session(batch, &link.minion);
            self.fleet.update(batch, &link.minion, report);
            self.jobs.connected(batch, &self.fleet, &link.minion, &resumption.jobs);
        }
    }

    pub fn detach(&mut self, batch: &mut Batch, link: &Link) {
        if self.fleet.detach(batch, link) {
            self.jobs.disconnected(batch, &self.fleet, &link.minion);
        }
    }

    /// Returns the keys that were changed. A minion whose key is withdrawn loses its connections at once.
    pub fn change_keys(&mut self, batch: &mut Batch, action: KeyAction, keys: Vec<KeyEntry>) -> Vec<KeyEntry> {
        let mut changed = Vec::new();
        for entry in keys {
            let accepted_before = self.keys.accepted_key(&entry.id);
            if !self.keys.change(batch, action, &entry) {
                continue;
            }
            if accepted_before.is_some() && accepted_before != self.keys.accepted_key(&entry.id) {
                self.fleet.forget(batch, &entry.id);
                self.jobs.disconnected(batch, &self.fleet, &entry.id);
            }
            tags::key_changed(batch, action, &entry);
            changed.push(entry);
        }
        changed
    }

    /// Accepts a key that has yet to knock. A stranger's pending key for the id makes way, but no other does.
    pub fn pin_key(&mut self, batch: &mut Batch, id: MinionId, key: natron_bus::PublicKey) -> anyhow::Result<KeyEntry> {
        let entry = |state| KeyEntry { id: id.clone(), key, state };
        if self.keys.is_accepted(&id, key) {
            return Ok(entry(KeyState::Accepted));
        }
        let mut held = self.keys.entries();
        held.retain(|held| held.id == id);
        anyhow::ensure!(
            held.iter().all(|held| matches!(held.state, KeyState::Pending | KeyState::Denied)),
            "the master has accepted another key for {id}, or has rejected one. To replace it, run: natron-key -d {id}"
        );
        self.change_keys(batch, KeyAction::Delete, held);
        self.keys.enrol(batch, id.clone(), key, KeyVerdict::Accept);
        tags::key_changed(batch, KeyAction::Accept, &entry(KeyState::Pending));
        Ok(entry(KeyState::Accepted))
    }

    pub fn roster(&self) -> Arc<Roster> {
        if self.keys.has_changed.take() | self.fleet.has_new_reports.take() {
            self.roster.take();
        }
        let accepted = self.keys.ids(KeyState::Accepted).map(|id| (id.clone(), self.fleet.report(id).cloned()));
        self.roster.borrow_mut().get_or_insert_with(|| Arc::new(Roster::new(accepted.collect()))).clone()
    }

    pub fn note_who_is_connected(&mut self, batch: &mut Batch) {
        self.fleet.note_seen(batch);
    }

    fn tick(&mut self, batch: &mut Batch) {
        self.jobs.tick(batch, &self.fleet);
        if batch.now >= self.next_housekeeping {
            let keep = self.config.keep_jobs;
            self.next_housekeeping = later(batch.now, keep.unwrap_or(HOUSEKEEPING).min(HOUSEKEEPING));
            self.note_who_is_connected(batch);
            self.inbox.tidy(batch);
            if let Some(before) = keep.and_then(|keep| batch.now.checked_sub(keep).ok()) {
                batch.write(Write::Prune(before));
            }
            if let Some(before) = self.config.keep_changes.and_then(|keep| batch.now.checked_sub(keep).ok()) {
                batch.write(Write::PruneHistory(before));
            }
        }
    }
}

fn later(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
