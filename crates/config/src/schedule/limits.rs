//! The keys that make a scheduled job skip a turn: `range`, `skip_during_range`, `after` and `until`.

use std::cmp::Ordering;

use jiff::civil::DateTime;
use natron_value::Value;

use super::{When, Window};
use crate::reader::Reader;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    /// `range`: a turn outside it is skipped.
    window: Option<Window>,
    /// `skip_during_range`: a turn inside it is skipped.
    pub(super) pause: Option<Window>,
    /// `run_after_skip_range`.
    makes_up: bool,
    after: Option<When>,
    until: Option<When>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkipReason {
    OutsideRange,
    InsideSkipRange,
    TooEarly,
    TooLate,
}

impl SkipReason {
    /// Salt's `_skip_reason`.
    pub fn word(self) -> &'static str {
        match self {
            SkipReason::OutsideRange => "not_in_range",
            SkipReason::InsideSkipRange => "in_skip_range",
            SkipReason::TooEarly => "after_not_passed",
            SkipReason::TooLate => "until_passed",
        }
    }
}

impl Limits {
    pub(super) fn read(reader: &mut Reader) -> Limits {
        let limits = Limits {
            window: reader.parsed("range", Window::parse),
            pause: reader.parsed("skip_during_range", Window::parse),
            makes_up: reader.switch("run_after_skip_range", false),
            after: reader.parsed("after", parse_bound),
            until: reader.parsed("until", parse_bound),
        };
        let is_empty = match (limits.after, limits.until) {
            (Some(When::Once(after)), Some(When::Once(until))) => until <= after,
            (Some(When::Daily(after)), Some(When::Daily(until))) => until <= after,
            _ => false,
        };
        if is_empty {
            reader.refuse("until", "must be later than 'after'");
        }
        limits
    }

    /// Why a turn at this time is skipped, if it is.
    pub fn obstacle(&self, now: DateTime) -> Option<SkipReason> {
        if self.window.as_ref().is_some_and(|window| !window.admits(now)) {
            Some(SkipReason::OutsideRange)
        } else if self.pause.as_ref().is_some_and(|pause| pause.admits(now)) {
            Some(SkipReason::InsideSkipRange)
        } else if self.until.is_some_and(|until| compare(now, until).is_ge()) {
            Some(SkipReason::TooLate)
        } else if self.after.is_some_and(|after| compare(now, after).is_lt()) {
            Some(SkipReason::TooEarly)
        } else {
            None
        }
    }

    /// Whether no turn from this time on can run.
    pub fn have_ended(&self, now: DateTime) -> bool {
        matches!(self.until, Some(When::Once(until)) if until <= now)
    }

    /// When a turn that `skip_during_range` has stopped at this time is made up for, if it is.
    pub fn make_up_time(&self, now: DateTime) -> Option<DateTime> {
        self.pause.as_ref().filter(|pause| self.makes_up && pause.admits(now))?.first_time_outside(now)
    }
}

/// A time of day stands for that time on each day.
fn compare(now: DateTime, bound: When) -> Ordering {
    match bound {
        When::Once(moment) => now.cmp(&moment),
        When::Daily(time) | When::Weekly(_, time) => now.time().cmp(&time),
    }
}

fn parse_bound(value: Value) -> Result<When, String> {
    match When::parse(&value)? {
        When::Weekly(..) => Err("must be a date or a time of day. For days of the week, use 'range'".to_owned()),
        bound => Ok(bound),
    }
}
