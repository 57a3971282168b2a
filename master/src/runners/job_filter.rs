//! Which jobs `jobs.list_jobs` shows.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use natron_model::{FromArgument, glob};
use natron_store::JobRecord;
use natron_value::yaml::Spelling;
use natron_value::{Map, Value};

/// How a job's `StartTime` is written, and the shorter forms of that.
const SALT_FORMATS: [&str; 4] = ["%Y, %b %d %H:%M:%S%.f", "%Y, %b %d %H:%M", "%Y, %b %d", "%b %d %Y %H:%M"];

/// A moment as an operator types it. Without an offset it is in UTC, as `StartTime` is.
pub struct TypedTime(pub Timestamp);

impl FromArgument for TypedTime {
    const SPELLING: Spelling = Spelling::Scalars;
    const EXPECTS: &'static str = "a time, such as `2026-03-16 19:00`";

    fn from_value(value: Value) -> Result<TypedTime, String> {
        let text = value.to_string();
        let in_utc = || {
            let as_listed = || SALT_FORMATS.iter().find_map(|format| DateTime::strptime(format, &text).ok());
            TimeZone::UTC.to_timestamp(text.parse().ok().or_else(as_listed)?).ok()
        };
        let time = text.parse().ok().or_else(in_utc).map(TypedTime);
        time.ok_or_else(|| format!("must be a time such as '2026-03-16 19:00' or '2026, Mar 16 19:00', not '{text}'"))
    }
}

pub struct JobFilter {
    pub functions: Vec<String>,
    pub targets: Vec<String>,
    pub metadata: Map,
    pub earliest: Option<TypedTime>,
    pub latest: Option<TypedTime>,
}

impl JobFilter {
    pub fn passes(&self, JobRecord { created, order, .. }: &JobRecord) -> bool {
        let has_entry = |(key, value): (&Value, &Value)| {
            order.metadata.as_ref().and_then(Value::as_map).is_some_and(|own| own.get(key) == Some(value))
        };
        self.earliest.as_ref().is_none_or(|earliest| *created >= earliest.0)
            && self.latest.as_ref().is_none_or(|latest| *created <= latest.0)
            && (self.metadata.is_empty() || self.metadata.iter().any(has_entry))
            && matches_any(&self.functions, &order.call.function)
            && matches_any(&self.targets, &order.target.expression)
    }
}

/// Both sides may be lists with commas: several globs, a compound command, or a list of ids.
fn matches_any(globs: &[String], text: &str) -> bool {
    fn whole_and_items(list: &str) -> impl Iterator<Item = &str> {
        std::iter::once(list).chain(list.split(',').map(str::trim).filter(move |item| *item != list))
    }
    let mut patterns = globs.iter().flat_map(|list| whole_and_items(list));
    globs.is_empty() || patterns.any(|pattern| whole_and_items(text).any(|item| glob::matches(pattern, item)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_time_is_utc_unless_it_has_an_offset() {
        let read = |text: &str| TypedTime::from_value(text.into()).map(|time| time.0.to_string());
        for text in ["2026-03-16 19:00", "2026-03-16T21:00+02:00", "2026, Mar 16 19:00", "2026, Mar 16 19:00:00.000000"]
        {
            assert_eq!(read(text).unwrap(), "2026-03-16T19:00:00Z", "{text}");
        }
        for text in ["2026-03-16", "2026, Mar 16"] {
            assert_eq!(read(text).unwrap(), "2026-03-16T00:00:00Z", "{text}");
        }
        assert!(read("yesterday").is_err());
    }
}
