//! Formatting dates.

use jiff::civil::DateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::Value;

use super::Context;

arguments! {
    struct Format for "strftime" | "date_format" { date: Option<Value>, format: String = "%Y-%m-%d" }
}

pub fn register(registry: &mut Registry<Context>) {
    registry.add(format);
}

fn format(inputs: &Context, Format { date, format }: Format) -> CallResult<String> {
    let time = match &date {
        None => inputs.now().to_zoned_datetime(local_zone()),
        Some(date) => read(date, inputs.now()).ok_or_else(|| {
            let forms = "seconds since 1970, a date such as 2024-02-29 12:30, now, today, yesterday or tomorrow";
            CallError::failed(format!("{} is not a date; give {forms}", date.repr()))
        })?,
    };
    // Python's `%f` always has six digits, and its times have no zone.
    let in_jiff_terms = |part: &str| part.replace("%f", "%6f").replace("%z", "").replace("%Z", "");
    let format = format.split("%%").map(in_jiff_terms).collect::<Vec<_>>().join("%%");
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    Ok(BrokenDownTime::from(&time).to_string_with_config(&config, format)?)
}

/// As in Salt, seconds are shown in local time, words in UTC, and a written date as written, whatever its offset.
fn read(date: &Value, now: Timestamp) -> Option<ZonedDateTime> {
    if let Some(seconds) = date.as_number().or_else(|| date.as_str()?.trim().parse().ok()) {
        let since_1970 = jiff::SignedDuration::try_from_secs_f64((seconds * 1e6).round() / 1e6).ok()?;
        let rounded = Timestamp::from_duration(since_1970).ok()?.round(jiff::Unit::Microsecond).ok()?;
        return Some(rounded.to_zoned_datetime(local_zone()));
    }
    let now = now.to_zoned_datetime(TimeZone::UTC);
    match date.as_str()?.trim() {
        "now" => Some(now),
        "today" => now.start_of_day().ok(),
        "yesterday" => now.yesterday().ok()?.start_of_day().ok(),
        "tomorrow" => now.tomorrow().ok()?.start_of_day().ok(),
        text => {
            let written: DateTime = text.trim_end_matches('Z').replace('/', "-").parse().ok()?;
            written.to_zoned_datetime(TimeZone::UTC).ok()
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "each caller has asked for the time, which keeps the render private")]
fn local_zone() -> TimeZone {
    TimeZone::system()
}
