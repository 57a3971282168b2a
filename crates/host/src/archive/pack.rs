//! Packing a zip file.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use crate::fs::{Attributes, Links};
use crate::{AtPath, Host, HostError, HostResult, local_zone};

/// A file or folder of the machine, and its name in the archive.
pub struct ZipEntry {
    pub path: PathBuf,
    pub name: String,
}

/// Creates or replaces a zip file, which appears whole or not at all. A link is stored as what it leads to.
pub fn pack_zip(host: &Host, file: &Path, entries: &[ZipEntry]) -> HostResult<()> {
    let spool = host.spool(file.parent().unwrap_or(file), io::empty()).at(file)?;
    let mut zip = ZipWriter::new(spool);
    let zone = local_zone();
    for ZipEntry { path, name } in entries {
        let stat = host.stat(path)?.filter(|stat| stat.is_dir() || stat.is_file());
        let stat =
            stat.ok_or_else(|| HostError::other(format!("{} is neither a file nor a folder", path.display())))?;
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .unix_permissions(stat.mode)
            .last_modified_time(zip_time(stat.mtime, &zone).unwrap_or_default())
            .large_file(stat.size > u64::from(u32::MAX / 2));
        if stat.is_dir() {
            zip.add_directory(name.as_str(), options).at(file)?;
        } else {
            zip.start_file(name, options).at(file)?;
            io::copy(&mut host.open(path)?, &mut zip).at(path)?;
        }
    }
    let mut spool = zip.finish().at(file)?;
    spool.rewind().at(file)?;
    host.write_stream(file, spool, Attributes::KEEP, Links::Follow)
}

/// `None` for a time that the format cannot hold, such as one before 1980.
fn zip_time(seconds: f64, zone: &TimeZone) -> Option<DateTime> {
    let time = zone.to_datetime(Timestamp::from_second(seconds as i64).ok()?);
    let parts = [time.month(), time.day(), time.hour(), time.minute(), time.second()];
    let [month, day, hour, minute, second] = parts.map(i8::unsigned_abs);
    DateTime::from_date_and_time(time.year().try_into().ok()?, month, day, hour, minute, second).ok()
}
