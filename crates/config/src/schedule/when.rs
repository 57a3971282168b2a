//! The dates and times of `when`, `once` and `range`. They are on the minion's own clock, and name no time zone.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, Weekday};
use natron_model::FromArgument;
use natron_value::{Map, Value};

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DATE_FORMATS: [&str; 7] = ["%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Daily(Time),
    Weekly(Weekday, Time),
    Once(DateTime),
}

/// The times of a `range` or a `skip_during_range`.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    start: When,
    end: When,
    is_inverted: bool,
}

impl When {
    /// The first such time that is later than `now`.
    pub fn next_after(self, now: DateTime) -> Option<DateTime> {
        let days = std::iter::successors(Some(now.date()), |day| day.tomorrow().ok()).take(8);
        let on_day = |day: Date| match self {
            When::Daily(time) => Some(day.to_datetime(time)),
            When::Weekly(weekday, time) => (day.weekday() == weekday).then(|| day.to_datetime(time)),
            When::Once(moment) => Some(moment),
        };
        days.filter_map(on_day).find(|moment| *moment > now)
    }

    pub(super) fn parse(value: &Value) -> Result<When, String> {
        let Some(text) = value.as_str() else {
            return Err(format!("must be text, not {}. Put a time such as '17:00' in quotes", value.kind()));
        };
        When::from_text(text).ok_or_else(|| {
            format!("has '{text}', which is not a time such as '5:00pm', 'Monday 17:00' or '2030-01-31 17:00'")
        })
    }

    /// Whether `whens` may have it. Text that starts with a digit is taken for a time, so that a slip shows at once.
    pub(super) fn may_be_name(value: &Value) -> bool {
        value.as_str().is_some_and(|text| text.starts_with(|first: char| !first.is_ascii_digit()))
    }

    /// A time, or a name that `whens` has for one.
    pub(super) fn look_up(value: &Value, whens: &Map) -> Result<When, String> {
        match value.as_str().and_then(|name| whens.get(name)) {
            Some(time) => When::parse(time).map_err(|reason| format!("names '{value}' of 'whens', and that {reason}")),
            None => When::parse(value).map_err(|reason| format!("{reason}, nor a name in 'whens'")),
        }
    }

    pub(super) fn parse_once(value: Value, format: Option<&str>) -> Result<When, String> {
        let text = String::from_value(value)?;
        let Some(format) = format else {
            let when = When::from_text(&text).filter(|when| matches!(when, When::Once(_)));
            return when.ok_or_else(|| format!("has '{text}', which is not a date such as '2030-01-31T17:00:00'"));
        };
        When::parse_date(&text, format).map(When::Once)
    }

    /// Reads a date and time in a `strptime` format. An error continues the sentence "'key' …".
    pub fn parse_date(text: &str, format: &str) -> Result<DateTime, String> {
        let read = || {
            let fields = jiff::fmt::strtime::parse(format, text).ok().filter(|fields| fields.offset().is_none())?;
            let time = if fields.hour().is_some() { fields.to_time().ok()? } else { Time::midnight() };
            Some(fields.to_date().ok()?.to_datetime(time))
        };
        read().ok_or_else(|| format!("has '{text}', which is not a local date in the format '{format}'"))
    }

    fn from_text(text: &str) -> Option<When> {
        let mut text = text.to_ascii_lowercase().replace(',', " ").replace(" am", "am").replace(" pm", "pm");
        if text.starts_with(|first: char| first.is_ascii_digit()) && text.get(10..11) == Some("t") {
            text.replace_range(10..11, " ");
        }
        let mut weekday = None;
        let mut time = None;
        let mut date_words = Vec::new();
        for word in text.split_whitespace().filter(|word| !["at", "on"].contains(word)) {
            let is_repeated = if let Some(day) = parse_weekday(word) {
                weekday.replace(day).is_some()
            } else if let Some(given) = parse_time(word) {
                time.replace(given).is_some()
            } else {
                date_words.push(word);
                false
            };
            if is_repeated {
                return None;
            }
        }
        let time_of_day = time.unwrap_or(Time::midnight());
        if date_words.is_empty() {
            return weekday.map(|weekday| When::Weekly(weekday, time_of_day)).or(time.map(When::Daily));
        }
        let words = date_words.join(" ");
        // A short year would be read as one in antiquity.
        let read = |format: &&str| Date::strptime(format, &words).ok().filter(|date| date.year() >= 1000);
        Some(When::Once(DATE_FORMATS.iter().find_map(read)?.to_datetime(time_of_day)))
    }
}

fn parse_weekday(word: &str) -> Option<Weekday> {
    let index = WEEKDAYS.iter().position(|name| word.len() >= 3 && name.starts_with(word))?;
    Weekday::from_monday_zero_offset(index.try_into().ok()?).ok()
}

