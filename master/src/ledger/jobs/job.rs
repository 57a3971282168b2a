//! One job under way: turns its delivery's steps into writes and messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use natron_bus::client::{ClientReply, Update};
use natron_bus::minion::FromMaster;
use natron_model::{Call, Jid, MinionId, Outcome};
use natron_store::Write;
use tokio::sync::mpsc;

use super::delivery::{Absence, Delivery, Step};
use crate::events::tags;
use crate::ledger::cluster::Letter;
use crate::ledger::{Batch, Fleet};
use crate::trees::Pinned;

/// A job's updates, and last `Done`. If it closes before that, the follower should follow again.
pub type Follower = mpsc::Receiver<Arc<ClientReply>>;

pub struct Job {
    jid: Jid,
    call: Call,
    /// What events show of the call.
    pub redacted_call: Call,
    /// Those of the orchestration that sent it, to be taken out of its results.
    pub secrets: Option<natron_model::Secrets>,
    size: usize,
    pub delivery: Delivery,
    pub pinned: Arc<Pinned>,
    followers: Vec<mpsc::Sender<Arc<ClientReply>>>,
}

impl Job {
    pub fn new(jid: Jid, call: Call, size: usize, delivery: Delivery) -> Job {
        Job {
            jid,
            redacted_call: call.clone(),
            call,
            secrets: None,
            size,
            delivery,
            pinned: Arc::default(),
            followers: Vec::new(),
        }
    }

    /// Each minion ends at most twice (interrupted, then for real), and `Done` comes last.
    fn room_for_endings(&self) -> usize {
        2 * self.size + 1
    }

    pub fn follow(&mut self) -> Follower {
        let (sender, follower) = mpsc::channel(self.room_for_endings() + self.size + 64);
        self.followers.push(sender);
        follower
    }

    /// Takes `steps` and those that follow from them. Returns whether the job is still under way.
    pub fn advance(&mut self, batch: &mut Batch, fleet: &Fleet, steps: impl IntoIterator<Item = Step>) -> bool {
        let further = self.delivery.advance(batch.now, |minion| fleet.is_connected(minion));
        let mut elsewhere = BTreeMap::<_, Vec<_>>::new();
        for step in steps.into_iter().chain(further) {
            match step {
                Step::Offer(minion) => {
                    if let Some(daemon) = fleet.daemon(&minion) {
                        batch.send(daemon, FromMaster::Offer { jid: self.jid.clone(), call: self.call.clone() });
                    } else if let Some(master) = fleet.other_master(&minion) {
                        elsewhere.entry(master).or_default().push(minion);
                    }
                }
                Step::GiveUp(minion, absence) => {
                    let reason = self.explain(absence, &fleet.whereabouts(&minion, batch.now));
                    self.record(batch, minion, Outcome::missing(absence.ending(), &reason));
                }
            }
        }
        for (master, minions) in elsewhere {
            batch.post(master, Letter::Offer { jid: self.jid.clone(), call: self.call.clone(), minions });
        }
        if self.delivery.is_done() {
            batch.write(Write::JobFinished(self.jid.clone(), batch.now));
            self.announce(batch, ClientReply::Done, 0);
        }
        !self.delivery.is_done()
    }

    pub fn record(&mut self, batch: &mut Batch, minion: MinionId, mut outcome: Outcome) {
        if let Some(secrets) = &self.secrets {
            let redacted = secrets.redactor().value(&outcome.value);
            outcome.revealed.get_or_insert(std::mem::replace(&mut outcome.value, redacted));
        }
        batch.write(Write::Ended(self.jid.clone(), minion.clone(), outcome.without_secrets()));
        crate::metrics::note_result(outcome.ending);
        let tag = tags::ending_tag(&self.jid, &minion, outcome.ending);
        batch.publish(tag, || tags::ending_data(&self.jid, &minion, &self.redacted_call, &outcome));
        self.announce(batch, ClientReply::Update(Update::Ended { minion, outcome: Box::new(outcome) }), 0);
    }

    /// A slow follower misses this, rather than an ending.
    pub fn announce_running(&mut self, batch: &mut Batch, minion: &MinionId, activity: Option<String>) {
        let update = Update::Running { minion: minion.clone(), activity };
        self.announce(batch, ClientReply::Update(update), self.room_for_endings());
    }

    fn announce(&mut self, batch: &mut Batch, reply: ClientReply, room_to_leave: usize) {
        self.followers.retain(|follower| !follower.is_closed());
        let (followers, reply) = (self.followers.clone(), Arc::new(reply));
        batch.then(move || {
            for follower in followers.iter().filter(|follower| follower.capacity() > room_to_leave) {
                let _ = follower.try_send(reply.clone());
            }
        });
    }

    fn explain(&self, absence: Absence, whereabouts: &str) -> String {
        match absence {
            Absence::Offline => whereabouts.to_owned(),
            Absence::Expired => format!("It stayed offline while the job was held for it. {whereabouts}"),
            Absence::Unresponsive(time) => format!("It did not take the job within {time:?}, and will not run it."),
            Absence::Vanished(time) => format!(
                "It lost its connection during the job and was not back within {time:?}. The job may still be \
                 running. If it finishes, see the result with: natron-run jobs.lookup_jid {}",
                self.jid
            ),
            Absence::Forgot => "It restarted as the job began. The job will not be run again.".to_owned(),
            Absence::TooManyFailures => "The rollout stopped after too many failures.".to_owned(),
            Absence::Overdue => "The master was out of action for too long, and no job is delivered late.".to_owned(),
            Absence::SecretsLost => {
                "The master restarted or lost its store, and the job's arguments held secrets, which are never stored."
                    .to_owned()
            }
        }
    }
}
