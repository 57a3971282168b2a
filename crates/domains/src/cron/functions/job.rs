//! One job of a crontab.

use std::fmt;
use std::ops::RangeInclusive;

use natron_model::{CallError, CallResult};
use natron_value::{Map, map};

use crate::support::fields::{one_line, one_word, split_word};

pub(super) const DISABLED: &str = "#DISABLED#";
pub(super) const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER";

/// The time fields, and what `random` picks from. Every month has a 28th.
const FIELDS: [(&str, RangeInclusive<u8>); 5] =
    [("minute", 0..=59), ("hour", 0..=23), ("daymonth", 1..=28), ("month", 1..=12), ("dayweek", 0..=6)];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Minute, hour, day of the month, month and day of the week.
    Times([String; 5]),
    /// A word such as `@reboot`.
    Special(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub schedule: Schedule,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub disabled: bool,
}

impl Job {
    /// Reads a job's own line, which says nothing of its identifier and comment.
    pub(super) fn parse(line: &str) -> Option<Job> {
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
        let schedule =
            if is_special { Schedule::Special(next_word()) } else { Schedule::Times(FIELDS.map(|_| next_word())) };
        (!rest.is_empty()).then(|| Job {
            schedule,
            command: rest.to_owned(),
            identifier: None,
            comment: None,
            disabled,
        })
    }

    pub fn is_special(&self) -> bool {
        matches!(self.schedule, Schedule::Special(_))
    }

    /// This job as it is to be written in place of `old`, whose comment and random times carry over.
    pub(super) fn settled(self, old: Option<&Job>) -> CallResult<Job> {
        let identifier = self.identifier.as_deref().map(|text| one_line("identifier", text)).transpose()?;
        let comment = self.comment.as_deref().map(tidy_comment).or_else(|| old?.comment.clone());
        if comment.as_deref().is_some_and(|comment| comment.contains(IDENTIFIER)) {
            return Err(CallError::failed(format!("The comment must not contain {IDENTIFIER}")));
        }
        let job = Job {
            schedule: self.schedule.settled(old.map(|old| &old.schedule))?,
            command: one_line("command", self.command.trim())?.to_owned(),
            comment: comment.or(identifier.map(|_| String::new())),
            identifier: identifier.map(str::to_owned),
            disabled: self.disabled,
        };
        match Job::parse(&job.line()) {
            Some(read) if read.schedule == job.schedule => Ok(job),
            _ => Err(CallError::failed(format!("'{}' is not a schedule followed by a command", job.line()))),
        }
    }

    fn line(&self) -> String {
        let schedule = match &self.schedule {
            Schedule::Times(times) => times.join(" "),
            Schedule::Special(word) => word.clone(),
        };
        format!("{}{schedule} {}", if self.disabled { DISABLED } else { "" }, self.command)
    }

    pub(super) fn describe(&self) -> Map {
        let mut entry: Map = match &self.schedule {
            Schedule::Times(times) => FIELDS.iter().map(|(name, _)| *name).zip(times).collect(),
            Schedule::Special(word) => map! { "spec" => word },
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

pub(super) fn comment_text(line: &str) -> &str {
    line.trim_start_matches(['#', ' ']).trim_end()
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comment = self.comment.iter().filter(|text| !text.is_empty()).map(|text| text.replace('\n', "\n# "));
        let label: Vec<_> = comment.chain(self.identifier.iter().map(|id| format!("{IDENTIFIER}:{id}"))).collect();
        if !label.is_empty() {
            writeln!(f, "# {}", label.join(" "))?;
        }
        writeln!(f, "{}", self.line())
    }
}

impl Schedule {
    fn settled(self, old: Option<&Schedule>) -> CallResult<Schedule> {
        let mut times = match self {
            Schedule::Special(word) => return Ok(Schedule::Special(one_word("special", &word)?.to_owned())),
            Schedule::Times(times) => times,
        };
        for (index, (time, (name, whole))) in times.iter_mut().zip(FIELDS).enumerate() {
            let old = if let Some(Schedule::Times(old)) = old { old[index].as_str() } else { "*" };
            *time = settle_time(one_word(name, time.trim())?.to_lowercase(), old, whole);
        }
        Ok(Schedule::Times(times))
    }
}

/// `random` and `LOW:HIGH` pick a number, unless the old value will do.
fn settle_time(wanted: String, old: &str, whole: RangeInclusive<u8>) -> String {
    let bounds = wanted.split_once(':').and_then(|(a, b)| Some((a.parse::<u8>().ok()?, b.parse::<u8>().ok()?)));
    match bounds.map(|(a, b)| a.min(b)..=a.max(b)) {
        Some(range) if old.parse().is_ok_and(|old| range.contains(&old)) => old.to_owned(),
        Some(range) => fastrand::u8(range).to_string(),
        None if wanted != "random" => wanted,
        None if old == "*" => fastrand::u8(whole).to_string(),
        None => old.to_owned(),
    }
}
