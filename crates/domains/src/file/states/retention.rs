//! `file.retention_schedule`: thinning out a folder of backups.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::Stat;
use natron_model::{FromArgument, arguments};
use natron_value::{Map, Value, map};

use crate::file::actions::RemoveBelow;
use crate::file::planning::{absolute, plan_path};

arguments! {
    /// Removes each entry of a folder that no rule keeps.
    #[nature(strict_arguments)]
    pub struct RetentionSchedule for "file.retention_schedule" {
        /// The folder's absolute path.
        name: String,
        /// How many to keep, or `all`, for any of `most_recent`, `first_of_hour`, `first_of_day`, `first_of_week`,
        /// `first_of_month` and `first_of_year`. As in Salt, one more week is kept.
        retain: Rules,
        /// How a name tells its time, as in `db-%Y%m%d.gz`. Other names stay. The default is the time of modification.
        strptime_format: Option<String>,
        /// The zone for times of modification, such as `UTC`. The default is the machine's.
        timezone: Option<String>,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Period {
    /// Each backup has one of its own.
    Moment,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

const PERIODS: [(&str, Period); 6] = [
    ("most_recent", Period::Moment),
    ("first_of_hour", Period::Hour),
    ("first_of_day", Period::Day),
    ("first_of_week", Period::Week),
    ("first_of_month", Period::Month),
    ("first_of_year", Period::Year),
];

impl Period {
    /// Orders the periods of one kind. Like Salt, it pairs the ISO week with the calendar's year.
    fn containing(self, time: DateTime) -> (i16, [i8; 3]) {
        let within_year = match self {
            Period::Moment | Period::Hour => [time.month(), time.day(), time.hour()],
            Period::Day => [time.month(), time.day(), 0],
            Period::Week => [time.date().iso_week_date().week(), 0, 0],
            Period::Month => [time.month(), 0, 0],
            Period::Year => [0; 3],
        };
        (time.year(), within_year)
    }
}

/// For each kind of period, how many of the latest keep their first backup.
pub struct Rules(Vec<(Period, usize)>);

impl FromArgument for Rules {
    const EXPECTS: &'static str = "a mapping of rules to counts";

    fn from_value(value: Value) -> Result<Rules, String> {
        let rule = |(name, count): (Value, Value)| {
            let Some((_, period)) = PERIODS.into_iter().find(|(known, _)| name.as_str() == Some(known)) else {
                return Err(format!("has '{name}', which is none of {}", PERIODS.map(|(known, _)| known).join(", ")));
            };
            let count = match count.as_str() {
                Some("all") => usize::MAX,
                _ => usize::from_value(count).map_err(|reason| format!("has a count for {name} that {reason}"))?,
            };
            Ok((period, count.saturating_add(usize::from(period == Period::Week))))
        };
        let rules = Map::from_value(value)?.into_iter().map(rule).collect::<Result<Vec<_>, _>>()?;
        if rules.is_empty() { Err("has no rule, so every backup would go".to_owned()) } else { Ok(Rules(rules)) }
    }
}

impl Rules {
    /// `backups` is sorted, oldest first.
    fn retained<'b>(&self, backups: &[(DateTime, &'b OsStr)]) -> BTreeSet<&'b OsStr> {
        let mut retained = BTreeSet::new();
        for &(period, count) in &self.0 {
            if period == Period::Moment {
                retained.extend(backups.iter().rev().take(count).map(|(_, name)| *name));
                continue;
            }
            let mut firsts = BTreeMap::new();
            for &(time, name) in backups {
                firsts.entry(period.containing(time)).or_insert(name);
            }
            retained.extend(firsts.into_values().rev().take(count));
        }
        retained
    }
}

/// As in Python, what the format leaves out is that of the start of 1900.
fn time_in_name(format: &str, name: &OsStr) -> Option<DateTime> {
    let parsed = BrokenDownTime::parse(format, name.to_str()?).ok()?;
    let padded = || Date::new(parsed.year().unwrap_or(1900), parsed.month().unwrap_or(1), parsed.day().unwrap_or(1));
    let date = parsed.to_date().or_else(|_| padded()).ok()?;
    Some(date.to_datetime(parsed.to_time().unwrap_or_default()))
}

/// What a dry run has only simulated has no time yet, and is the newest.
fn time_of_modification(stat: &Stat, zone: &TimeZone) -> Option<DateTime> {
    let time = match stat.mtime {
        seconds if seconds.is_nan() => Timestamp::now(),
        seconds => Timestamp::from_microsecond((seconds * 1e6) as i64).ok()?,
    };
    Some(zone.to_datetime(time))
}

fn descending<'n>(names: impl IntoIterator<Item = &'n OsStr>) -> Value {
    names.into_iter().collect::<BTreeSet<_>>().into_iter().rev().map(Path::new).collect()
}

pub fn retention_schedule(state: Observer<'_>, args: RetentionSchedule) -> Planned<'_> {
    let zone = match &args.timezone {
        Some(name) => TimeZone::get(name)?,
        None => natron_host::local_zone(),
    };
    let format = args.strptime_format.as_deref().filter(|format| !format.is_empty());
    plan_path(state, &args.name, |disk, name| {
        let top = absolute(name)?;
        if !disk.is_dir(top)? {
            return fail("Name provided to file.retention must be a directory");
        }
        let entries = disk.walk(top, 1)?;
        let mut backups = Vec::new();
        let mut ignored = vec![OsStr::new("."), OsStr::new("..")];
        for (path, node) in &entries {
            let name = path.file_name().unwrap_or_default();
            match format.map_or_else(|| time_of_modification(&node.stat, &zone), |format| time_in_name(format, name)) {
                Some(time) => backups.push((time, name)),
                None => ignored.push(name),
            }
        }
        backups.sort();
        let retained = args.retain.retained(&backups);
        let deleted: Vec<&OsStr> =
            backups.iter().map(|(_, name)| *name).filter(|name| !retained.contains(name)).collect();

        let previewed = format!("{} backups would have been removed from {name}.\n", deleted.len());
        let done = format!("{} backups were removed from {name}.\n", deleted.len());
        if deleted.is_empty() {
            return Ok(Proposal::new(Outcome::unchanged(previewed), Outcome::unchanged(done)));
        }
        let removal = |name: &&OsStr| RemoveBelow { top: top.to_owned(), path: top.join(name), with_content: true };
        let removals: Vec<_> = deleted.iter().map(removal).collect();
        let changes = map! { "retained" => descending(retained), "deleted" => descending(deleted), "ignored" => descending(ignored) };
        Ok(Proposal::pending(previewed, changes.clone()).then_all(removals).done(Outcome::changed(done, changes)))
    })
}
