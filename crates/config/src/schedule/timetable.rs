//! When each scheduled job is due. It does no I/O and reads no clock.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Rhythm, ScheduledJob, SkipReason};

/// The most turns of one job that can wait to be skipped.
const MOST_SKIPS: usize = 1000;

pub struct Timetable {
    slots: Vec<Slot>,
    chance: fastrand::Rng,
    /// The latest time that was given, so that a clock which is set back is noticed.
    latest: Timestamp,
}

struct Slot {
    job: ScheduledJob,
    /// `None` is never.
    turn: Option<Turn>,
    /// The turns that are to be left out, as they are planned.
    skipped: BTreeSet<Timestamp>,
    /// The times to which turns have been postponed.
    postponed: BTreeSet<Timestamp>,
    /// Set if the job's limits stopped its latest turn.
    last_skip: Option<(SkipReason, Timestamp)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    due: Timestamp,
    /// Without the splay.
    planned: Timestamp,
}

/// Why a turn cannot be skipped or postponed.
#[derive(Debug, PartialEq)]
pub enum TurnError {
    NoSuchTurn,
    TooManySkips,
}

impl Timetable {
    pub fn new(chance: fastrand::Rng) -> Timetable {
        Timetable { slots: Vec::new(), chance, latest: Timestamp::MIN }
    }

    /// Replaces the jobs. One whose timing is unchanged keeps its turn, and only a new one runs on start.
    pub fn set(&mut self, jobs: Vec<ScheduledJob>, now: Timestamp, zone: impl Fn() -> TimeZone) {
        let mut earlier: HashMap<_, _> = self.slots.drain(..).map(|slot| (slot.job.name.clone(), slot)).collect();
        for job in jobs {
            let slot = match earlier.remove(&job.name) {
                None if !job.enabled => continue,
                None => Slot::new(job, now, &zone, &mut self.chance),
                // A disabled job keeps its slot, so that it does not count as new when it is enabled again.
                Some(slot) => slot.changed_to(job, now, &zone, &mut self.chance),
            };
            self.slots.push(slot);
        }
    }

    fn slot(&self, name: &str) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.job.name == name)
    }

    pub fn due(&self, name: &str) -> Option<Timestamp> {
        self.slot(name)?.due()
    }

    /// Why and when the job's latest turn was skipped, if its limits did that.
    pub fn last_skip(&self, name: &str) -> Option<(SkipReason, Timestamp)> {
        self.slot(name)?.last_skip
    }

    /// The job as it now is, unless it has been disabled or removed.
    pub fn enabled_job(&self, name: &str) -> Option<&ScheduledJob> {
        self.slot(name).map(|slot| &slot.job).filter(|job| job.enabled)
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.slots.iter().filter_map(Slot::due).min()
    }

    /// The jobs to start now. Turns that were missed, as while the host slept, count as one.
    pub fn take_due(&mut self, now: Timestamp, zone: impl Fn() -> TimeZone) -> Vec<ScheduledJob> {
        let was_set_back = now < std::mem::replace(&mut self.latest, now);
        let mut due_now = Vec::new();
        for slot in &mut self.slots {
            if slot.due().is_some_and(|due| due <= now) {
                due_now.extend(slot.take_turn(now, &zone, &mut self.chance));
            } else if was_set_back && matches!(slot.job.rhythm, Rhythm::Every(_)) {
                // A cron job is left alone, or it would run a second time for the same hour.
                slot.turn = slot.turn.min(slot.turn_after(now, &zone, &mut self.chance));
            }
        }
        due_now
    }

    /// Leaves out the turn that falls into the second `time`, and runs the job at `new_time` in its place.
    pub fn move_turn(
        &mut self,
        name: &str,
        time: Timestamp,
        new_time: Option<Timestamp>,
        zone: impl Fn() -> TimeZone,
    ) -> Result<(), TurnError> {
        let slot = self.slots.iter_mut().find(|slot| slot.job.name == name && slot.job.enabled);
        let slot = slot.ok_or(TurnError::NoSuchTurn)?;
        if slot.skipped.len().max(slot.postponed.len()) >= MOST_SKIPS {
            return Err(TurnError::TooManySkips);
        }
        if !slot.postponed.remove(&time) {
            slot.skip(time, &zone, &mut self.chance)?;
        }
        slot.postponed.extend(new_time);
        Ok(())
    }
}

