//! One job under way: turns its delivery's steps into writes and messages.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use natron_bus::client::{ClientReply, Update};
use natron_bus::minion::{FromMaster, Offer, Starter};
use natron_jobs::{FullResult, JobResult, Order};
use natron_model::{Call, Jid, MinionId};
use natron_secrets::{Redacted, Secrets, Sensitive};
use natron_store::{Store, Write};

use super::backlog::{Backlog, Queueing};
use super::delivery::{Absence, Delivery, DeliveryStep, Readiness};
use super::follower::{Feed, Follower, JobUpdate};
use super::undo::{FailedRollout, undo_order};
use crate::events::tags;
use crate::large_results;
use crate::ledger::{Batch, Fleet, status};
use crate::pinned::Pinned;

pub struct OpenJob {
    jid: Jid,
    pub order: Redacted<Order>,
    /// What the minions are given.
    pub call: Sensitive<Call>,
    pub secrets: Option<StepSecrets>,
    pub queueing: Queueing,
    size: usize,
    pub delivery: Delivery,
    pub pinned: Arc<Pinned>,
    /// The minions on which it may have changed something. Kept only if it is to be undone on failure.
    pub changed: BTreeSet<MinionId>,
    pub activities: HashMap<MinionId, Activity>,
    feeds: Vec<Feed>,
}

/// What a minion that runs a job has last said it is doing.
#[derive(Clone)]
pub struct Activity {
    /// `None` until it has said anything.
    pub text: Option<String>,
    pub since: Timestamp,
}

/// The secrets of the runner or orchestration that sent a job.
pub struct StepSecrets {
    /// All of them, to be taken out of the job's results.
    pub known: Secrets,
    /// Those that the minions get anyway. They redact these themselves, which holds if the master is lost meanwhile.
    pub shared: Sensitive<Vec<String>>,
}

impl OpenJob {
    pub fn new(jid: Jid, order: Redacted<Order>, call: Sensitive<Call>, size: usize, delivery: Delivery) -> OpenJob {
        OpenJob {
            pinned: Arc::new(Pinned::for_own_job(&jid, &order.call.function)),
            jid,
            call,
            secrets: None,
            queueing: Queueing::of(&order),
            order,
            size,
            delivery,
            changed: BTreeSet::new(),
            activities: HashMap::new(),
            feeds: Vec::new(),
        }
    }

    /// Each minion ends at most twice (interrupted, then for real), and `Undoing` and `Done` come last.
    fn room_for_results(&self) -> usize {
        2 * self.size + 2
    }

    pub fn follow(&mut self, store: &Arc<Store>) -> Follower {
        let (feed, follower) = Follower::new(store, &self.jid, self.room_for_results() + self.size + 64);
        self.feeds.push(feed);
        follower
    }

    /// Takes `steps` and those that follow from them. Returns whether the job is still under way.
    pub fn advance(
        &mut self,
        batch: &mut Batch,
        fleet: &Fleet,
        backlog: &mut Backlog,
        steps: impl IntoIterator<Item = DeliveryStep>,
    ) -> bool {
        let further = self.delivery.advance(batch.now, |minion| match fleet.is_connected(minion) {
            false => Readiness::Offline,
            true if backlog.must_wait(&self.jid, self.queueing, minion) => Readiness::Behind,
            true => Readiness::Ready,
        });
        let mut elsewhere = Vec::new();
        for step in steps.into_iter().chain(further) {
            match step {
                DeliveryStep::Offer(minion) => match fleet.daemon(&minion) {
                    Some(daemon) => batch.send(daemon, FromMaster::Offer(self.offer())),
                    None => elsewhere.push(minion),
                },
                DeliveryStep::GiveUp(minion, absence) => {
                    let reason = self.explain(absence, &fleet.whereabouts(&minion, batch.now));
                    let result = JobResult::missing(absence.status(), &reason);
                    // The minion's next held job waits until it is back, and has ended or forgotten this one.
                    if !absence.is_at_work() {
                        backlog.remove(&self.jid, &minion);
                    }
                    self.record(batch, minion, JobResult { is_at_work: absence.is_at_work(), ..result }.into(), false);
                }
            }
        }
        fleet.offer_elsewhere(batch, elsewhere, || self.offer());
        if self.delivery.is_done() {
            batch.write(Write::JobFinished(self.jid.clone(), batch.now));
            if self.delivery.has_failed() && !self.changed.is_empty() {
                let minions = Vec::from_iter(std::mem::take(&mut self.changed));
                let undo = undo_order(&self.jid, &self.order, &minions);
                batch.failed_rollouts.push(FailedRollout { undo, minions, feeds: self.feeds.clone() });
            } else {
                self.announce(batch, ClientReply::Done, None, 0);
            }
        }
        !self.delivery.is_done()
    }

