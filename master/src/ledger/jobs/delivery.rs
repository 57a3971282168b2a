//! Taking one job to its minions, each at most once. It does no I/O and reads no clock.
//!
//! A minion is offered the job, and claims it before it starts anything that can change the host. So an
//! offer is safe to repeat and to withdraw, and only a minion whose claim was granted can have run the job.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use natron_jobs::{BatchSize, Rollout};
use natron_model::{JobStatus, MinionId};
use natron_store::Standing;

use crate::ledger::later;

/// How long a minion gets to come back, after it or the master went away in the middle of a job.
const COMEBACK: Duration = Duration::from_secs(60);
/// The same for one that has said that it reboots.
const REBOOT: Duration = Duration::from_secs(900);
/// Minions try again at least this often, so they get this long to find a restarted master, however short `-t` is.
const RECONNECTION: Duration = Duration::from_secs(5);
/// A master that was out of action for longer than this starts nothing that nobody asked it to hold.
pub const LONGEST_OUTAGE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeliveryStep {
    Offer(MinionId),
    /// The minion will give no result, as far as anyone can tell.
    GiveUp(MinionId, Absence),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Offline,
    /// Connected, but it did not take up the offer within this time.
    Unresponsive(Duration),
    Expired,
    /// It lost its connection while it ran the job, and stayed away for this long.
    Vanished(Duration),
    /// It came back knowing nothing of the job that it was allowed to start.
    Forgot,
    TooManyFailures,
    /// A rollout that goes on only while its minions succeed has met one that did not.
    NotPassed,
    /// The master was stopped, or could not write, until it was too late to start.
    Overdue,
    /// The master restarted, and the job's arguments held secrets that were not stored.
    SecretsLost,
    Cancelled,
    /// A `saltutil.kill_job` for this minion came before its turn.
    KilledBeforeTurn,
    /// The master restarted, and the trees are no longer those that the job began with.
    TreesChanged,
    /// Every place in the batch is taken by a minion that was given up on, and may still be at work.
    NoRoom,
}

/// Whether a minion could take the job now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Offline,
    /// An older job has to end there first.
    Behind,
}

/// What the store knows of a job that is read back, besides its standings.
pub struct StoredProgress {
    /// When the master is last known to have been at work.
    pub last_alive: Timestamp,
    /// Why no further minion may start.
    pub stop: Option<Absence>,
    /// The minions that have ended, and may still be at work.
    pub at_work: Vec<MinionId>,
}

impl Absence {
    pub fn status(self) -> JobStatus {
        match self {
            Absence::Offline | Absence::Unresponsive(_) => JobStatus::NotConnected,
            Absence::Expired | Absence::Overdue => JobStatus::Expired,
            Absence::Vanished(_) | Absence::Forgot => JobStatus::Interrupted,
            Absence::TooManyFailures
            | Absence::NotPassed
            | Absence::SecretsLost
            | Absence::Cancelled
            | Absence::KilledBeforeTurn
            | Absence::TreesChanged
            | Absence::NoRoom => JobStatus::Skipped,
        }
    }

