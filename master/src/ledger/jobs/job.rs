//! One job under way: turns its delivery's steps into writes and messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use natron_bus::client::{ClientReply, Update};
use natron_bus::minion::{FromMaster, Offer};
use natron_model::{Call, Jid, MinionId, Order, Outcome};
use natron_secrets::Secrets;
use natron_store::{Store, Write};

use super::backlog::{Backlog, Queueing};
use super::delivery::{Absence, Delivery, Readiness, Step};
use super::follower::{Feed, Follower, News};
use crate::events::tags;
use crate::large_results;
use crate::ledger::cluster::Letter;
use crate::ledger::{Batch, Fleet};
use crate::pinned::Pinned;

pub struct Job {
    jid: Jid,
    pub call: Call,
    /// What events show of the call.
    pub redacted_call: Call,
    pub parents: Vec<Jid>,
    pub secrets: Option<StepSecrets>,
    pub queueing: Queueing,
    size: usize,
    pub delivery: Delivery,
    pub pinned: Arc<Pinned>,
    feeds: Vec<Feed>,
}

/// The secrets of the runner or orchestration that sent a job.
pub struct StepSecrets {
    /// All of them, to be taken out of the job's results.
    pub known: Secrets,
    /// Those that the minions get anyway. They redact these themselves, which holds if the master is lost meanwhile.
    pub shared: Vec<String>,
}

impl Job {
    pub fn new(jid: Jid, order: &Order, size: usize, delivery: Delivery) -> Job {
        Job {
            pinned: Arc::new(Pinned::for_own_job(&jid, &order.call.function)),
            jid,
            call: order.call.clone(),
            redacted_call: order.call.clone(),
            parents: order.parents.clone(),
            secrets: None,
            queueing: Queueing::of(order),
            size,
            delivery,
            feeds: Vec::new(),
        }
    }

    /// Each minion ends at most twice (interrupted, then for real), and `Done` comes last.
    fn room_for_endings(&self) -> usize {
        2 * self.size + 1
    }

    pub fn follow(&mut self, store: &Arc<Store>) -> Follower {
        let (feed, follower) = Follower::new(store, &self.jid, self.room_for_endings() + self.size + 64);
        self.feeds.push(feed);
        follower
    }

    /// Takes `steps` and those that follow from them. Returns whether the job is still under way.
    pub fn advance(
        &mut self,
        batch: &mut Batch,
        fleet: &Fleet,
        backlog: &mut Backlog,
        steps: impl IntoIterator<Item = Step>,
    ) -> bool {
        let further = self.delivery.advance(batch.now, |minion| match fleet.is_connected(minion) {
            false => Readiness::Offline,
            true if backlog.must_wait(&self.jid, self.queueing, minion) => Readiness::Behind,
            true => Readiness::Ready,
        });
        let mut elsewhere = BTreeMap::<_, Vec<_>>::new();
        for step in steps.into_iter().chain(further) {
            match step {
                Step::Offer(minion) => {
                    if let Some(daemon) = fleet.daemon(&minion) {
                        batch.send(daemon, FromMaster::Offer(self.offer()));
                    } else if let Some(master) = fleet.other_master(&minion) {
                        elsewhere.entry(master).or_default().push(minion);
                    }
                }
                Step::GiveUp(minion, absence) => {
                    let reason = self.explain(absence, &fleet.whereabouts(&minion, batch.now));
                    let outcome = Outcome::missing(absence.ending(), &reason);
                    // The minion's next held job waits until it is back, and has ended or forgotten this one.
                    if !absence.is_at_work() {
                        backlog.remove(&self.jid, &minion);
                    }
                    self.record(batch, minion, Outcome { is_at_work: absence.is_at_work(), ..outcome });
                }
            }
        }
        for (master, minions) in elsewhere {
            batch.post(master, Letter::Offer { offer: self.offer(), minions });
        }
        if self.delivery.is_done() {
            batch.write(Write::JobFinished(self.jid.clone(), batch.now));
            self.announce(batch, ClientReply::Done, None, 0);
        }
        !self.delivery.is_done()
    }

    fn offer(&self) -> Offer {
        Offer {
            jid: self.jid.clone(),
            call: self.call.clone(),
            secrets: self.secrets.as_ref().map(|secrets| secrets.shared.clone()).unwrap_or_default(),
            is_held: self.queueing.is_held(),
        }
    }

    pub fn record(&mut self, batch: &mut Batch, minion: MinionId, mut outcome: Outcome) {
        if let Some(secrets) = &self.secrets {
            let redacted = secrets.known.redactor().value(&outcome.value);
            if redacted != outcome.value {
                outcome.revealed.get_or_insert(std::mem::replace(&mut outcome.value, redacted));
            }
        }
        batch.write(Write::Ended(self.jid.clone(), minion.clone(), outcome.without_secrets()));
        crate::metrics::note_result(outcome.ending);
        let tag = tags::ending_tag(&self.jid, &minion, outcome.ending);
        batch.publish(tag, || tags::ending_data(&self.jid, &minion, &self.redacted_call, &outcome));
        let can_be_read_back = outcome.revealed.is_none() && !large_results::is_small(&outcome.value);
        let in_short = can_be_read_back.then(|| News::Stored(minion.clone()));
        self.announce(batch, ClientReply::Update(Update::Ended { minion, outcome: Box::new(outcome) }), in_short, 0);
    }

    /// A slow follower misses this, rather than an ending.
    pub fn announce_running(&mut self, batch: &mut Batch, minion: &MinionId, activity: Option<String>) {
        let update = Update::Running { minion: minion.clone(), activity };
        self.announce(batch, ClientReply::Update(update), None, self.room_for_endings());
    }

    /// A follower that lags gets `in_short` in place of the reply.
    fn announce(&mut self, batch: &mut Batch, reply: ClientReply, in_short: Option<News>, room_to_leave: usize) {
        self.feeds.retain(|feed| !feed.0.is_closed());
        let feeds = self.feeds.clone();
        let in_full = News::Reply(Arc::new(reply));
        batch.then(move || {
            for feed in feeds.iter().filter(|feed| feed.0.capacity() > room_to_leave) {
                let news = in_short.as_ref().filter(|_| feed.is_lagging()).unwrap_or(&in_full);
                let _ = feed.0.try_send(news.clone());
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
