//! The results that a returner has yet to take, each in a file of its own.
//!
//! Whoever is delivering one holds the lock on its file. The name has the time of the result, and the file's
//! modification time is that of the last attempt.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use natron_fs::WholeFile;
use natron_secrets::Redacted;
use natron_value::Map;
use serde::{Deserialize, Serialize};

const MOST_PARCELS: usize = 1000;
const MOST_BYTES: u64 = 256 << 20;
const LONGEST_STAY: Duration = Duration::from_secs(7 * 86_400);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// One result, for one returner.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parcel {
    pub returner: String,
    pub data: Redacted<Map>,
}

pub struct Spool(PathBuf);

/// A parcel's file, which nobody else delivers while this lives.
pub struct Claim {
    path: PathBuf,
    file: File,
}

struct Entry {
    path: PathBuf,
    created: SystemTime,
    tried: SystemTime,
    size: u64,
}

impl Spool {
    pub fn new(data_dir: &Path) -> Spool {
        Spool(data_dir.join("returners"))
    }

    pub fn add(&self, parcel: &Parcel) -> io::Result<Claim> {
        natron_fs::make_folders(&self.0)?;
        let mut file = WholeFile::new_in(&self.0)?;
        file.file().lock()?;
        file.write_all(&rmp_serde::to_vec_named(parcel).map_err(io::Error::other)?)?;
        file.file().sync_all()?;
        let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        let path = self.0.join(format!("{micros}-{:08x}", fastrand::u32(..)));
        let file = file.create(&path)?;
        File::open(&self.0)?.sync_all()?;
        Ok(Claim { path, file })
    }

    /// Those that are to be tried again, the oldest first. The pause is as long as a parcel had waited at its last attempt.
    pub fn due(&self) -> impl Iterator<Item = Claim> {
        let is_due = |entry: &Entry| {
            let pause = entry.tried.duration_since(entry.created).unwrap_or_default();
            entry.tried.elapsed().ok().is_none_or(|passed| passed >= pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
        };
        self.entries().into_iter().filter(is_due).filter_map(|entry| Claim::of(entry.path))
    }

    /// Gives up the oldest parcels that are past a limit, and says so.
    pub fn trim(&self) {
        let mut size = 0;
        let mut dropped = 0;
        for (newer, entry) in self.entries().into_iter().rev().enumerate() {
            size += entry.size;
            let is_old = entry.created.elapsed().is_ok_and(|age| age > LONGEST_STAY);
            if (newer >= MOST_PARCELS || size > MOST_BYTES || is_old)
                && let Some(claim) = Claim::of(entry.path)
            {
                claim.remove();
                dropped += 1;
            }
        }
        if dropped > 0 {
            let days = LONGEST_STAY.as_secs() / 86_400;
            let limits = format!("{MOST_PARCELS} results, {} MiB and {days} days", MOST_BYTES >> 20);
            tracing::error!("returners have lost {dropped} results, since what waits for them is limited to {limits}");
        }
    }

    fn entries(&self) -> Vec<Entry> {
        let read = |file: std::fs::DirEntry| {
            let micros = file.file_name().to_str()?.split_once('-')?.0.parse().ok()?;
            let metadata = file.metadata().ok()?;
            let created = UNIX_EPOCH.checked_add(Duration::from_micros(micros))?;
            Some(Entry { path: file.path(), created, tried: metadata.modified().ok()?, size: metadata.len() })
        };
        let mut entries: Vec<_> = std::fs::read_dir(&self.0).into_iter().flatten().flatten().filter_map(read).collect();
        entries.sort_by_key(|entry| entry.created);
        entries
    }
}

impl Claim {
    /// `None` if another process has it, or has just delivered it.
    fn of(path: PathBuf) -> Option<Claim> {
        let file = File::open(&path).ok()?;
        file.try_lock().ok()?;
        path.exists().then_some(Claim { path, file })
    }

    pub fn read(&self) -> Result<Parcel, String> {
        rmp_serde::from_read(BufReader::new(&self.file)).map_err(|error| format!("{}: {error}", self.path.display()))
    }

    pub fn note_attempt(&self) {
        let _ = self.file.set_modified(SystemTime::now());
    }

    pub fn remove(self) {
        if let Err(error) = natron_fs::remove_file(&self.path) {
            tracing::error!("cannot remove {}: {error}", self.path.display());
        }
    }
}
