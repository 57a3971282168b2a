//! One job's delivery in a seeded world: a fake clock, links that lose what is in them, commits that fail, and
//! restarts of both sides. The store and the minions are models; the [`Delivery`] is the real one.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use natron_jobs::{BatchSize, Rollout};
use natron_model::{JobStatus, MinionId};
use natron_store::Standing;

use super::delivery::{Absence, Delivery, DeliveryStep, LONGEST_OUTAGE, Readiness, StoredProgress};

const CREATED: Timestamp = Timestamp::UNIX_EPOCH;
const TIMEOUT: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_secs(2);

enum Up {
    Introduce { knows_job: bool },
    Claim,
    Finished(JobStatus),
}

enum Down {
    Offer,
    Permit(bool),
    Stored,
    Enquire,
}

#[derive(Clone, Copy, PartialEq)]
enum Held {
    Nothing,
    Claimed,
    Running,
    Finished(JobStatus),
}

struct Minion {
    id: MinionId,
    /// What is on its way in each direction.
    link: Option<(VecDeque<Up>, VecDeque<Down>)>,
    /// The master's view, which lags behind `link`.
    seems_connected: bool,
    standing: Standing,
    /// Stored with the standing.
    seems_at_work: bool,
    /// Whether an older job has yet to end on it.
    is_behind: bool,
    was_behind: bool,
    held: Held,
    starts: usize,
    result: Option<JobStatus>,
}

impl Minion {
    fn send(&mut self, message: Up) {
        if let Some((up, _)) = &mut self.link {
            up.push_back(message);
        }
    }

    fn repeat(&mut self) {
        match self.held {
            Held::Claimed => self.send(Up::Claim),
            Held::Finished(status) => self.send(Up::Finished(status)),
            Held::Nothing | Held::Running => {}
        }
    }

    fn receive(&mut self) {
        match (self.link.as_mut().and_then(|(_, down)| down.pop_front()), self.held) {
            (Some(Down::Offer), Held::Nothing) => {
                self.held = Held::Claimed;
                self.repeat();
            }
            (Some(Down::Permit(true)), Held::Claimed) => {
                self.held = Held::Running;
                self.starts += 1;
            }
            (Some(Down::Permit(false)), Held::Claimed) | (Some(Down::Stored), _) => self.held = Held::Nothing,
            (Some(Down::Enquire), Held::Nothing) => self.send(Up::Introduce { knows_job: false }),
            _ => {}
        }
    }

    fn finish(&mut self, status: JobStatus) {
        if self.held == Held::Running {
            self.held = Held::Finished(status);
            self.result = Some(status);
            self.repeat();
        }
    }
}

struct World {
    random: fastrand::Rng,
    now: Timestamp,
    rollout: Rollout,
    minions: Vec<Minion>,
    /// `None` while the master is stopped.
    delivery: Option<Delivery>,
    last_commit: Timestamp,
    is_calm: bool,
    /// Whether the master has been away for so long that nobody may start any more.
    is_too_late: bool,
    is_cancelled: bool,
}

impl World {
    fn new(seed: u64) -> World {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut seconds = |most| random.bool().then(|| Duration::from_secs(random.u64(1..most)));
        let timeout = seconds(60);
        let deliver_within = seconds(900);
        let batch_wait = seconds(10).unwrap_or_default();
        let batch = random.bool().then(|| BatchSize::Minions(random.usize(1..4)));
        let max_failures = random.bool().then(|| random.usize(..3));
        let rollout = Rollout { timeout, deliver_within, batch, batch_wait, max_failures, ..Rollout::default() };
        let minion = |number| {
            let is_up = random.u8(..4) > 0;
            let is_behind = seed.is_multiple_of(5) && random.bool();
            Minion {
                id: format!("m{number}").parse().unwrap(),
                link: is_up.then(Default::default),
                seems_connected: is_up,
                standing: Standing::Waiting,
                seems_at_work: false,
                is_behind,
                was_behind: is_behind,
                held: Held::Nothing,
                starts: 0,
                result: None,
            }
        };
        let minions = (0..1 + seed % 6).map(minion).collect();
        let mut world = World {
            random,
            now: CREATED,
            rollout,
            minions,
            delivery: None,
            last_commit: CREATED,
            is_calm: true,
            is_too_late: false,
            is_cancelled: false,
        };
        world.delivery = Some(world.stored_delivery());
        world.commit(Vec::new(), None, None);
        world
    }

    fn stored_delivery(&self) -> Delivery {
        let standings = self.minions.iter().map(|minion| (minion.id.clone(), minion.standing)).collect();
        Delivery::new(&self.rollout, TIMEOUT, CREATED, standings)
    }

    fn is_connected(minions: &[Minion]) -> impl Fn(&MinionId) -> bool {
        |id| minions.iter().any(|minion| minion.id == *id && minion.seems_connected)
    }

