//! The runs with `confirm_within` that have yet to reach the master.
//!
//! Each has a file, named after its job and locked by whoever sees to it: first the job, and if that dies, the daemon.
//! Its first line is the seconds that are allowed. The second, the deadline, is added once the run has ended.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use natron_model::Jid;

/// The pause between two attempts to reach the master.
pub const PAUSE: Duration = Duration::from_millis(500);
/// One attempt that hangs must not use up all the time.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(10);

pub struct Unconfirmed {
    file: File,
    pub within: Duration,
    deadline: Option<Timestamp>,
}

fn folder(data_dir: &Path) -> PathBuf {
    data_dir.join("unconfirmed")
}

pub fn jids(data_dir: &Path) -> Vec<Jid> {
    let files = std::fs::read_dir(folder(data_dir)).into_iter().flatten().flatten();
    files.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect()
}

/// The run has been confirmed, or taken back.
pub fn settle(data_dir: &Path, jid: &Jid) {
    if natron_fs::remove_file(folder(data_dir).join(jid.as_str())).is_ok() {
        // After a power cut it would otherwise be taken back after all.
        let _ = File::open(folder(data_dir)).and_then(|folder| folder.sync_all());
    }
}

impl Unconfirmed {
    /// Must come before the run's first change.
    pub fn begin(data_dir: &Path, jid: &Jid, within: Duration) -> io::Result<Unconfirmed> {
        let folder = folder(data_dir);
        natron_fs::make_folders(&folder)?;
        let mut file = natron_fs::WholeFile::new_in(&folder)?;
        file.file().lock()?;
        writeln!(file, "{}", within.as_secs_f64())?;
        file.file().sync_all()?;
        let file = file.replace(&folder.join(jid.as_str()))?;
        File::open(&folder)?.sync_all()?;
        Ok(Unconfirmed { file, within, deadline: None })
    }

    /// `None` while another process sees to it.
    pub fn adopt(data_dir: &Path, jid: &Jid) -> Option<Unconfirmed> {
        let mut file = natron_fs::open_private(folder(data_dir).join(jid.as_str()), false).ok()?;
        file.try_lock().ok()?;
        // Its job may have settled it in the meantime.
        file.metadata().ok().filter(|metadata| metadata.nlink() > 0)?;
        let mut text = String::new();
        file.read_to_string(&mut text).ok()?;
        let mut lines = text.lines();
        let within = lines.next().and_then(|line| Duration::try_from_secs_f64(line.parse().ok()?).ok());
        let deadline = lines.next().and_then(|line| line.parse().ok());
        Some(Unconfirmed { file, within: within.unwrap_or_default(), deadline })
    }

    /// How long the next attempt may take, or `None` if the time is up. The first call starts the clock.
    pub fn time_for_attempt(&mut self) -> Option<Duration> {
        let now = Timestamp::now();
        let deadline = *self.deadline.get_or_insert_with(|| {
            let deadline = now.checked_add(self.within).unwrap_or(Timestamp::MAX);
            // Without the line, a daemon that takes over starts the clock anew.
            let _ = writeln!(self.file, "{deadline}").and_then(|()| self.file.sync_data());
            deadline
        });
        let left = Duration::try_from(deadline.duration_since(now)).ok().filter(|left| !left.is_zero())?;
        Some(left.min(LONGEST_ATTEMPT))
    }
}
