//! The files that hold the time zone and the hardware clock's mode, and `timedatectl`.

use std::path::{Component, Path, PathBuf};

use natron_host::fs::Attributes;
use natron_host::{Host, View};
use natron_model::{CallError, CallResult};

use crate::service::is_booted;
use crate::support::fields::operand;
use crate::support::text::TextFile;

pub const ZONES: &str = "/usr/share/zoneinfo";
pub const LOCALTIME: &str = "/etc/localtime";
/// Debian's second record of the zone.
pub const ZONE_NAME: &str = "/etc/timezone";
pub const ADJTIME: &str = "/etc/adjtime";

/// The file that defines a zone.
pub fn zone_file(view: &View, zone: &str) -> CallResult<PathBuf> {
    let path = Path::new(ZONES).join(operand("time zone", zone)?);
    let is_plain = Path::new(zone).components().all(|part| matches!(part, Component::Normal(_)));
    if !is_plain || !view.is_file(&path) {
        return Err(CallError::failed(format!("Zone does not exist: {}", path.display())));
    }
    Ok(path)
}

/// The zone that a link at `/etc/localtime` names with this target.
pub fn zone_of_link(target: &Path) -> Option<String> {
    target.to_string_lossy().split_once("/zoneinfo/").map(|(_, zone)| zone.to_owned())
}

/// `None` where `/etc/localtime` is a copy that nothing names.
pub fn current_zone(view: &View) -> CallResult<Option<String>> {
    if let Some(zone) = view.link_target(LOCALTIME)?.as_deref().and_then(zone_of_link) {
        return Ok(Some(zone));
    }
    let Some(rules) = view.read(LOCALTIME)? else { return Ok(Some("UTC".to_owned())) };
    let Some(named) = view.read_text(ZONE_NAME)? else { return Ok(None) };
    let zone = named.trim();
    let rules_of_zone = zone_file(view, zone).ok().and_then(|file| view.read(file).ok()?);
    Ok((rules_of_zone == Some(rules)).then(|| zone.to_owned()))
}

fn has_timedated(view: &View) -> bool {
    is_booted(view) && view.which("timedatectl").is_some()
}

pub fn set_zone(host: &Host, zone: &str) -> CallResult<()> {
    let file = zone_file(host, zone)?;
    // `timedatectl` tells running programs. Without a system bus it fails, and the link below is all there is to do.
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
    Ok(says_utc(&TextFile::read(view, ADJTIME)?))
}

/// The third line of `/etc/adjtime` has the mode.
pub fn says_utc(adjtime: &TextFile) -> bool {
    adjtime.text.lines().nth(2).map(str::trim) != Some("LOCAL")
}

/// The text of `/etc/adjtime` with another mode.
pub fn with_clock_mode(adjtime: &TextFile, utc: bool) -> String {
    let mut old = adjtime.text.split_inclusive('\n');
    let drift = old.next().unwrap_or("0.0 0 0");
    let last_calibration = old.next().unwrap_or("0");
    let mut lines = vec![drift, last_calibration, if utc { "UTC" } else { "LOCAL" }];
    lines.extend(old.skip(1));
    adjtime.join(&lines)
}

pub fn set_clock_mode(host: &Host, utc: bool) -> CallResult<()> {
    if has_timedated(host) {
        host.run_tool("timedatectl", &["set-local-rtc", if utc { "false" } else { "true" }])?;
        return Ok(());
    }
    let file = TextFile::read(host, ADJTIME)?;
    file.write(host, &with_clock_mode(&file, utc), Attributes::mode(0o644))
}