    fn readiness(minions: &[Minion]) -> impl Fn(&MinionId) -> Readiness {
        |id| match minions.iter().find(|minion| minion.id == *id && minion.seems_connected) {
            Some(minion) if minion.is_behind => Readiness::Behind,
            Some(_) => Readiness::Ready,
            None => Readiness::Offline,
        }
    }

    fn load(&mut self) {
        let is_held = self.rollout.deliver_within.is_some_and(|time| self.now < CREATED + time);
        self.is_too_late |= self.now > self.last_commit + LONGEST_OUTAGE && !is_held;
        let mut delivery = self.stored_delivery();
        let at_work = self.minions.iter().filter(|minion| minion.seems_at_work).map(|minion| minion.id.clone());
        let stop = self.is_cancelled.then_some(Absence::Cancelled);
        let stored = StoredProgress { last_alive: self.last_commit, stop, at_work: at_work.collect() };
        delivery.resume(self.now, stored, World::is_connected(&self.minions));
        self.delivery = Some(delivery);
    }

    /// Ends one change as the ledger does: all is written and then sent, or nothing is. Returns which.
    fn commit(
        &mut self,
        mut steps: Vec<DeliveryStep>,
        write: Option<(usize, Standing)>,
        send: Option<(usize, Down)>,
    ) -> bool {
        let Some(delivery) = &mut self.delivery else { return false };
        let further = delivery.advance(self.now, World::readiness(&self.minions));
        let has_new_offer = further.iter().any(|step| matches!(step, DeliveryStep::Offer(_)));
        steps.extend(further);
        if !self.is_calm && self.random.u8(..40) == 0 {
            self.load();
            return false;
        }
        self.last_commit = self.now;
        let mut writes = Vec::from_iter(write.map(|(index, standing)| (index, standing, false)));
        let mut sends = Vec::from_iter(send);
        let index = |id| self.minions.iter().position(|minion| minion.id == id).unwrap();
        for step in steps {
            match step {
                DeliveryStep::Offer(id) => sends.push((index(id), Down::Offer)),
                DeliveryStep::GiveUp(id, absence) => {
                    writes.push((index(id), Standing::Ended(absence.status()), absence.is_at_work()))
                }
            }
        }
        for (index, standing, is_at_work) in writes {
            self.minions[index].seems_at_work = is_at_work;
            self.write(index, standing);
        }
        let failures = self.count(Standing::Ended(JobStatus::Failed));
        let has_failed_too_often = self.rollout.max_failures.is_some_and(|most| failures > most);
        assert!(!(has_new_offer && has_failed_too_often), "offered after too many failures");
        for (index, message) in sends {
            let minion = &mut self.minions[index];
            if let Some((_, down)) = minion.link.as_mut().filter(|_| minion.seems_connected) {
                down.push_back(message);
            }
        }
        true
    }

    fn count(&self, standing: Standing) -> usize {
        self.minions.iter().filter(|minion| minion.standing == standing).count()
    }

    fn write(&mut self, index: usize, standing: Standing) {
        let before = std::mem::replace(&mut self.minions[index].standing, standing);
        if let Standing::Ended(status) = before {
            assert!(
                status == JobStatus::Interrupted && standing != Standing::Running,
                "{status:?} became {standing:?}"
            );
        }
        if (before, standing) == (Standing::Waiting, Standing::Running) {
            assert!(!self.is_cancelled, "started after it was cancelled");
            assert!(!self.minions[index].is_behind, "overtook an older job");
            // The later minions of a rollout have no deadline, and nor has one that waits for an older job.
            let held_for = self.rollout.deliver_within.unwrap_or(LONGEST_OUTAGE + Duration::from_secs(65));
            let deadline = CREATED + held_for + self.rollout.timeout.unwrap_or(TIMEOUT) + TICK;
            let has_deadline = self.rollout.batch.is_none() && !self.minions[index].was_behind;
            assert!(!self.is_too_late && (!has_deadline || self.now <= deadline), "delivered late");
        }
    }

    fn master_receives(&mut self, index: usize) {
        let minion = &mut self.minions[index];
        let now = self.now;
        let Some((delivery, (up, _))) = self.delivery.as_mut().zip(minion.link.as_mut()) else { return };
        match up.pop_front() {
            Some(Up::Introduce { knows_job }) => {
                minion.seems_connected = true;
                let step = delivery.connected(now, &minion.id, knows_job);
                if !self.commit(Vec::from_iter(step), None, None) {
                    self.minions[index].link = None;
                }
            }
            Some(Up::Claim) => {
                let granted = delivery.claim(&minion.id);
                let write = granted.then_some((index, Standing::Running));
                let is_doubted = !granted && delivery.is_running(&minion.id);
                if self.commit(Vec::new(), write, Some((index, Down::Permit(granted))))
                    && is_doubted
                    && let Some((_, down)) = &mut self.minions[index].link
                {
                    down.push_back(Down::Enquire);
                }
            }
            Some(Up::Finished(status)) => {
                let write = delivery.finish(now, &minion.id, status, false).then_some((index, Standing::Ended(status)));
                self.commit(Vec::new(), write, Some((index, Down::Stored)));
            }
            None => {}
        }
    }

