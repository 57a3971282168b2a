//! One job of a crontab.

use std::fmt;
use std::ops::RangeInclusive;

use natron_model::{CallError, CallResult};
use natron_value::{Map, map};

use crate::support::fields::{one_line, one_word, split_word};

const DISABLED: &str = "#DISABLED#";
pub const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER";

/// The time fields, and what `random` picks from. Every month has a 28th.
const FIELDS: [(&str, RangeInclusive<u8>); 5] =
    [("minute", 0..=59), ("hour", 0..=23), ("daymonth", 1..=28), ("month", 1..=12), ("dayweek", 0..=6)];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CronSchedule {
    /// Minute, hour, day of the month, month and day of the week.
    Times([String; 5]),
    /// A word such as `@reboot`.
    Special(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CronJob {
    pub schedule: CronSchedule,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub disabled: bool,
}

impl CronJob {
    /// Reads a job's own line, which says nothing of its identifier and comment.
    pub fn parse(line: &str) -> Option<CronJob> {
        let disabled = line.starts_with(DISABLED);
        let mut rest = line.strip_prefix(DISABLED).unwrap_or(line).trim_start();
        let is_special = rest.starts_with('@');
        if !is_special && !rest.starts_with(|first: char| first.is_ascii_digit() || "*-~".contains(first)) {
            return None;
        }
        let mut next_word = || {
            let word;
            (word, rest) = split_word(rest);
            word.to_owned()
        };
        let schedule = if is_special {
            CronSchedule::Special(next_word())
        } else {
            CronSchedule::Times(FIELDS.map(|_| next_word()))
        };
        if rest.is_empty() {
            return None;
        }
        Some(CronJob { schedule, command: rest.to_owned(), identifier: None, comment: None, disabled })
    }

    /// Whether this is the job that has the identifier, or one without any that runs the command.
    pub fn answers_to(&self, command: &str, identifier: Option<&str>) -> bool {
        match &self.identifier {
            Some(own) => identifier == Some(own),
            None => self.command.trim_end() == command.trim(),
        }
    }

    pub fn is_special(&self) -> bool {
        matches!(self.schedule, CronSchedule::Special(_))
    }

    /// This job as it is to be written in place of `old`, whose comment and random times carry over.
    pub fn resolved(self, old: Option<&CronJob>) -> CallResult<CronJob> {
        let identifier = self.identifier.as_deref().map(|text| one_line("identifier", text)).transpose()?;
        let comment = self.comment.as_deref().map(tidy_comment).or_else(|| old?.comment.clone());
        if comment.as_deref().is_some_and(|comment| comment.contains(IDENTIFIER)) {
            return Err(CallError::failed(format!("The comment must not contain {IDENTIFIER}")));
        }
        let job = CronJob {
            schedule: self.schedule.resolved(old.map(|old| &old.schedule))?,
            command: one_line("command", self.command.trim())?.to_owned(),
            comment: comment.or(identifier.map(|_| String::new())),
            identifier: identifier.map(str::to_owned),
            disabled: self.disabled,
        };
        match CronJob::parse(&job.line()) {
            Some(read) if read.schedule == job.schedule => Ok(job),
            _ => Err(CallError::failed(format!("'{}' is not a schedule followed by a command", job.line()))),
        }
    }

    fn line(&self) -> String {
        let prefix = if self.disabled { DISABLED } else { "" };
        format!("{prefix}{} {}", self.schedule, self.command)
    }

    /// The job as `cron.list_tab` gives it.
    pub fn describe(&self) -> Map {
        let mut entry: Map = match &self.schedule {
            CronSchedule::Times(times) => FIELDS.iter().map(|(name, _)| *name).zip(times).collect(),
            CronSchedule::Special(word) => map! { "spec" => word },
        };
        entry.update(&map! {
            "identifier" => self.identifier.clone(),
            "cmd" => &self.command,
            "comment" => self.comment.clone(),
            "commented" => self.disabled,
        });
        entry
    }
}

/// A comment as it reads back from the file.
fn tidy_comment(comment: &str) -> String {
    comment.trim_end().lines().map(comment_text).collect::<Vec<_>>().join("\n")
}

pub fn comment_text(line: &str) -> &str {
    line.trim_start_matches(['#', ' ']).trim_end()
}

impl fmt::Display for CronJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut label = Vec::new();
        if let Some(comment) = self.comment.as_ref().filter(|comment| !comment.is_empty()) {
            label.push(comment.replace('\n', "\n# "));
        }
        if let Some(identifier) = &self.identifier {
            label.push(format!("{IDENTIFIER}:{identifier}"));
        }
        if !label.is_empty() {
            writeln!(f, "# {}", label.join(" "))?;
        }
        writeln!(f, "{}", self.line())
    }
}

impl fmt::Display for CronSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            CronSchedule::Times(times) => f.write_str(&times.join(" ")),
            CronSchedule::Special(word) => f.write_str(word),
        }
    }
}

impl CronSchedule {
    /// Checks each field, and picks the random times.
    fn resolved(self, old: Option<&CronSchedule>) -> CallResult<CronSchedule> {
        let mut times = match self {
            CronSchedule::Special(word) => return Ok(CronSchedule::Special(one_word("special", &word)?.to_owned())),
            CronSchedule::Times(times) => times,
        };
        for (index, (name, whole_range)) in FIELDS.into_iter().enumerate() {
            let old_time = match old {
                Some(CronSchedule::Times(old)) => old[index].as_str(),
                _ => "*",
            };
            let wanted = one_word(name, times[index].trim())?.to_lowercase();
            times[index] = resolve_time(wanted, old_time, whole_range);
        }
        Ok(CronSchedule::Times(times))
    }
}

/// `random` and `LOW:HIGH` pick a number, unless the old value will do.
fn resolve_time(wanted: String, old: &str, whole_range: RangeInclusive<u8>) -> String {
    match parse_range(&wanted) {
        Some(range) if old.parse().is_ok_and(|old| range.contains(&old)) => old.to_owned(),
        Some(range) => fastrand::u8(range).to_string(),
        None if wanted != "random" => wanted,
        None if old == "*" => fastrand::u8(whole_range).to_string(),
        None => old.to_owned(),
    }
}

/// Reads `LOW:HIGH`, in either order.
fn parse_range(text: &str) -> Option<RangeInclusive<u8>> {
    let (first, second) = text.split_once(':')?;
    let first: u8 = first.parse().ok()?;
    let second: u8 = second.parse().ok()?;
    Some(first.min(second)..=first.max(second))
}