/// `17:00`, `17:00:30`, `5pm` or `5:00pm`.
fn parse_time(word: &str) -> Option<Time> {
    let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(mark, hours)| Some((word.strip_suffix(mark)?, hours)));
    let digits = half.map_or(word, |(digits, _)| digits);
    let number = |part: &str| part.parse::<i8>().ok().filter(|_| part.bytes().all(|byte| byte.is_ascii_digit()));
    let (hour, minute, second) = match digits.split(':').map(number).collect::<Option<Vec<_>>>()?[..] {
        [hour] if half.is_some() => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = match half {
        Some(_) if hour > 12 => return None,
        Some((_, hours)) => hour % 12 + hours,
        None => hour,
    };
    Time::new(hour, minute, second, 0).ok()
}

impl Window {
    pub fn admits(&self, now: DateTime) -> bool {
        // The end belongs to the range for the whole of its second.
        let now = now.with().subsec_nanosecond(0).build().unwrap_or(now);
        let is_inside = match (self.start, self.end) {
            (When::Daily(start), When::Daily(end)) => (start..=end).contains(&now.time()),
            (When::Once(start), When::Once(end)) => (start..=end).contains(&now),
            (When::Weekly(first_day, start), When::Weekly(last_day, end)) => {
                let place = |day: Weekday, time| (day.to_monday_zero_offset(), time);
                let start = place(first_day, start);
                let end = place(last_day, end);
                let now = place(now.weekday(), now.time());
                if start <= end { start <= now && now <= end } else { start <= now || now <= end }
            }
            _ => false,
        };
        is_inside != self.is_inverted
    }

    /// The first time that it does not admit, after one that it does.
    pub(super) fn first_time_outside(&self, now: DateTime) -> Option<DateTime> {
        const SECOND: SignedDuration = SignedDuration::from_secs(1);
        if self.is_inverted {
            return self.start.next_after(now);
        }
        self.end.next_after(now.checked_sub(SECOND).ok()?)?.checked_add(SECOND).ok()
    }

    pub(super) fn parse(value: Value) -> Result<Window, String> {
        let is_known = |key: &Value| matches!(key.as_str(), Some("start" | "end" | "invert"));
        let has_known_keys = value.as_map().is_some_and(|range| range.keys().all(is_known));
        let (Some(start), Some(end), true) = (value.get("start"), value.get("end"), has_known_keys) else {
            return Err("must be a mapping with a 'start', an 'end' and perhaps 'invert'".to_owned());
        };
        let start = When::parse(start)?;
        let end = When::parse(end)?;
        let is_in_order = match (start, end) {
            (When::Daily(start), When::Daily(end)) => start < end,
            (When::Once(start), When::Once(end)) => start < end,
            (When::Weekly(..), When::Weekly(..)) => start != end,
            _ => return Err("must have two times of day, two weekdays or two dates".to_owned()),
        };
        if !is_in_order {
            return Err("must end after its start. For a night, give the day's hours and 'invert: True'".to_owned());
        }
        let is_inverted = bool::from_value(value.get("invert").cloned().unwrap_or_default())?;
        Ok(Window { start, end, is_inverted })
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use natron_value::yaml::load_argument;

    use super::*;

    /// A Wednesday.
    const NOON: DateTime = date(2030, 1, 2).at(12, 0, 0, 0);

    #[test]
    fn a_time_is_read_or_refused() {
        for (text, next) in [
            ("5:00pm", "2030-01-02T17:00:00"),
            ("12 AM", "2030-01-03T00:00:00"),
            ("12:00", "2030-01-03T12:00:00"),
            ("Wednesday 12pm", "2030-01-09T12:00:00"),
            ("Mon", "2030-01-07T00:00:00"),
            ("2030-03-01T04:05:06", "2030-03-01T04:05:06"),
            ("11/29/2030 4:00pm", "2030-11-29T16:00:00"),
            ("March 5, 2031 at 9am", "2031-03-05T09:00:00"),
        ] {
            assert_eq!(When::from_text(text).unwrap().next_after(NOON).unwrap().to_string(), next);
        }
        assert_eq!(When::from_text("2020-01-01").unwrap().next_after(NOON), None);
        for text in ["", "5", "13pm", "24:00", "5pm 6pm", "5pm UTC", "2030-02-30", "1/2/30", "123456789é", "tea time"]
        {
            assert_eq!(When::from_text(text), None, "{text}");
        }
        let once = When::parse_once("05.03.2031 09:30".into(), Some("%d.%m.%Y %H:%M"));
        assert_eq!(once, Ok(When::Once(date(2031, 3, 5).at(9, 30, 0, 0))));
        assert!(When::parse_once("5pm".into(), None).is_err());
    }

    #[test]
    fn a_range_admits_its_times() {
        let admits = |range| Window::parse(load_argument(range)).map(|window| window.admits(NOON)).ok();
        assert_eq!(admits("{start: 8am, end: 12pm}"), Some(true));
        assert_eq!(admits("{start: 8am, end: 5pm, invert: true}"), Some(false));
        assert_eq!(admits("{start: Mon 8am, end: Fri 5pm}"), Some(true));
        assert_eq!(admits("{start: Fri 5pm, end: Mon 8am}"), Some(false));
        assert_eq!(admits("{start: 2030-01-03 1am, end: 2030-01-04 1am}"), Some(false));
        assert_eq!(admits("{start: 5pm, end: 8am}"), None);
        assert_eq!(admits("{start: Mon, end: 8am}"), None);
    }
}