    fn master_notices_absence(&mut self, index: usize) {
        let minion = &mut self.minions[index];
        if let Some(delivery) = self.delivery.as_mut().filter(|_| minion.link.is_none() && minion.seems_connected) {
            minion.seems_connected = false;
            delivery.disconnected(self.now, &minion.id);
            self.commit(Vec::new(), None, None);
        }
    }

    /// A tick whose commit fails is followed by others before much time has passed.
    fn tick(&mut self) {
        self.now += TICK;
        self.delivery.iter_mut().for_each(Delivery::wake_all);
        while let Some(steps) = self.delivery.as_mut().map(|delivery| delivery.expire(self.now))
            && !self.commit(steps, None, None)
        {}
    }

    fn go_on(&mut self, index: usize) {
        let minion = &mut self.minions[index];
        match self.random.u8(..20) {
            0..5 => minion.receive(),
            5..10 => self.master_receives(index),
            10 => minion.finish(if self.random.u8(..4) == 0 { JobStatus::Failed } else { JobStatus::Succeeded }),
            11 => minion.repeat(),
            12 => self.master_notices_absence(index),
            13 if minion.link.is_none() && self.delivery.is_some() => {
                minion.link = Some(([Up::Introduce { knows_job: minion.held != Held::Nothing }].into(), [].into()));
                minion.repeat();
            }
            14 if self.delivery.is_none() => self.load(),
            15 | 16 => self.tick(),
            17 => minion.is_behind = false,
            _ => {}
        }
        if let Some(BatchSize::Minions(width)) = self.rollout.batch {
            let at_work = self.minions.iter().filter(|minion| minion.held == Held::Running);
            assert!(at_work.count() <= width, "the batch is too wide");
        }
    }

    fn cancel(&mut self) {
        if let Some(delivery) = &mut self.delivery {
            let steps = delivery.halt(self.now, Absence::Cancelled);
            self.is_cancelled |= self.commit(steps, None, None);
        }
    }

    fn go_wrong(&mut self, index: usize) {
        let minion = &mut self.minions[index];
        minion.link = None;
        match self.random.u8(..8) {
            // The daemon dies, and then perhaps its job too.
            0 | 1 if minion.held == Held::Claimed => minion.held = Held::Nothing,
            1 => minion.finish(JobStatus::Interrupted),
            2 | 3 => {
                self.delivery = None;
                self.minions.iter_mut().for_each(|minion| (minion.link, minion.seems_connected) = (None, false));
                self.now += Duration::from_secs(*self.random.choice(&[0, 1, 30, 250, 4000]).unwrap());
            }
            4 => (0..40).for_each(|_| self.tick()),
            5 if self.random.u8(..4) == 0 => self.cancel(),
            _ => {}
        }
    }

    fn is_settled(&self) -> bool {
        self.delivery.as_ref().is_some_and(Delivery::is_done) && self.minions.iter().all(|m| m.held == Held::Nothing)
    }
}

/// Returns how each minion ended.
fn simulate(seed: u64) -> Vec<JobStatus> {
    let mut world = World::new(seed);
    for round in 0.. {
        assert!(round < 100_000, "the job never ended");
        world.is_calm = round > 500;
        let index = world.random.usize(..world.minions.len());
        if !world.is_calm && world.random.u8(..25) == 0 {
            world.go_wrong(index)
        } else {
            world.go_on(index)
        }
        if world.is_settled() {
            break;
        }
    }
    let check = |minion: &Minion| {
        let Standing::Ended(status) = minion.standing else { panic!("{} did not end", minion.id) };
        assert!(minion.starts <= 1, "{} ran the job twice", minion.id);
        match minion.result {
            Some(result) => assert_eq!(status, result, "the result of {} was lost", minion.id),
            None => assert!(!matches!(status, JobStatus::Succeeded | JobStatus::Failed), "{} never ran it", minion.id),
        }
        status
    };
    world.minions.iter().map(check).collect()
}

#[test]
fn every_minion_ends_truthfully_and_runs_the_job_at_most_once_in_its_turn_and_in_time() {
    let run = |seed| std::panic::catch_unwind(|| simulate(seed)).unwrap_or_else(|_| panic!("with the seed {seed}"));
    let seen: std::collections::BTreeSet<JobStatus> = (0..5000).flat_map(run).collect();
    assert!(JobStatus::ALL.iter().all(|status| seen.contains(status) || *status == JobStatus::Killed), "only {seen:?}");
}
