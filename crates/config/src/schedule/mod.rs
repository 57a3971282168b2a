//! The jobs that a minion starts itself: `schedule`, `startup_states` and the mine's updates.

mod limits;
mod timetable;
mod when;

use std::ops::RangeInclusive;
use std::time::Duration;

use croner::Cron;
use natron_model::{Call, Diagnostic, FromArgument, OneOrMany, did_you_mean};
use natron_value::{Map, Value};

pub use self::limits::{Limits, SkipReason};
pub use self::timetable::{Timetable, TurnError};
pub use self::when::{When, Window};
use crate::reader::Reader;

const UNITS: [(&str, u32); 4] = [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86_400)];
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const MAX_JOBS: usize = 1000;
/// Directly under `schedule`, these are for each job that has none of its own.
const SHARED_KEYS: [&str; 3] = ["skip_during_range", "skip_function", "splay"];
/// What Salt notes in a job as it runs, saves or lists it.
const BOOKKEEPING_KEYS: [&str; 2] = ["run", "saved"];

#[derive(Clone, Debug, Default)]
pub struct Schedule {
    pub jobs: Vec<ScheduledJob>,
    /// The top-level `enabled`, which is for all jobs.
    pub enabled: Option<bool>,
    /// The top-level `splay` and `skip_during_range`, as they were given.
    pub shared: Map,
    /// What is wrong with the entries that are not among `jobs`.
    pub problems: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScheduledJob {
    pub name: String,
    pub call: Call,
    pub rhythm: Rhythm,
    pub limits: Limits,
    /// The range of the random delay, in seconds.
    pub splay: RangeInclusive<u32>,
    pub max_running: usize,
    pub run_on_start: bool,
    pub enabled: bool,
    /// `return_job`: whether the result goes into the master's history and events.
    pub is_recorded: bool,
    /// `returner`: who gets the result besides the master.
    pub returners: Vec<String>,
    /// It goes along with each result.
    pub metadata: Option<Map>,
    /// The entry as it was given.
    pub written: Map,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rhythm {
    Every(Duration),
    Cron(Box<Cron>),
    /// `when` or `once`.
    At(Vec<When>),
}

impl Schedule {
    /// Reads the `schedule` key of a config or a pillar that stands alone, with the `whens` beside it.
    pub fn within(data: &Map) -> Schedule {
        Schedule::as_written(data).settled(&Schedule::whens([data.get("whens")]))
    }

    /// The names for times. Of several `whens`, the earlier one wins.
    pub fn whens<'v>(sources: impl IntoIterator<Item = Option<&'v Value>>) -> Map {
        let mut whens = Map::new();
        for (name, time) in sources.into_iter().flatten().filter_map(Value::as_map).flatten() {
            whens.get_or_insert_with(name.to_string(), || time.clone());
        }
        whens
    }

    /// Gives each job the shared keys that it lacks, and the times that its `when` names.
    #[must_use]
    pub fn settled(mut self, whens: &Map) -> Schedule {
        let splay = self.shared.get("splay").and_then(|splay| parse_splay(splay.clone()).ok());
        let pause = self.shared.get("skip_during_range").and_then(|range| Window::parse(range.clone()).ok());
        self.jobs.retain_mut(|job| {
            if let Some(splay) = splay.clone().filter(|_| job.written.get("splay").is_none_or(Value::is_null)) {
                job.splay = splay;
            }
            job.limits.pause = job.limits.pause.take().or(pause.clone());
            let Some(when) = job.written.get("when").filter(|when| !when.is_null()) else { return true };
            match when.one_or_many().iter().map(|when| When::look_up(when, whens)).collect() {
                Ok(times) => {
                    job.rhythm = Rhythm::At(times);
                    true
                }
                Err(reason) => {
                    let problem = Diagnostic::new(format!("schedule '{}': 'when' {reason}", job.name));
                    self.problems.push(problem.at(job.written.origin("when").cloned()));
                    false
                }
            }
        });
        self
    }

    /// Reads the `schedule` key. It is not fit to follow until it is [settled](Schedule::settled), which a minion can
    /// only do once it has its pillar.
    pub fn as_written(data: &Map) -> Schedule {
        let mut schedule = Schedule::default();
        let problem = |message: String| Diagnostic::new(message).at(data.origin("schedule").cloned());
        let entries = match data.get("schedule").filter(|value| value.is_truthy()) {
            None => return schedule,
            Some(Value::Map(entries)) if entries.len() <= MAX_JOBS => entries,
            Some(_) => {
                schedule.problems.push(problem(format!("'schedule' must be a mapping of at most {MAX_JOBS} jobs")));
                return schedule;
            }
        };
        for (key, entry) in entries {
            let name = key.to_string();
            let parsed = match entry {
                // Salt saves its own housekeeping in `minion.d/_schedule.conf`.
                _ if name.starts_with("__") => continue,
                Value::Bool(enabled) if name == "enabled" => {
                    schedule.enabled = Some(*enabled);
                    continue;
                }
                _ if SHARED_KEYS.contains(&name.as_str()) && entry.get("function").is_none() => {
                    match check_shared(&name, entry) {
                        Ok(()) => {
                            schedule.shared.insert(&name, entry);
                            continue;
                        }
                        Err(reason) => Err(vec![Diagnostic::new(format!("it {reason}"))]),
                    }
                }
                Value::Map(written) => ScheduledJob::parse(&name, written),
                other => Err(vec![Diagnostic::new(format!("it must be a mapping, not {}", other.kind()))]),
            };
            match parsed {
                Ok(job) => schedule.jobs.push(job),
                Err(problems) => schedule.problems.extend(problems.into_iter().map(|problem| Diagnostic {
                    message: format!("schedule '{name}': {}", problem.message),
                    origin: problem.origin.clone().or(entries.origin(key).cloned()),
                    ..problem
                })),
            }
        }
        schedule
    }
}

fn check_shared(key: &str, value: &Value) -> Result<(), String> {
    match key {
        _ if value.is_null() => Ok(()),
        "splay" => parse_splay(value.clone()).map(drop),
        "skip_during_range" => Window::parse(value.clone()).map(drop),
        _ => Err("is not supported by Natron".to_owned()),
    }
}

impl ScheduledJob {
    fn parse(name: &str, written: &Map) -> Result<ScheduledJob, Vec<Diagnostic>> {
        let mut written = written.clone();
        written.retain(|key, _| !key.as_str().is_some_and(|key| BOOKKEEPING_KEYS.contains(&key)));
        let mut reader = Reader::new(written.clone());
        let function: Option<String> = reader.optional("function");
        if written.get("function").is_none_or(Value::is_null) {
            reader.refuse("function", "is required");
        }
        let args = reader.optional("args").map_or_else(Vec::new, |OneOrMany::<Value>(args)| args);
        let call = Call {
            function: function.unwrap_or_default(),
            args,
            kwargs: reader.optional("kwargs").unwrap_or_default(),
        };
        let rhythm = read_rhythm(&mut reader);
        let job = ScheduledJob {
            name: name.to_owned(),
            call,
            limits: Limits::read(&mut reader),
            metadata: reader.optional("metadata"),
            splay: reader.parsed("splay", parse_splay).unwrap_or(0..=0),
            max_running: reader.optional("maxrunning").unwrap_or(1),
            run_on_start: reader.switch("run_on_start", matches!(rhythm, Rhythm::Every(_))),
            enabled: reader.switch("enabled", true),
            is_recorded: reader.switch("return_job", true),
            returners: crate::python::read_returners(&mut reader, "returner"),
            rhythm,
            written: written.clone(),
        };
        if job.max_running == 0 {
            reader.refuse("maxrunning", "must be at least 1");
        }
        if !reader.switch("jid_include", true) {
            reader.refuse("jid_include", "can only be True in Natron");
        }
        // Salt adds this when it saves a job.
        reader.used.push("name");
        for (key, _) in written.iter().filter(|(_, value)| !value.is_null()) {
            let key = key.to_string();
            if !reader.used.contains(&key.as_str()) {
                let hint = did_you_mean(&key, reader.used.iter().copied());
                reader.refuse(&key, &format!("is not supported by Natron.{hint}"));
            }
        }
        reader.finish().map(|_| job).map_err(|problems| problems.0)
    }
}

fn read_rhythm(reader: &mut Reader) -> Rhythm {
    let is_given = |key| reader.opts.get(key).is_some_and(|value| !value.is_null());
    let has_interval = UNITS.iter().any(|(unit, _)| is_given(*unit));
    let others = ["cron", "when", "once"].into_iter().filter(|key| is_given(*key)).count();
    let parts: Vec<_> =
        UNITS.iter().filter_map(|(unit, size)| Some(reader.optional::<Duration>(unit)? * *size)).collect();
    let interval = parts.iter().sum();
    let cron = reader.parsed("cron", parse_cron);
    let when = reader.parsed("when", parse_when);
    let format = reader.optional::<String>("once_fmt");
    let once = reader.parsed("once", |value| When::parse_once(value, format.as_deref()));
    if usize::from(has_interval) + others != 1 {
        let reason = "or 'when' or 'once' or an interval (seconds, minutes, hours, days) must be given, and only one";
        reader.refuse("cron", reason);
    } else if !parts.is_empty() && interval < SHORTEST_INTERVAL {
        reader.refuse("seconds", "and the other units must come to at least 0.1 seconds");
    }
    let times = when.or(once.map(|once| vec![once]));
    cron.map(Rhythm::Cron).or(times.map(Rhythm::At)).unwrap_or(Rhythm::Every(interval))
}

fn parse_when(value: Value) -> Result<Vec<When>, String> {
    match value.one_or_many() {
        [] => Err("must have at least one time".to_owned()),
        // A name gets its time when the schedule is settled.
        times => times.iter().filter(|time| !When::may_be_name(time)).map(When::parse).collect(),
    }
}

fn parse_cron(value: Value) -> Result<Box<Cron>, String> {
    let text = String::from_value(value)?;
    let mut fields: Vec<_> = text.split_whitespace().collect();
    match fields.len() {
        // Salt has the seconds last, and the parser first.
        6 => fields.rotate_right(1),
        1 | 5 => {}
        _ => return Err("must have five fields, or six with the seconds last".to_owned()),
    }
    let parser = croner::parser::CronParser::builder().sloppy_ranges(true).build();
    parser.parse(&fields.join(" ")).map(Box::new).map_err(|error| format!("is not a cron expression: {error}"))
}

fn parse_splay(value: Value) -> Result<RangeInclusive<u32>, String> {
    let bound = |key| value.get(key).and_then(|bound| u32::from_value(bound.clone()).ok());
    match (&value, bound("start"), bound("end")) {
        (Value::Map(_), Some(start), Some(end)) if start <= end => Ok(start..=end),
        (Value::Map(_), ..) => Err("must have a 'start' and an 'end' in seconds, in that order".to_owned()),
        _ => u32::from_value(value).map(|most| most.min(1)..=most),
    }
}

/// The job that keeps the mine fresh, unless `mine_enabled` is off.
pub(crate) fn read_mine_job(reader: &mut Reader) -> Option<ScheduledJob> {
    reader.optional::<Map>("mine_functions");
    reader.provide("mine_interval", 60);
    let interval = reader.optional::<Duration>("mine_interval").map(|minutes| minutes * 60);
    if interval.is_some_and(|interval| interval < SHORTEST_INTERVAL) {
        reader.refuse("mine_interval", "must be a number of minutes above 0");
    }
    let job = ScheduledJob {
        name: "__mine_interval".to_owned(),
        call: Call::new("mine.update"),
        rhythm: Rhythm::Every(interval.unwrap_or_default()),
        limits: Limits::default(),
        metadata: None,
        splay: 0..=0,
        max_running: 2,
        run_on_start: true,
        enabled: true,
        is_recorded: reader.switch("mine_return_job", false),
        returners: Vec::new(),
        written: natron_value::map! { "function" => "mine.update", "minutes" => reader.opts.get("mine_interval") },
    };
    reader.switch("mine_enabled", true).then_some(job)
}

/// The job that collects the grains again, if `grains_refresh_every` asks for one.
pub(crate) fn read_grains_job(reader: &mut Reader) -> Option<ScheduledJob> {
    // Salt drops the sign.
    let parse = |value| Duration::from_value(f64::from_value(value)?.abs().into());
    let minutes = reader.parsed("grains_refresh_every", parse).filter(|minutes| !minutes.is_zero())?;
    Some(ScheduledJob {
        name: "__update_grains".to_owned(),
        call: Call::new("saltutil.refresh_grains"),
        rhythm: Rhythm::Every((minutes * 60).max(SHORTEST_INTERVAL)),
        limits: Limits::default(),
        metadata: None,
        splay: 0..=0,
        max_running: 1,
        run_on_start: false,
        enabled: true,
        is_recorded: false,
        returners: Vec::new(),
        written: Map::new(),
    })
}

pub(crate) fn read_startup_states(reader: &mut Reader) -> Option<Call> {
    let names = reader.optional("sls_list").map_or_else(Vec::new, |OneOrMany::<String>(names)| names);
    let top_file = reader.optional::<String>("top_file").unwrap_or_default();
    let call = reader.parsed("startup_states", |value| match value.as_str() {
        _ if !value.is_truthy() => Ok(None),
        Some("highstate") => Ok(Some(Call::new("state.highstate"))),
        Some("sls") if names.is_empty() => Err("is 'sls', so 'sls_list' must name what to apply".to_owned()),
        Some("sls") => Ok(Some(Call::new("state.sls").arg(names))),
        Some("top") if top_file.is_empty() => Err("is 'top', so 'top_file' must name a top file".to_owned()),
        Some("top") => Ok(Some(Call::new("state.top").arg(top_file))),
        _ => Err(format!("must be highstate, sls or top, not {}", value.repr())),
    });
    call.flatten()
}

#[cfg(test)]
mod tests {
    use natron_value::yaml;

