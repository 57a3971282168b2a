//! Reading and setting the machine's clock.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use natron_engine::Context;
use natron_host::{Command, Host, View};
use natron_model::{CallError, CallResult, FromArgument, Registry, arguments};
use natron_value::Value;
use natron_value::yaml::Spelling;

use crate::support::fields::said;

const DATE_FORMATS: [&str; 6] = ["%Y-%m-%d", "%m-%d-%Y", "%m-%d-%y", "%m/%d/%Y", "%m/%d/%y", "%Y/%m/%d"];
const TIME_FORMATS: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"];

pub fn register(registry: &mut Registry<Context>) {
    registry.add(|_, args: GetDate| Ok(tell(args.utc_offset, "%a %m/%d/%Y")));
    registry.add(|_, args: GetTime| Ok(tell(args.utc_offset, "%I:%M:%S %p")));
    registry.add(|_, args: GetDateTime| Ok(tell(args.utc_offset, "%Y-%m-%d %H:%M:%S")));
    registry.add(set_date).add(set_time).add(set_date_time);
    registry.add(|context, HasSettableHwclock {}| Ok(has_hardware_clock(&context.host)));
}

/// Declares functions that each end with the argument `utc_offset`.
macro_rules! on_a_clock {
    ($($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($own:tt)* })*) => {
        arguments! {$(
            $(#[doc = $doc])*
            $(#[nature $nature])?
            struct $name for $function {
                $($own)*
                /// The time zone, such as `'+0530'`. By default the machine's own.
                utc_offset: Option<UtcOffset>,
            }
        )*}
    };
}

on_a_clock! {
    /// Returns the date, as in `Thu 02/29/2024`.
    #[nature(read_only, varies)]
    struct GetDate for "system.get_system_date" {}

    /// Returns the time, as in `01:30:00 PM`.
    #[nature(read_only, varies)]
    struct GetTime for "system.get_system_time" {}

    /// Returns the date and time, as in `2024-02-29 13:30:00`.
    #[nature(read_only, varies)]
    struct GetDateTime for "system.get_system_date_time" {}

    /// Sets the date, and keeps the time of day. The hardware clock follows.
    struct SetDate for "system.set_system_date" {
        /// Such as `2024-02-29`, `2024/02/29`, `02/29/2024` or `02-29-24`.
        newdate: String,
    }

    /// Sets the time of day, and keeps the date. The hardware clock follows.
    struct SetTime for "system.set_system_time" {
        /// Such as `'13:30'`, `'13:30:15'` or `1:30 PM`.
        newtime: String,
    }

    /// Sets some parts of the date and time, and keeps the others. The hardware clock follows.
    struct SetDateTime for "system.set_system_date_time" {
        /// The year.
        years: Option<i32>,
        /// The month.
        months: Option<i32>,
        /// The day of the month.
        days: Option<i32>,
        /// The hour.
        hours: Option<i32>,
        /// The minute.
        minutes: Option<i32>,
        /// The second.
        seconds: Option<i32>,
    }
}

arguments! {
    /// Tells whether the machine has a hardware clock that can be set.
    #[nature(read_only)]
    struct HasSettableHwclock for "system.has_settable_hwclock" {}
}

struct UtcOffset(Offset);

impl FromArgument for UtcOffset {
    const EXPECTS: &'static str = "an offset such as '+0530', in quotes";
    const SPELLING: Spelling = Spelling::Whole;

    /// A number is refused, since YAML reads `-0500` as octal.
    fn from_value(value: Value) -> Result<UtcOffset, String> {
        let read = |text: &str| {
            let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
            let number = i32::from(digits.parse::<u16>().ok().filter(|number| digits.len() == 4 && number % 100 < 60)?);
            let seconds = number / 100 * 3600 + number % 100 * 60;
            Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok()
        };
        value.as_str().and_then(read).map(UtcOffset).ok_or_else(|| format!("must be {}", Self::EXPECTS))
    }
}

fn zone_of(offset: Option<UtcOffset>) -> TimeZone {
    offset.map_or_else(TimeZone::system, |UtcOffset(offset)| TimeZone::fixed(offset))
}

fn tell(offset: Option<UtcOffset>, format: &str) -> String {
    zone_of(offset).to_datetime(Timestamp::now()).strftime(format).to_string()
}

fn set_date(context: &Context, SetDate { newdate, utc_offset }: SetDate) -> CallResult<bool> {
    // A short year would be read as one in antiquity.
    let read = |format: &&str| Date::strptime(format, &newdate).ok().filter(|date| date.year() >= 1000);
    let date = DATE_FORMATS.iter().find_map(read).ok_or_else(|| CallError::arguments("Invalid date format"))?;
    set_clock(&context.host, utc_offset, |now| Ok(date.to_datetime(now.time())))
}

fn set_time(context: &Context, SetTime { newtime, utc_offset }: SetTime) -> CallResult<bool> {
    let time = TIME_FORMATS.iter().find_map(|format| Time::strptime(format, &newtime).ok());
    let time = time.ok_or_else(|| CallError::arguments("Invalid time format. Put a time such as '13:30' in quotes"))?;
    set_clock(&context.host, utc_offset, |now| Ok(now.date().to_datetime(time)))
}

fn set_date_time(context: &Context, args: SetDateTime) -> CallResult<bool> {
    let SetDateTime { years, months, days, hours, minutes, seconds, utc_offset } = args;
    let part = |given: Option<i32>, current: i8| given.map_or(Ok(current), i8::try_from);
    set_clock(&context.host, utc_offset, |now| {
        let year = years.map_or(Ok(now.year()), i16::try_from)?;
        let date = Date::new(year, part(months, now.month())?, part(days, now.day())?)?;
        let time = Time::new(part(hours, now.hour())?, part(minutes, now.minute())?, part(seconds, now.second())?, 0)?;
        Ok(date.to_datetime(time))
    })
}

/// `change` makes the new reading of the clock from the present one.
fn set_clock(
    host: &Host,
    offset: Option<UtcOffset>,
    change: impl FnOnce(DateTime) -> CallResult<DateTime>,
) -> CallResult<bool> {
    let zone = zone_of(offset);
    let time = zone.to_timestamp(change(zone.to_datetime(Timestamp::now()))?)?;
    said(host.run(&Command::tool("date").arg(format!("--set=@{}", time.as_second())))?)?;
    if has_hardware_clock(host) {
        let failed = |error| CallError::failed(format!("The time was set, but not in the hardware clock: {error}"));
        host.run_tool("hwclock", &["--systohc"]).map_err(failed)?;
    }
    Ok(true)
}

fn has_hardware_clock(view: &View) -> bool {
    view.query_tool("hwclock", &["--test", "--systohc"]).is_ok()
}

#[cfg(test)]
mod tests {
    use natron_engine::Executor;
    use natron_model::Call;

    use super::*;
    use crate::testing::TestMinion;

    /// What a call asks of stand-ins for `date` and `hwclock`, or its error.
    fn commands_of(call: &Call) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let host = Host::new();
        host.set_env("PATH", folder.path().to_str());
        for program in ["date", "hwclock"] {
            let path = folder.path().join(program);
            let script = format!("#!/bin/sh\necho {program} \"$@\" >> {}\n", log.display());
            // A child writes it. A file that this process had open could stay busy in another test's fork.
            let write = Command::new("/bin/sh").args(["-c", "printf %s \"$1\" > \"$0\" && /bin/chmod +x \"$0\""]);
            host.run(&write.arg(&path).arg(script)).unwrap().checked().unwrap();
            assert_eq!(host.which(program), Some(path), "the real clock must stay as it is");
        }
        let result = TestMinion::default().call_on(&host, call);
        result.map(|_| std::fs::read_to_string(log).unwrap()).map_err(|error| error.to_string())
    }

    fn time_set_by(call: &Call) -> Timestamp {
        let commands = commands_of(call).unwrap();
        let (date, rest) = commands.split_once('\n').unwrap();
        assert_eq!(rest, "hwclock --test --systohc\nhwclock --systohc\n");
        Timestamp::from_second(date.strip_prefix("date --set=@").unwrap().parse().unwrap()).unwrap()
    }

    #[test]
    fn the_clock_is_set_in_the_zone_that_is_given() {
        let whole = [2030, 1, 31, 13, 30, 15].into_iter().fold(Call::new("system.set_system_date_time"), Call::arg);
        assert_eq!(time_set_by(&whole.arg("-0530")).to_string(), "2030-01-31T19:00:15Z");
        for date in ["2030-01-31", "01-31-2030", "1-31-30", "01/31/2030", "1/31/30", "2030/01/31"] {
            let time = time_set_by(&Call::new("system.set_system_date").arg(date).arg("0000"));
            assert!(time.to_string().starts_with("2030-01-31T"), "{date} gave {time}");
        }
        for time_of_day in ["13:30", "13:30:00", "1:30 PM", "01:30:00 pm"] {
            let time = time_set_by(&Call::new("system.set_system_time").arg(time_of_day).arg("+0100"));
            assert!(time.to_string().ends_with("T12:30:00Z"), "{time_of_day} gave {time}");
        }
    }

    #[test]
    fn a_wrong_time_is_refused() {
        for (call, reason) in [
            (Call::new("system.set_system_date").arg("2030-02-30"), "Invalid date format"),
            (Call::new("system.set_system_time").arg(810), "in quotes"),
            (Call::new("system.set_system_time").arg("13:30").arg(-320), "an offset such as"),
            (Call::new("system.set_system_date_time").kwarg("months", 13), "month"),
        ] {
            assert!(commands_of(&call).unwrap_err().contains(reason), "{call:?}");
        }
    }
}
