//! `timezone.*`: the machine's time zone, and whether its hardware clock runs on UTC.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry, Returned, arguments};

use super::client::{self, LOCALTIME};
use crate::support::fields::value_or_message;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get_zone).add(get_zonecode).add(get_offset).add(zone_compare).add(set_zone);
    registry.add(get_hwclock).add(set_hwclock);
}

arguments! {
    /// The time zone, such as `Europe/Oslo`.
    #[nature(read_only)]
    struct GetZone for "timezone.get_zone" {}

    /// The time zone's abbreviation, such as `CET`.
    #[nature(read_only)]
    struct GetZonecode for "timezone.get_zonecode" {}

    /// The offset from UTC, such as `+0100`.
    #[nature(read_only)]
    struct GetOffset for "timezone.get_offset" {}

    /// Whether the machine is in a time zone.
    #[nature(read_only)]
    struct ZoneCompare for "timezone.zone_compare" {
        /// The zone.
        timezone: String,
    }

    /// Sets the time zone.
    struct SetZone for "timezone.set_zone" {
        /// The zone, such as `Europe/Oslo`.
        timezone: String,
    }

    /// What the hardware clock runs on: `UTC` or `localtime`.
    #[nature(read_only)]
    struct GetHwclock for "timezone.get_hwclock" {}

    /// Says what the hardware clock runs on.
    struct SetHwclock for "timezone.set_hwclock" {
        /// `UTC` or `localtime`.
        clock: String,
    }
}

fn get_zone(context: &Context, _: GetZone) -> CallResult<String> {
    let unknown = || CallError::failed(format!("Unable to determine timezone: {LOCALTIME} is not a link to a zone"));
    client::current_zone(&context.host)?.ok_or_else(unknown)
}

fn date(context: &Context, format: &str) -> CallResult<String> {
    Ok(context.host.query_tool("date", &[format])?.trim().to_owned())
}

fn get_zonecode(context: &Context, _: GetZonecode) -> CallResult<String> {
    date(context, "+%Z")
}

fn get_offset(context: &Context, _: GetOffset) -> CallResult<String> {
    date(context, "+%z")
}

fn zone_compare(context: &Context, args: ZoneCompare) -> CallResult<bool> {
    Ok(client::current_zone(&context.host)? == Some(args.timezone))
}

fn set_zone(context: &Context, args: SetZone) -> CallResult<Returned> {
    Ok(value_or_message(client::set_zone(&context.host, &args.timezone).map(|()| true)))
}

fn get_hwclock(context: &Context, _: GetHwclock) -> CallResult<&'static str> {
    Ok(if client::clock_is_utc(&context.host)? { "UTC" } else { "localtime" })
}

fn set_hwclock(context: &Context, args: SetHwclock) -> CallResult<bool> {
    match args.clock.to_lowercase().as_str() {
        mode @ ("utc" | "localtime") => client::set_clock_mode(&context.host, mode == "utc").map(|()| true),
        _ => Err(CallError::arguments("timezone.set_hwclock: the argument 'clock' must be UTC or localtime")),
    }
}