impl Slot {
    fn new(job: ScheduledJob, now: Timestamp, zone: &impl Fn() -> TimeZone, chance: &mut fastrand::Rng) -> Slot {
        let mut slot = Slot { job, turn: None, skipped: BTreeSet::new(), postponed: BTreeSet::new(), last_skip: None };
        slot.turn = if slot.job.run_on_start {
            Some(Turn { due: now, planned: now })
        } else {
            slot.turn_after(now, zone, chance)
        };
        slot
    }

    fn changed_to(
        mut self,
        job: ScheduledJob,
        now: Timestamp,
        zone: &impl Fn() -> TimeZone,
        chance: &mut fastrand::Rng,
    ) -> Slot {
        let old = std::mem::replace(&mut self.job, job);
        if !old.enabled {
            self.postponed.retain(|time| *time > now);
        }
        let is_timed_alike = old.rhythm == self.job.rhythm && old.splay == self.job.splay;
        // A later `until` brings a job back that had no turn left.
        let keeps_turn = old.enabled && is_timed_alike && (self.turn.is_some() || old.limits == self.job.limits);
        if !self.job.enabled {
            self.turn = None;
        } else if !keeps_turn {
            self.turn = self.turn_after(now, zone, chance);
        }
        self
    }

    fn due(&self) -> Option<Timestamp> {
        let postponed = self.postponed.first().copied().filter(|_| self.job.enabled);
        self.turn.map(|turn| turn.due).into_iter().chain(postponed).min()
    }

    /// Gives the job, unless its limits stop this turn.
    fn take_turn(
        &mut self,
        now: Timestamp,
        zone: &impl Fn() -> TimeZone,
        chance: &mut fastrand::Rng,
    ) -> Option<ScheduledJob> {
        self.postponed.retain(|time| *time > now);
        self.skipped.retain(|time| *time > now);
        if self.turn.is_some_and(|turn| turn.due <= now) {
            self.turn = self.turn_after(now, zone, chance);
        }
        let local = zone().to_datetime(now);
        self.last_skip = self.job.limits.obstacle(local).map(|reason| (reason, now));
        let make_up = self.job.limits.make_up_time(local).and_then(|time| zone().to_timestamp(time).ok());
        // In the hour that the clocks repeat, the end of a pause may lie in the past.
        let make_up = make_up.filter(|time| *time > now).and_then(|time| self.splayed(time, chance));
        self.turn = self.turn.into_iter().chain(make_up).min();
        self.last_skip.is_none().then(|| self.job.clone())
    }

    fn skip(
        &mut self,
        time: Timestamp,
        zone: &impl Fn() -> TimeZone,
        chance: &mut fastrand::Rng,
    ) -> Result<(), TurnError> {
        let next = self.turn.ok_or(TurnError::NoSuchTurn)?;
        if [next.due, next.planned].iter().any(|moment| moment.as_second() == time.as_second()) {
            self.skipped.insert(next.planned);
            self.turn = self.turn_after(next.planned, zone, chance);
            return Ok(());
        }
        // An interval counts from each start, so only its next turn is known.
        let is_fixed = !matches!(self.job.rhythm, Rhythm::Every(_));
        let just_before = time.checked_sub(Duration::from_secs(1)).ok();
        let is_turn = just_before.and_then(|before| planned_after(&self.job.rhythm, before, zone)) == Some(time);
        if is_fixed && is_turn && time > next.planned && self.skipped.insert(time) {
            Ok(())
        } else {
            Err(TurnError::NoSuchTurn)
        }
    }

    fn turn_after(&self, now: Timestamp, zone: &impl Fn() -> TimeZone, chance: &mut fastrand::Rng) -> Option<Turn> {
        let following = |time: &Timestamp| planned_after(&self.job.rhythm, *time, zone);
        let planned = std::iter::successors(following(&now), following).find(|time| !self.skipped.contains(time))?;
        self.splayed(planned, chance).filter(|_| !self.job.limits.have_ended(zone().to_datetime(planned)))
    }

    fn splayed(&self, planned: Timestamp, chance: &mut fastrand::Rng) -> Option<Turn> {
        let delay = Duration::from_secs(chance.u32(self.job.splay.clone()).into());
        Some(Turn { due: planned.checked_add(delay).ok()?, planned })
    }
}