    pub fn is_at_work(self) -> bool {
        matches!(self, Absence::Vanished(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Active {
    Offered { since: Timestamp },
    Running { away_since: Option<Timestamp> },
}

pub struct Delivery {
    /// Waiting for their turn.
    queue: VecDeque<MinionId>,
    /// Each joins the queue when all before it have ended.
    waves: VecDeque<Vec<MinionId>>,
    /// Their turn came while they were offline.
    parked: BTreeSet<MinionId>,
    /// Their turn came while an older job had yet to end there.
    behind: BTreeSet<MinionId>,
    active: BTreeMap<MinionId, Active>,
    /// Given up on while running, so a result may still come.
    interrupted: BTreeSet<MinionId>,
    /// They have ended but may still be at work, so they keep their places in the batch.
    at_work: BTreeSet<MinionId>,
    rebooting: BTreeSet<MinionId>,
    /// When each place in the batch that `batch_wait` keeps empty opens again.
    pauses: VecDeque<Timestamp>,
    has_results: bool,
    failures: usize,
    /// The failures, and the minions that did not answer.
    setbacks: usize,
    /// Why no further minion may start.
    stop: Option<Absence>,
    /// Until when offline minions are waited for.
    hold_until: Timestamp,
    created: Timestamp,
    width: usize,
    timeout: Duration,
    rollout: Rollout,
}

impl Delivery {
    /// For a new job, and for one that an earlier master left. `default_timeout` stands in for the rollout's.
    pub fn new(
        rollout: &Rollout,
        default_timeout: Duration,
        created: Timestamp,
        mut standings: Vec<(MinionId, Standing)>,
    ) -> Delivery {
        let width = match rollout.batch {
            Some(BatchSize::Minions(count)) => count,
            Some(BatchSize::Percent(share)) => (standings.len() as f64 * share / 100.0) as usize,
            None => usize::MAX,
        };
        let width = width.min(standings.len());
        let mut delivery = Delivery {
            queue: VecDeque::new(),
            waves: VecDeque::new(),
            rebooting: BTreeSet::new(),
            setbacks: 0,
            parked: BTreeSet::new(),
            behind: BTreeSet::new(),
            active: BTreeMap::new(),
            interrupted: BTreeSet::new(),
            at_work: BTreeSet::new(),
            pauses: VecDeque::new(),
            has_results: false,
            failures: 0,
            stop: None,
            hold_until: rollout.deliver_within.map_or(Timestamp::MIN, |wait| later(created, wait)),
            created,
            width: width.max(1),
            timeout: rollout.timeout.unwrap_or(default_timeout),
            rollout: rollout.clone(),
        };
        if !rollout.waves.is_empty() {
            // A master that takes the job over must arrive at the same waves.
            standings.sort_by(|(one, _), (other, _)| one.cmp(other));
            delivery.waves = waves(rollout, &standings);
        }
        for (minion, standing) in standings {
            match standing {
                Standing::Waiting if !rollout.waves.is_empty() => {}
                Standing::Waiting => delivery.queue.push_back(minion),
                Standing::Running => drop(delivery.active.insert(minion, Active::Running { away_since: None })),
                Standing::Ended(status) => delivery.count(minion, status),
            }
        }
        delivery
    }

    /// Gives the minions of a job that was read back from the store time to reconnect.
    pub fn resume(&mut self, now: Timestamp, stored: StoredProgress, is_connected: impl Fn(&MinionId) -> bool) {
        let StoredProgress { last_alive, stop, at_work } = stored;
        self.stop = stop.or(self.stop);
        self.at_work.extend(at_work);
        let back = later(now, RECONNECTION);
        // Without a batch everybody's turn came at the start, so the time that the operator gave is final.
        let due = if self.rollout.is_gradual() { last_alive } else { self.created };
        let has_deadline = self.rollout.deliver_within.is_some() && !self.rollout.is_gradual();
        if now >= self.hold_until && (has_deadline || now > later(due, LONGEST_OUTAGE)) {
            self.stop = self.stop.or(Some(Absence::Overdue));
        } else if !has_deadline {
            self.hold_until = self.hold_until.max(later(back, self.comeback()));
        }
        // The store does not say when the last minion finished, so the pause starts over.
        if self.has_results && !self.rollout.batch_wait.is_zero() {
            let free = self.width.saturating_sub(self.active.len());
            self.pauses = vec![later(now, self.rollout.batch_wait); free].into();
        }
        for (minion, active) in &mut self.active {
            *active = Active::Running { away_since: (!is_connected(minion)).then_some(back) };
        }
    }

    fn comeback(&self) -> Duration {
        self.rollout.timeout.unwrap_or(COMEBACK.max(self.timeout))
    }

    fn comeback_of(&self, minion: &MinionId) -> Duration {
        if self.rebooting.contains(minion) { self.comeback().max(REBOOT) } else { self.comeback() }
    }

    pub fn expect_reboot(&mut self, minion: &MinionId) {
        self.rebooting.insert(minion.clone());
    }

    /// Whether a minion has failed, or has not answered.
    pub fn has_failed(&self) -> bool {
        self.setbacks > 0
    }

    pub fn is_done(&self) -> bool {
        self.is_wave_done() && self.waves.is_empty()
    }

    fn is_wave_done(&self) -> bool {
        self.queue.is_empty() && self.parked.is_empty() && self.behind.is_empty() && self.active.is_empty()
    }

    pub fn is_running(&self, minion: &MinionId) -> bool {
        matches!(self.active.get(minion), Some(Active::Running { .. }))
    }

    pub fn running(&self) -> impl Iterator<Item = &MinionId> {
        self.active.keys().filter(|minion| self.is_running(minion))
    }

    pub fn is_offered(&self, minion: &MinionId) -> bool {
        matches!(self.active.get(minion), Some(Active::Offered { .. }))
    }

    pub fn is_interrupted(&self, minion: &MinionId) -> bool {
        self.interrupted.contains(minion)
    }

    pub fn has_minions_behind(&self) -> bool {
        !self.behind.is_empty()
    }

    /// Whether the minion may start. It asks again if the answer got lost, and never once it has started.
    pub fn claim(&mut self, minion: &MinionId) -> bool {
        let active = self.active.get_mut(minion).filter(|_| self.stop != Some(Absence::Cancelled));
        active.map(|active| *active = Active::Running { away_since: None }).is_some()
    }

    /// Returns whether the result is one that the job was still owed.
    pub fn finish(&mut self, now: Timestamp, minion: &MinionId, status: JobStatus, is_at_work: bool) -> bool {
        if self.active.contains_key(minion) {
            self.end(now, minion.clone(), status, is_at_work);
            return true;
        }
        let is_owed = self.interrupted.remove(minion);
        if is_owed && !is_at_work {
            self.at_work.remove(minion);
        }
        is_owed
    }

    /// Lets no further minion start.
    pub fn halt(&mut self, now: Timestamp, reason: Absence) -> Vec<DeliveryStep> {
        self.stop = Some(reason);
        self.withdraw(now, reason, |_| true)
    }

    /// Ends the turns of those of the meant minions that have not been allowed to start.
    pub fn withdraw(
        &mut self,
        now: Timestamp,
        reason: Absence,
        is_meant: impl Fn(&MinionId) -> bool,
    ) -> Vec<DeliveryStep> {
        let offered = self.active.keys().filter(|minion| self.is_offered(minion));
        let waiting =
            offered.chain(&self.queue).chain(&self.parked).chain(&self.behind).chain(self.waves.iter().flatten());
        let withdrawn: Vec<_> = waiting.filter(|minion| is_meant(minion)).cloned().collect();
        self.queue.retain(|minion| !is_meant(minion));
        self.parked.retain(|minion| !is_meant(minion));
        self.behind.retain(|minion| !is_meant(minion));
        self.waves.iter_mut().for_each(|wave| wave.retain(|minion| !is_meant(minion)));
        self.waves.retain(|wave| !wave.is_empty());
        withdrawn.into_iter().map(|minion| self.give_up(now, minion, reason)).collect()
    }

    /// Looks again whether the minion is behind an older job. Returns whether it was.
    pub fn wake(&mut self, minion: &MinionId) -> bool {
        self.behind.take(minion).map(|minion| self.queue.push_front(minion)).is_some()
    }

    pub fn wake_all(&mut self) {
        std::mem::take(&mut self.behind).into_iter().rev().for_each(|minion| self.queue.push_front(minion));
    }

    /// The minion has a new connection, on which it says whether it knows of the job.
    pub fn connected(&mut self, now: Timestamp, minion: &MinionId, knows_job: bool) -> Option<DeliveryStep> {
        match self.active.get_mut(minion) {
            Some(Active::Running { away_since }) if knows_job => *away_since = None,
            Some(Active::Running { .. }) => return Some(self.give_up(now, minion.clone(), Absence::Forgot)),
            Some(Active::Offered { .. }) => return Some(DeliveryStep::Offer(minion.clone())),
            None if self.parked.remove(minion) => self.queue.push_front(minion.clone()),
            None => {}
        }
        None
    }

    pub fn disconnected(&mut self, now: Timestamp, minion: &MinionId) {
        match self.active.get_mut(minion) {
            Some(Active::Running { away_since }) => *away_since = away_since.or(Some(now)),
            Some(Active::Offered { .. }) => {
                self.active.remove(minion);
                self.queue.push_front(minion.clone());
            }
            None => {}
        }
    }

    /// Gives up on the minions whose time has run out. It looks at every active one, so it is for ticks.
    pub fn expire(&mut self, now: Timestamp) -> Vec<DeliveryStep> {
        let is_held = now < self.hold_until;
        let is_overdue = |(minion, active): (&MinionId, &Active)| match *active {
            Active::Offered { since } if now >= later(since, self.timeout) && !is_held => {
                Some((minion.clone(), Absence::Unresponsive(self.timeout)))
            }
            Active::Running { away_since: Some(since) } if now >= later(since, self.comeback_of(minion)) => {
                Some((minion.clone(), Absence::Vanished(self.comeback_of(minion))))
            }
            _ => None,
        };
        let mut overdue: Vec<_> = self.active.iter().filter_map(is_overdue).collect();
        if !is_held {
            overdue.extend(std::mem::take(&mut self.parked).into_iter().map(|minion| (minion, self.offline())));
        }
        overdue.into_iter().map(|(minion, absence)| self.give_up(now, minion, absence)).collect()
    }

    /// Fills the batch.
    pub fn advance(&mut self, now: Timestamp, readiness: impl Fn(&MinionId) -> Readiness) -> Vec<DeliveryStep> {
        let mut steps = Vec::new();
        let lost_places = if self.rollout.batch.is_some() { self.at_work.len() } else { 0 };
        while self.pauses.pop_front_if(|until| *until <= now).is_some() {}
        while self.stop.is_none()
            && self.active.len() + self.pauses.len() + lost_places < self.width
            && let Some(minion) = self.next_in_turn()
        {
            match readiness(&minion) {
                Readiness::Ready => {
                    self.active.insert(minion.clone(), Active::Offered { since: now });
                    steps.push(DeliveryStep::Offer(minion));
                }
                Readiness::Behind => drop(self.behind.insert(minion)),
                Readiness::Offline if now < self.hold_until => drop(self.parked.insert(minion)),
                Readiness::Offline => steps.push(self.give_up(now, minion, self.offline())),
            }
        }
        if let Some(reason) = self.stop.or((lost_places >= self.width).then_some(Absence::NoRoom)) {
            self.wake_all();
            let waiting = self.queue.drain(..).chain(std::mem::take(&mut self.parked));
            let waiting: Vec<_> = waiting.chain(self.waves.drain(..).flatten()).collect();
            steps.extend(waiting.into_iter().map(|minion| self.give_up(now, minion, reason)));
        }
        steps
    }

    fn next_in_turn(&mut self) -> Option<MinionId> {
        if self.is_wave_done() {
            self.queue = self.waves.pop_front()?.into();
        }
        self.queue.pop_front()
    }

    fn offline(&self) -> Absence {
        if self.rollout.deliver_within.is_some() { Absence::Expired } else { Absence::Offline }
    }

    fn give_up(&mut self, now: Timestamp, minion: MinionId, absence: Absence) -> DeliveryStep {
        self.end(now, minion.clone(), absence.status(), absence.is_at_work());
        DeliveryStep::GiveUp(minion, absence)
    }

    fn end(&mut self, now: Timestamp, minion: MinionId, status: JobStatus, is_at_work: bool) {
        if is_at_work {
            self.at_work.insert(minion.clone());
        }
        if self.active.remove(&minion).is_some() && !self.rollout.batch_wait.is_zero() {
            self.pauses.push_back(later(now, self.rollout.batch_wait));
        }
        self.count(minion, status);
    }

    /// A minion that the job never touched is no sign of a bad change, so it stops only a guarded rollout.
    fn count(&mut self, minion: MinionId, status: JobStatus) {
        if status == JobStatus::Interrupted {
            self.interrupted.insert(minion);
        }
        self.has_results = true;
        self.failures += usize::from(matches!(status, JobStatus::Failed | JobStatus::Interrupted | JobStatus::Killed));
        if self.rollout.max_failures.is_some_and(|most| self.failures > most) {
            self.stop = Some(Absence::TooManyFailures);
        }
        self.setbacks += usize::from(!matches!(status, JobStatus::Succeeded | JobStatus::Skipped));
        if self.rollout.is_guarded()
            && self.rollout.is_gradual()
            && self.setbacks > self.rollout.max_failures.unwrap_or(0)
        {
            self.stop = self.stop.or(Some(Absence::NotPassed));
        }
    }
}

/// Those of each wave that are still waiting. No wave is empty.
fn waves(rollout: &Rollout, standings: &[(MinionId, Standing)]) -> VecDeque<Vec<MinionId>> {
    let mut waves = VecDeque::new();
    for range in rollout.wave_ranges(standings.len()) {
        let waiting = standings[range].iter().filter(|(_, standing)| *standing == Standing::Waiting);
        waves.push_back(waiting.map(|(minion, _)| minion.clone()).collect::<Vec<_>>());
    }
    waves.retain(|wave| !wave.is_empty());
    waves
}
