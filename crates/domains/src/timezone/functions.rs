//! `timezone.*`: the machine's time zone, and whether its hardware clock runs on UTC.

use std::path::{Component, Path, PathBuf};

use natron_engine::Context;
use natron_host::fs::Attributes;
use natron_host::{Host, View};
use natron_model::{CallError, CallResult, Registry, Returned, arguments};

use crate::service::systemd;
use crate::support::fields::{operand, value_or_message};
use crate::support::text::TextFile;

const LOCALTIME: &str = "/etc/localtime";
/// Debian's second record of the zone.
const ZONE_NAME: &str = "/etc/timezone";
const ADJTIME: &str = "/etc/adjtime";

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

/// The file that defines a zone.
pub fn zone_file(view: &View, zone: &str) -> CallResult<PathBuf> {
    let path = Path::new("/usr/share/zoneinfo").join(operand("time zone", zone)?);
    let is_plain = Path::new(zone).components().all(|part| matches!(part, Component::Normal(_)));
    if !is_plain || !view.is_file(&path) {
        return Err(CallError::failed(format!("Zone does not exist: {}", path.display())));
    }
    Ok(path)
}

/// `None` where `/etc/localtime` is a copy that nothing names.
pub fn current(view: &View) -> CallResult<Option<String>> {
    let link = view.link_target(LOCALTIME)?.unwrap_or_default();
    if let Some((_, zone)) = link.to_string_lossy().split_once("/zoneinfo/") {
        return Ok(Some(zone.to_owned()));
    }
    let Some(rules) = view.read(LOCALTIME)? else { return Ok(Some("UTC".to_owned())) };
    let named = view.read_text(ZONE_NAME)?.map(|name| name.trim().to_owned());
    Ok(named.filter(|zone| zone_file(view, zone).is_ok_and(|file| view.read(file).ok().flatten() == Some(rules))))
}

fn has_timedated(view: &View) -> bool {
    systemd::is_booted(view) && view.which("timedatectl").is_some()
}

pub fn set(host: &Host, zone: &str) -> CallResult<()> {
    let file = zone_file(host, zone)?;
    // It tells running programs. Without a system bus it fails, and the link below is all there is to do.
    if has_timedated(host)
        && let Err(error) = host.run_tool("timedatectl", &["set-timezone", zone])
    {
        tracing::debug!("{error}");
    }
    host.symlink(LOCALTIME, file, Attributes::KEEP)?;
    if host.exists(ZONE_NAME) {
        host.overwrite_file(ZONE_NAME, format!("{zone}\n").as_bytes())?;
    }
    Ok(())
}

pub fn clock_is_utc(view: &View) -> CallResult<bool> {
    Ok(TextFile::read(view, ADJTIME)?.text.lines().nth(2).map(str::trim) != Some("LOCAL"))
}

pub fn set_clock_mode(host: &Host, utc: bool) -> CallResult<()> {
    if has_timedated(host) {
        return Ok(host.run_tool("timedatectl", &["set-local-rtc", if utc { "false" } else { "true" }]).map(drop)?);
    }
    let file = TextFile::read(host, ADJTIME)?;
    let mut old = file.text.split_inclusive('\n');
    let lines = [old.next().unwrap_or("0.0 0 0"), old.next().unwrap_or("0"), if utc { "UTC" } else { "LOCAL" }];
    let lines: Vec<_> = lines.into_iter().chain(old.skip(1)).collect();
    file.write(host, &file.join(&lines), Attributes::mode(0o644))
}

fn get_zone(context: &Context, _: GetZone) -> CallResult<String> {
    let unknown = || CallError::failed(format!("Unable to determine timezone: {LOCALTIME} is not a link to a zone"));
    current(&context.host)?.ok_or_else(unknown)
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
    Ok(current(&context.host)? == Some(args.timezone))
}

fn set_zone(context: &Context, args: SetZone) -> CallResult<Returned> {
    Ok(value_or_message(set(&context.host, &args.timezone).map(|()| true)))
}

fn get_hwclock(context: &Context, _: GetHwclock) -> CallResult<&'static str> {
    Ok(if clock_is_utc(&context.host)? { "UTC" } else { "localtime" })
}

fn set_hwclock(context: &Context, args: SetHwclock) -> CallResult<bool> {
    match args.clock.to_lowercase().as_str() {
        mode @ ("utc" | "localtime") => set_clock_mode(&context.host, mode == "utc").map(|()| true),
        _ => Err(CallError::arguments("timezone.set_hwclock: the argument 'clock' must be UTC or localtime")),
    }
}
