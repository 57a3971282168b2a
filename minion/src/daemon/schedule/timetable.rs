//! When each scheduled job is due. It does no I/O and reads no clock.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use natron_config::{Rhythm, ScheduledJob};

pub struct Timetable {
    slots: Vec<Slot>,
    chance: fastrand::Rng,
    /// The latest time that was given, so that a clock which is set back is noticed.
    latest: Timestamp,
}

struct Slot {
    job: ScheduledJob,
    /// `None` is never.
    due: Option<Timestamp>,
}

impl Timetable {
    pub fn new(chance: fastrand::Rng) -> Timetable {
        Timetable { slots: Vec::new(), chance, latest: Timestamp::MIN }
    }

    /// Replaces the jobs. One whose timing is unchanged keeps its turn, and only a new one runs on start.
    pub fn set(&mut self, jobs: Vec<ScheduledJob>, now: Timestamp, zone: impl Fn() -> TimeZone) {
        let mut earlier: HashMap<_, _> = self.slots.drain(..).map(|slot| (slot.job.name.clone(), slot)).collect();
        for job in jobs {
            let is_timed_alike = |old: &ScheduledJob| old.rhythm == job.rhythm && old.splay == job.splay;
            let due = match earlier.remove(&job.name) {
                None if !job.enabled => continue,
                // It keeps its slot, so that it does not count as new when it is enabled again.
                Some(_) if !job.enabled => None,
                Some(slot) if slot.job.enabled && is_timed_alike(&slot.job) => slot.due,
                None if job.run_on_start => Some(now),
                _ => next_turn(&job, now, &zone, &mut self.chance),
            };
            self.slots.push(Slot { job, due });
        }
    }

    pub fn due(&self, name: &str) -> Option<Timestamp> {
        self.slots.iter().find(|slot| slot.job.name == name)?.due
    }

    /// The job as it now is, unless it has been disabled or removed.
    pub fn enabled_job(&self, name: &str) -> Option<&ScheduledJob> {
        self.slots.iter().map(|slot| &slot.job).find(|job| job.name == name && job.enabled)
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.slots.iter().filter_map(|slot| slot.due).min()
    }

    /// The jobs to start now. Turns that were missed, as while the host slept, count as one.
    pub fn take_due(&mut self, now: Timestamp, zone: impl Fn() -> TimeZone) -> Vec<ScheduledJob> {
        let was_set_back = now < std::mem::replace(&mut self.latest, now);
        let mut due_now = Vec::new();
        for Slot { job, due } in &mut self.slots {
            if due.is_some_and(|due| due <= now) {
                if job.window.as_ref().is_none_or(|window| window.admits(zone().to_datetime(now))) {
                    due_now.push(job.clone());
                }
                *due = next_turn(job, now, &zone, &mut self.chance);
            } else if was_set_back && matches!(job.rhythm, Rhythm::Every(_)) {
                // A cron job is left alone, or it would run a second time for the same hour.
                *due = (*due).min(next_turn(job, now, &zone, &mut self.chance));
            }
        }
        due_now
    }
}

fn next_turn(
    job: &ScheduledJob,
    now: Timestamp,
    zone: impl Fn() -> TimeZone,
    chance: &mut fastrand::Rng,
) -> Option<Timestamp> {
    let turn = match &job.rhythm {
        Rhythm::Every(interval) => now.checked_add(*interval).ok()?,
        Rhythm::Cron(cron) => {
            let second = Timestamp::from_second(now.as_second()).ok()?;
            cron.find_next_occurrence(&second.to_zoned_datetime(zone()), false).ok()?.timestamp()
        }
        Rhythm::At(times) => {
            let zone = zone();
            let local = zone.to_datetime(now);
            // In the hour that the clocks repeat, a time that is still ahead on the dial has already had its turn.
            let turns = times.iter().filter_map(|when| {
                let on_the_dial = std::iter::successors(when.next_after(local), |last| when.next_after(*last));
                on_the_dial.map_while(|time| zone.to_timestamp(time).ok()).find(|turn| *turn > now)
            });
            turns.min()?
        }
    };
    turn.checked_add(Duration::from_secs(chance.u32(job.splay.clone()).into())).ok()
}

#[cfg(test)]
mod tests {
    use natron_config::Schedule;
    use natron_value::map;

    use super::*;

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
