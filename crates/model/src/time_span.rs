//! A length of time as operators write it.

use std::time::Duration;

use natron_value::Value;

use crate::FromArgument;

/// Seconds, or a text such as `90s`, `2h` or `30d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeSpan(pub Duration);

impl std::str::FromStr for TimeSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<TimeSpan, String> {
        let seconds = text.parse().ok().or_else(|| {
            let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
            Some(text.parse::<jiff::Span>().ok()?.to_duration(days_are_24_hours).ok()?.as_secs_f64())
        });
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        duration.map(TimeSpan).ok_or_else(|| "must be seconds, or a time such as 90s, 10m, 2h or 30d".to_owned())
    }
}

impl FromArgument for TimeSpan {
    const EXPECTS: &'static str = "seconds, or a time such as `2h`";

    fn from_value(value: Value) -> Result<TimeSpan, String> {
        value.to_string().parse()
    }
}
