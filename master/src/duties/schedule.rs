//! The master's `schedule`. A turn is committed before its runner starts, so it is never taken twice.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use natron_config::{Rhythm, ScheduledJob, Timetable};
use natron_model::ContentHash;
use natron_value::Value;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::Duty;
use crate::Master;
use crate::access::User;
use crate::ledger::cluster::is_shared;
use crate::runners::{Caller, RunnerContext};

/// Stands before a scheduled job's name as its user, as on minions.
pub const USER_PREFIX: &str = "schedule:";

/// Sleep does not follow the wall clock, so that is read at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// A time of day that passed while no master led is made up for, unless it is longer ago than this.
const LATEST_START: SignedDuration = SignedDuration::from_mins(5);

/// By the job's name.
type Progress = BTreeMap<String, LastTurn>;

#[derive(Clone, Serialize, Deserialize)]
struct LastTurn {
    /// A hash of the job's settings. With others, it counts as a new job.
    settings: [u8; 32],
    /// Before its first turn, this is when the job was first seen.
    time: Timestamp,
}

struct Scheduler {
    master: Arc<Master>,
    /// Each run holds a clone of its job's.
    runs: BTreeMap<String, Arc<()>>,
    /// Whether `run_on_start` is still owed. One of several masters that starts is no start of the schedule.
    is_starting: bool,
}

pub async fn keep(master: Arc<Master>) {
    let mut scheduler = Scheduler { is_starting: !is_shared(&master.store), runs: BTreeMap::new(), master };
    loop {
        let duty = Duty::take_up(&scheduler.master, "schedule").await;
        let Err(reason) = scheduler.follow(duty).await;
        duty.rest(reason).await;
    }
}

impl Scheduler {
    async fn follow(&mut self, duty: Duty) -> anyhow::Result<Infallible> {
        let master = self.master.clone();
        let mut stored: Progress = duty.progress(&master)?;
        let mut progress = Progress::new();
        let mut timetables = Vec::new();
        let now = Timestamp::now();
        for job in &master.config.schedule {
            let settings = settings_hash(job);
            let last = stored.remove(&job.name).filter(|last| last.settings == settings).map(|last| last.time);
            let last = last.filter(|_| !(self.is_starting && job.run_on_start));
            timetables.push((job.name.clone(), resume(job, last, now)));
            progress.insert(job.name.clone(), LastTurn { settings, time: last.unwrap_or(now) });
        }

        let mut is_committed = false;
        loop {
            let now = Timestamp::now();
            let mut due = Vec::new();
            for (name, timetable) in &mut timetables {
                // A turn that its `range` skips counts too, or the next master could make up for it.
                if timetable.next_due().is_some_and(|turn| turn <= now) {
                    progress.entry(name.clone()).and_modify(|last| last.time = now);
                    is_committed = false;
                }
                due.extend(timetable.take_due(now, TimeZone::system));
            }
            if !is_committed {
                let progress = progress.clone();
                duty.step(&master, move |_, batch| duty.note_progress(batch, &progress)).await?;
                is_committed = true;
                self.is_starting = false;
            }
            due.into_iter().for_each(|job| self.start(job));

            let next = timetables.iter().filter_map(|(_, timetable)| timetable.next_due()).min();
            let wait = next.map(|next| next.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO));
            tokio::time::sleep(wait.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)).await;
        }
    }

    fn start(&mut self, job: ScheduledJob) {
        let runs = self.runs.entry(job.name.clone()).or_default();
        if Arc::strong_count(runs) > job.max_running {
            return tracing::info!("{} skips a turn, since it is still running", job.name);
        }
        let run = runs.clone();
        let user = User::internal(&format!("{USER_PREFIX}{}", job.name));
        let context = RunnerContext::new(&self.master, Handle::current(), Caller::new(&self.master, user, None));
        tokio::task::spawn_blocking(move || {
            let _run = run;
            if let Err(reason) = context.run_scheduled(&job) {
                context.log_failure(&format!("schedule '{}' ({}): {reason}", job.name, job.call.function));
            }
        });
    }
}

/// Without the arguments, which may be secret.
fn settings_hash(job: &ScheduledJob) -> [u8; 32] {
    let mut settings = job.written.clone();
    settings.retain(|key, _| !matches!(key.as_str(), Some("args" | "kwargs")));
    ContentHash::of(Value::from(settings).repr().as_bytes()).0
}

/// A timetable of this job alone, which goes on after its `last` turn. Without one, the job is new.
fn resume(job: &ScheduledJob, last: Option<Timestamp>, now: Timestamp) -> Timetable {
    let since = match last {
        None => now,
        // The clock that noted it was wrong, and must not hold the job up until then.
        Some(last) if last.duration_since(now) > LATEST_START => now,
        Some(last) if matches!(job.rhythm, Rhythm::Every(_)) => last,
        Some(last) => last.max(now.checked_sub(LATEST_START).unwrap_or(now)),
    };
    let job = ScheduledJob { run_on_start: job.run_on_start && last.is_none(), ..job.clone() };
    let mut timetable = Timetable::new(fastrand::Rng::new());
    timetable.set(vec![job], since, TimeZone::system);
    timetable
}

#[cfg(test)]
mod tests {
    use natron_value::{map, yaml};

    use super::*;

    /// The second at which the job is next due.
    fn next_turn(entry: &str, last: Option<i64>, now: i64) -> i64 {
        let entry = yaml::load_argument(&format!("{{function: test.arg, {entry}}}"));
        let jobs = natron_config::Schedule::within(&map! { "schedule" => map! { "job" => entry } }).jobs;
        let at = |second| Timestamp::from_second(second).unwrap();
        resume(&jobs[0], last.map(at), at(now)).next_due().unwrap().as_second()
    }

    #[test]
    fn the_next_master_repeats_no_turn_and_makes_up_for_a_recent_one() {
        let quarterly = "cron: '*/15 * * * *'";
        assert_eq!(next_turn(quarterly, Some(900), 905), 1800);
        assert_eq!(next_turn(quarterly, Some(900), 895), 1800);
        assert_eq!(next_turn(quarterly, Some(900), 1810), 1800);
        assert_eq!(next_turn(quarterly, Some(900), 2200), 2700);
        assert_eq!(next_turn(quarterly, Some(900_000), 1810), 2700);
        assert_eq!(next_turn(quarterly, None, 1810), 2700);
        assert_eq!(next_turn("hours: 1", Some(100), 200), 3700);
        assert_eq!(next_turn("hours: 1", None, 200), 200);
    }
}