    fn offer(&self) -> Offer {
        let user = &self.order.user;
        let is_automatic = user == crate::reactor::USER || user.starts_with(crate::duties::USER_PREFIX);
        Offer {
            jid: self.jid.clone(),
            call: self.call.clone(),
            secrets: self.secrets.as_ref().map(|secrets| secrets.shared.clone()).unwrap_or_default(),
            is_held: self.queueing.is_held(),
            returners: self.order.returners.clone(),
            starter: Starter { user: self.order.user.clone(), is_automatic },
            health_check: self.order.rollout.health_check.clone(),
            metadata: self.order.metadata.clone(),
        }
    }

    /// A result `is_late` if it replaces "interrupted".
    pub fn record(&mut self, batch: &mut Batch, minion: MinionId, mut result: FullResult, is_late: bool) {
        if let Some(secrets) = &self.secrets {
            result = result.redact_again(&secrets.known.redactor());
        }
        self.activities.remove(&minion);
        let stored = &result.redacted;
        batch.write(Write::Ended(self.jid.clone(), minion.clone(), stored.clone()));
        let note = if is_late { status::note_late_result } else { status::note_result };
        note(batch, &minion, &self.jid, &self.order, stored);
        if self.order.rollout.undoes_on_failure && status::may_have_changed(stored) {
            self.changed.insert(minion.clone());
        }
        crate::metrics::note_result(stored.status);
        let tag = tags::result_tag(&self.jid, &minion, stored.status);
        batch.publish(tag, || tags::result_data(&self.jid, &minion, &self.order, stored));
        let in_short = large_results::can_be_read_back(&result).then(|| JobUpdate::Stored(minion.clone()));
        self.announce(batch, ClientReply::Update(Update::Ended { minion, result: Box::new(result) }), in_short, 0);
    }

    /// A slow follower misses this, rather than a result.
    pub fn announce_running(&mut self, batch: &mut Batch, minion: &MinionId, activity: Option<String>) {
        if self.activities.get(minion).is_none_or(|known| known.text != activity) {
            self.activities.insert(minion.clone(), Activity { text: activity.clone(), since: batch.now });
        }
        let update = Update::Running { minion: minion.clone(), activity };
        self.announce(batch, ClientReply::Update(update), None, self.room_for_results());
    }

    /// A follower that lags gets `in_short` in place of the reply.
    fn announce(&mut self, batch: &mut Batch, reply: ClientReply, in_short: Option<JobUpdate>, room_to_leave: usize) {
        self.feeds.retain(|feed| !feed.0.is_closed());
        let feeds = self.feeds.clone();
        let in_full = JobUpdate::Reply(Arc::new(reply));
        batch.then(move || {
            for feed in feeds.iter().filter(|feed| feed.0.capacity() > room_to_leave) {
                let update = in_short.as_ref().filter(|_| feed.is_lagging()).unwrap_or(&in_full);
                let _ = feed.0.try_send(update.clone());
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
            Absence::Forgot if self.pinned.cancelled_by().is_some() => "The job was cancelled as it began.".to_owned(),
            Absence::Forgot => "It restarted as the job began. The job will not be run again.".to_owned(),
            Absence::TooManyFailures => "The rollout stopped after too many failures.".to_owned(),
            Absence::NotPassed => "The rollout stopped, since another minion failed or did not answer.".to_owned(),
            Absence::Overdue => "The master was out of action for too long, and no job is delivered late.".to_owned(),
            Absence::SecretsLost => {
                "The master restarted or lost its store, and the job's arguments held secrets, which are never stored."
                    .to_owned()
            }
            Absence::Cancelled => {
                format!("The job was cancelled by {}.", self.pinned.cancelled_by().unwrap_or_default())
            }
            Absence::KilledBeforeTurn => "The job was killed before this minion's turn.".to_owned(),
            Absence::TreesChanged => {
                "The job stopped: its master was restarted or replaced, and the trees have changed since it began."
                    .to_owned()
            }
            Absence::NoRoom => {
                "The rollout stopped: its batch is taken up by minions that did not finish, and may still be at work."
                    .to_owned()
            }
        }
    }
}