    use super::*;

    fn read(text: &str) -> Schedule {
        Schedule::within(yaml::load(text).unwrap().as_map().unwrap())
    }

    #[test]
    fn a_job_that_salt_has_saved_is_taken() {
        let schedule = read(
            "schedule: {j: {function: test.ping, jid_include: true, maxrunning: 1, name: j, run: true, seconds: 5, \
             splay: null}}",
        );
        assert!(schedule.problems.is_empty(), "{:?}", schedule.problems);
        assert!(!schedule.jobs[0].written.contains_key("run"));
    }

    #[test]
    fn a_job_gets_the_shared_keys_that_it_lacks() {
        let schedule = read(
            "schedule: {splay: 9, skip_during_range: {start: 2pm, end: 3pm}, a: {function: test.ping, days: 1}, \
             b: {function: test.ping, days: 1, splay: 0}}",
        );
        assert_eq!([&schedule.jobs[0].splay, &schedule.jobs[1].splay], [&(1..=9), &(0..=0)]);
        assert!(schedule.jobs.iter().all(|job| job.limits.pause.is_some()));
        assert_eq!(read("schedule: {splay: soon, skip_function: test.ping}").problems.len(), 2);
    }

    #[test]
    fn a_time_may_have_a_name() {
        let named = read("whens: {tea time: 5pm}\nschedule: {a: {function: test.ping, when: [tea time, Mon 6pm]}}");
        let plain = read("schedule: {a: {function: test.ping, when: [5pm, Mon 6pm]}}");
        assert_eq!(named.jobs[0].rhythm, plain.jobs[0].rhythm);
        let unknown = read("schedule: {a: {function: test.ping, when: tea time}}");
        assert!(unknown.jobs.is_empty());
        assert!(unknown.problems[0].message.contains("nor a name in 'whens'"), "{:?}", unknown.problems);
    }
}
