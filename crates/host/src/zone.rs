//! The machine's time zone.

use std::path::Path;

use jiff::tz::TimeZone;

/// The zone of this process. jiff's own way to it lists the whole zone database, which takes longer than a small job.
pub fn local_zone() -> TimeZone {
    zone_by(std::env::var("TZ").ok().as_deref(), Path::new("/etc/localtime"))
}

/// `setting` is the variable `TZ`.
pub(crate) fn zone_by(setting: Option<&str>, localtime: &Path) -> TimeZone {
    let from_file = || TimeZone::tzif("local", &std::fs::read(localtime).ok()?).ok();
    match setting {
        Some("UTC") => TimeZone::UTC,
        Some(_) => TimeZone::system(),
        None => from_file().unwrap_or(TimeZone::UTC),
    }
}
