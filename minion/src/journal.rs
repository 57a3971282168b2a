//! The jobs that this minion has started, on disk until the master has their results.
//!
//! `JID.job` is written before the job does anything, and stays locked while its process lives.
//! `JID.result` follows it, and `JID.reboot` stands in for that while the host restarts. None holds any secret.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use natron_bus::minion::LocalJob;
use natron_fs::WholeFile;
use natron_jobs::JobResult;
use natron_model::{Jid, JobStatus};
use nix::sys::signal::Signal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::process_session;

const FORMAT: u32 = 1;
const KINDS: [&str; 4] = ["job", "result", "killed", "reboot"];

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    data: T,
}

#[derive(Serialize, Deserialize)]
pub struct JournalEntry {
    pub jid: Jid,
    pub function: String,
    /// Also the id of the job's process group and session.
    pub pid: u32,
    /// Set if the minion started the job itself, so that the master knows nothing of it yet.
    #[serde(rename = "errand")]
    pub local_job: Option<LocalJob>,
}

/// A job that has done all but to restart its host.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reboot {
    /// The kernel's id of the boot that is to end.
    pub boot_id: String,
    pub asked: Timestamp,
    pub function: String,
    pub result: JobResult,
    pub health_check: Option<String>,
    pub returners: Vec<String>,
}

pub fn boot_id() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

#[derive(Clone)]
pub struct Journal {
    folder: PathBuf,
}

impl Journal {
    pub fn new(data_dir: &Path) -> Journal {
        Journal { folder: data_dir.join("jobs") }
    }

    fn path(&self, jid: &Jid, kind: &str) -> PathBuf {
        self.folder.join(format!("{jid}.{kind}"))
    }

    /// Records that this process runs the job, for as long as the returned file is open.
    pub fn begin(&self, entry: &JournalEntry) -> io::Result<File> {
        self.write(&self.path(&entry.jid, "job"), entry, WholeFile::create)
    }

    /// Likewise, for a job that an earlier process began.
    pub fn resume(&self, entry: &JournalEntry) -> io::Result<File> {
        self.write(&self.path(&entry.jid, "job"), entry, WholeFile::replace)
    }

    pub fn expect_reboot(&self, jid: &Jid, reboot: &Reboot) -> io::Result<()> {
        self.write(&self.path(jid, "reboot"), reboot, WholeFile::replace).map(drop)
    }

    /// `None` unless the job waits for one.
    pub fn reboot(&self, jid: &Jid) -> Option<Reboot> {
        self.read(jid, "reboot").ok()
    }

    pub fn forget_reboot(&self, jid: &Jid) {
        let _ = natron_fs::remove_file(self.path(jid, "reboot"));
    }

    pub fn finish(&self, jid: &Jid, result: &JobResult) -> io::Result<()> {
        self.write(&self.path(jid, "result"), result, WholeFile::create).map(drop)
    }

    /// The file appears whole and already locked. `place` says whether it may replace another.
    fn write(
        &self,
        path: &Path,
        data: &impl Serialize,
        place: fn(WholeFile, &Path) -> io::Result<File>,
    ) -> io::Result<File> {
        let write = || -> io::Result<File> {
            natron_fs::make_folders(&self.folder)?;
            let mut file = WholeFile::new_in(&self.folder)?;
            file.file().lock()?;
            file.write_all(&natron_bus::encode(&Versioned { format: FORMAT, data }).map_err(io::Error::other)?)?;
            file.file().sync_all()?;
            let file = place(file, path)?;
            File::open(&self.folder)?.sync_all()?;
            Ok(file)
        };
        write().map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
    }

    fn read<T: DeserializeOwned>(&self, jid: &Jid, kind: &str) -> io::Result<T> {
        let bytes = std::fs::read(self.path(jid, kind))?;
        let format = natron_bus::decode::<Versioned<serde::de::IgnoredAny>>(&bytes).map_err(io::Error::other)?.format;
        if format > FORMAT {
            return Err(io::Error::other(format!("it has format {format}, and this Natron reads up to {FORMAT}")));
        }
        Ok(natron_bus::decode::<Versioned<T>>(&bytes).map_err(io::Error::other)?.data)
    }

    pub fn jids(&self) -> Vec<Jid> {
        let listed = std::fs::read_dir(&self.folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let files = listed.unwrap_or_else(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                tracing::error!(
                    "cannot read {}, so the jobs in it are lost from sight: {error}",
                    self.folder.display()
                );
            }
            Vec::new()
        });
        let mut jids: Vec<Jid> =
            files.iter().filter_map(|file| file.file_name().to_str()?.strip_suffix(".job")?.parse().ok()).collect();
        jids.sort();
        jids
    }

    pub fn local_job(&self, jid: &Jid) -> Option<LocalJob> {
        self.read::<JournalEntry>(jid, "job").ok()?.local_job
    }

    pub fn is_running(&self, jid: &Jid) -> bool {
        File::open(self.path(jid, "job")).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    pub fn running(&self) -> Vec<JournalEntry> {
        self.jids().iter().filter(|jid| self.is_running(jid)).filter_map(|jid| self.read(jid, "job").ok()).collect()
    }

    /// What came of a job whose process is gone. `end` says how that ended, as far as is known.
    pub fn result(&self, jid: &Jid, end: &str) -> JobResult {
        let (status, reason) = match self.read(jid, "result") {
            Ok(result) => return result,
            Err(_) if self.path(jid, "killed").exists() => {
                (JobStatus::Killed, "The job was killed on request.".to_owned())
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                (JobStatus::Interrupted, format!("{end} before the job had finished. It will not be run again."))
            }
            Err(error) => {
                (JobStatus::Interrupted, format!("{} cannot be read: {error}", self.path(jid, "result").display()))
            }
        };
        let is_at_work = self.has_commands_left(jid);
        let remark = if is_at_work { " Commands that it started are still running." } else { "" };
        JobResult { is_at_work, ..JobResult::missing(status, &format!("{reason}{remark}")) }
    }

    /// For a job whose own process is gone.
    pub fn has_commands_left(&self, jid: &Jid) -> bool {
        self.read::<JournalEntry>(jid, "job").is_ok_and(|entry| process_session::has_survivors(entry.pid))
    }

    /// Signals the job's process and its commands.
    pub fn signal(&self, entry: &JournalEntry, signal: Signal) -> io::Result<()> {
        // Without the mark, as on a full disk, the job counts as interrupted.
        let _ = natron_fs::create(self.path(&entry.jid, "killed"));
        Ok(process_session::signal(entry.pid, signal)?)
    }

    pub fn forget(&self, jid: &Jid) {
        for kind in KINDS {
            let _ = natron_fs::remove_file(self.path(jid, kind));
        }
    }
}