fn planned_after(rhythm: &Rhythm, now: Timestamp, zone: &impl Fn() -> TimeZone) -> Option<Timestamp> {
    match rhythm {
        Rhythm::Every(interval) => now.checked_add(*interval).ok(),
        Rhythm::Cron(cron) => {
            let second = Timestamp::from_second(now.as_second()).ok()?;
            Some(cron.find_next_occurrence(&second.to_zoned_datetime(zone()), false).ok()?.timestamp())
        }
        Rhythm::At(times) => {
            let zone = zone();
            let local = zone.to_datetime(now);
            // In the hour that the clocks repeat, a time that is still ahead on the dial has already had its turn.
            let turns = times.iter().filter_map(|when| {
                let on_the_dial = std::iter::successors(when.next_after(local), |last| when.next_after(*last));
                on_the_dial.map_while(|time| zone.to_timestamp(time).ok()).find(|turn| *turn > now)
            });
            turns.min()
        }
    }
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;
    use crate::Schedule;

    fn jobs(entry: &str) -> Vec<ScheduledJob> {
        let entry = natron_value::yaml::load_argument(&format!("{{function: test.ping, {entry}}}"));
        let schedule = Schedule::within(&map! { "schedule" => map! { "job" => entry } });
        assert_eq!(schedule.problems.len(), 0, "{:?}", schedule.problems);
        schedule.jobs
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn zone() -> TimeZone {
        TimeZone::fixed(jiff::tz::offset(2))
    }

    fn started(entry: &str) -> Timetable {
        let mut timetable = Timetable::new(fastrand::Rng::with_seed(1));
        timetable.set(jobs(entry), at(0), zone);
        timetable
    }

    /// The seconds at which the first runs start.
    fn turns(entry: &str, count: usize) -> Vec<i64> {
        let mut timetable = started(entry);
        let next = || {
            let due = timetable.next_due()?;
            assert_eq!(timetable.take_due(due, zone).len(), 1);
            Some(due.as_second())
        };
        std::iter::from_fn(next).take(count).collect()
    }

    #[test]
    fn jobs_keep_their_rhythm() {
        assert_eq!(turns("minutes: 1, seconds: 30", 3), [0, 90, 180]);
        assert_eq!(turns("days: 1, run_on_start: False", 2), [86_400, 172_800]);
        assert_eq!(turns("cron: '30 3 * * *'", 2), [5400, 91_800]);
        assert_eq!(turns("cron: '*/15 * * * *', run_on_start: True", 3), [0, 900, 1800]);
        assert_eq!(turns("cron: '* * * * * 10'", 2), [10, 70]);
        assert!(turns("cron: '0 0 30 2 *'", 1).is_empty());
        assert!(turns("seconds: 1, enabled: False", 1).is_empty());
    }

    #[test]
    fn jobs_keep_their_times_and_their_range() {
        assert_eq!(turns("when: [3am, Friday 4:00am]", 4), [3600, 90_000, 93_600, 176_400]);
        assert_eq!(turns("once: '1970-01-01T02:01:00'", 2), [60]);
        assert!(turns("once: '1970-01-01T01:00:00'", 1).is_empty());
        let mut timetable = started("hours: 1, range: {start: 3am, end: 4am}");
        assert_eq!([0, 1, 2, 3].map(|hour| timetable.take_due(at(hour * 3600), zone).len()), [0, 1, 1, 0]);
    }

    /// The seconds at which runs start within the first two days. The clock shows 2am at second 0.
    fn runs(timetable: &mut Timetable) -> Vec<i64> {
        let mut runs = Vec::new();
        while let Some(due) = timetable.next_due().filter(|due| *due < at(172_800)) {
            runs.extend(timetable.take_due(due, zone).iter().map(|_| due.as_second()));
        }
        runs
    }

    #[test]
    fn jobs_keep_within_after_and_until() {
        let mut dated = started("hours: 1, after: 1970-01-01 3:30am, until: 1970-01-01 6am");
        assert_eq!(runs(&mut dated), [7200, 10_800]);
        assert_eq!(dated.next_due(), None);
        dated.set(jobs("hours: 1, until: 1970-01-01 7am"), at(11_000), zone);
        assert_eq!(runs(&mut dated), [14_600]);
        assert_eq!(runs(&mut started("hours: 1, after: 3am, until: 4am")), [3600, 90_000]);
    }

    #[test]
    fn a_pause_skips_turns_and_may_make_up_for_them_once() {
        let paused = "when: [3am, 3:30am, 9am], skip_during_range: {start: 2:30am, end: 4am}";
        assert_eq!(runs(&mut started(paused)), [25_200, 111_600]);
        let made_up = runs(&mut started(&format!("{paused}, run_after_skip_range: True")));
        assert_eq!(made_up, [7201, 25_200, 93_601, 111_600]);
        let night = "when: 3am, skip_during_range: {start: 8am, end: 5pm, invert: True}, run_after_skip_range: True";
        assert_eq!(runs(&mut started(night)), [21_600, 108_000]);

        let mut timetable = started(paused);
        timetable.take_due(at(3600), zone);
        assert_eq!(timetable.last_skip("job"), Some((SkipReason::InsideSkipRange, at(3600))));
    }

    #[test]
    fn only_a_real_turn_is_skipped_or_postponed() {
        let mut timetable = started("when: [3am, 9am]");
        let mut shift = |from, to: Option<i64>| timetable.move_turn("job", at(from), to.map(at), zone);
        assert_eq!(shift(3601, None), Err(TurnError::NoSuchTurn));
        assert_eq!(shift(-61_200, None), Err(TurnError::NoSuchTurn));
        assert_eq!([shift(90_000, None), shift(3600, Some(5000)), shift(5000, Some(6000))], [Ok(()), Ok(()), Ok(())]);
        assert_eq!(shift(90_000, Some(95_000)), Err(TurnError::NoSuchTurn));
        // Neither a refresh nor a moment of being disabled brings a turn back.
        timetable.set(jobs("when: [3am, 9am], enabled: False"), at(10), zone);
        assert_eq!(timetable.next_due(), None);
        timetable.set(jobs("when: [3am, 9am]"), at(20), zone);
        assert_eq!(runs(&mut timetable), [6000, 25_200, 111_600]);

        let mut timetable = started("days: 1, run_on_start: False, splay: {start: 5, end: 5}");
        assert_eq!(timetable.move_turn("job", at(172_800), None, zone), Err(TurnError::NoSuchTurn));
        assert_eq!(timetable.move_turn("job", at(86_405), None, zone), Ok(()));
        assert_eq!(timetable.next_due(), Some(at(172_805)));
    }

    #[test]
    fn a_job_that_is_enabled_again_is_not_new() {
        let mut timetable = started("seconds: 100");
        timetable.set(jobs("seconds: 100, enabled: False"), at(10), zone);
        assert_eq!(timetable.next_due(), None);
        timetable.set(jobs("seconds: 100"), at(20), zone);
        assert_eq!(timetable.next_due(), Some(at(120)));
    }

    #[test]
    fn splay_delays_each_turn_afresh() {
        let delays: std::collections::BTreeSet<_> =
            turns("cron: '0 * * * *', splay: {start: 10, end: 12}", 50).iter().map(|turn| turn % 3600).collect();
        assert_eq!(Vec::from_iter(delays), [10, 11, 12]);
    }

    #[test]
    fn a_refresh_neither_repeats_nor_postpones_a_run() {
        let mut timetable = started("seconds: 100");
        timetable.take_due(at(0), zone);
        timetable.set(jobs("seconds: 100, args: [new]"), at(60), zone);
        assert_eq!(timetable.next_due(), Some(at(100)));
        timetable.set(jobs("seconds: 5"), at(70), zone);
        assert_eq!(timetable.next_due(), Some(at(75)));
        timetable.set(Vec::new(), at(71), zone);
        assert_eq!(timetable.next_due(), None);
    }

    #[test]
    fn a_jumping_clock_causes_no_burst_and_no_stall() {
        let mut timetable = started("seconds: 100");
        assert_eq!(timetable.take_due(at(10_000), zone).len(), 1);
        assert_eq!(timetable.next_due(), Some(at(10_100)));
        assert!(timetable.take_due(at(500), zone).is_empty());
        assert_eq!(timetable.next_due(), Some(at(600)));
    }
}
