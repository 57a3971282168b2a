//! The folder in which a minion keeps what it takes to undo its runs.
//!
//! Each run that changed something has a folder `TIME-JID`. It holds the run's log, and the old content of files under
//! their checksums. The log is called `open` until the run has ended, and is locked while its process lives.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use natron_engine::fail;
use natron_host::fs::{HashAlgorithm, Hasher};
use natron_model::{CallError, CallResult, Jid, ResourceId};
use serde::{Deserialize, Serialize};

use crate::entry::{End, Entry};
use crate::net::SavedRun;
use crate::snapshot::{Survey, digest};

const OPEN_LOG: &str = "open";
const LOG: &str = "log";
/// An empty file, which even a full disk mostly takes.
const INCOMPLETE: &str = "incomplete";
/// Names the job that this run is an undo of, for as long as that has not been taken back in full.
const UNFINISHED_UNDO: &str = "unfinished-undo";
const MOST_RUNS: usize = 2000;
/// For more copies than this, one sync of the file system is quicker than one for each.
const FEW_COPIES: usize = 16;
/// Saving leaves at least this much of the disk to the run itself.
const SPARE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub age: Duration,
    pub bytes: u64,
}

#[derive(Clone)]
pub struct Archive {
    folder: PathBuf,
    pub(crate) limits: Limits,
    /// The job that is being undone. Its runs are kept whatever the limits say.
    undoing: Option<Jid>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct RunFolder {
    pub path: PathBuf,
    pub jid: Jid,
    began: Timestamp,
}

impl Archive {
    pub fn new(folder: PathBuf, limits: Limits) -> Archive {
        Archive { folder, limits, undoing: None }
    }

    /// For the log of an undo.
    #[must_use]
    pub fn undoing(self, run: &SavedRun) -> Archive {
        Archive { undoing: Some(run.jid.clone()), ..self }
    }

    fn may_remove(&self, run: &RunFolder) -> bool {
        self.undoing.as_ref() != Some(&run.jid)
    }

    /// What a job has changed, or without one, the last job that changed anything.
    /// If that was an undo that fell short, it is the job that it was an undo of.
    pub fn find(&self, jid: Option<&Jid>, survey: Survey<'_>) -> CallResult<Option<SavedRun>> {
        let runs = self.runs();
        let of_job = |jid: &Jid| read(self, jid, runs.iter().filter(|run| run.jid == *jid), survey);
        if let Some(jid) = jid {
            return of_job(jid);
        }
        for run in runs.iter().rev() {
            if let Some(found) = read(self, &run.jid, [run], survey)? {
                return run.unfinished_undo().map_or(Ok(Some(found)), |jid| of_job(&jid));
            }
        }
        Ok(None)
    }

    /// Removes the runs that are past the limits, oldest first.
    pub fn prune(&self) {
        let oldest_kept = Timestamp::now().checked_sub(self.limits.age).unwrap_or(Timestamp::MIN);
        let runs = self.runs();
        let surplus = runs.len().saturating_sub(MOST_RUNS);
        for (position, run) in runs.iter().enumerate() {
            if (position < surplus || run.began < oldest_kept) && self.may_remove(run) {
                run.remove();
            }
        }
    }

    /// Oldest first.
    fn runs(&self) -> Vec<RunFolder> {
        let run = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (began, jid) = name.to_str()?.split_once('-')?;
            Some(RunFolder { path: entry.path(), jid: jid.parse().ok()?, began: began.parse::<Jid>().ok()?.time()? })
        };
        let mut runs: Vec<_> = fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(run).collect();
        runs.sort_by_key(|run| run.began);
        runs
    }

    /// Makes the folder of a new run, and gives it with its locked log.
    pub(crate) fn begin(&self, jid: &Jid, survey: Survey<'_>) -> io::Result<(RunFolder, File)> {
        let earlier = self.runs();
        // What this run changes must not pass for the work of one that was killed.
        earlier.iter().for_each(|run| drop(run.close_if_killed(survey)));
        natron_fs::make_folders(&self.folder)?;
        natron_fs::set_mode(&self.folder, 0o700)?;
        // The order of the runs holds even if the clock is set back.
        let next = earlier.last().and_then(|last| last.began.checked_add(Duration::from_micros(1)).ok());
        let began = Timestamp::now().max(next.unwrap_or_default());
        let run = RunFolder { path: self.folder.join(format!("{}-{jid}", Jid::at(began))), jid: jid.clone(), began };
        natron_fs::make_folders(&run.path)?;
        let log = natron_fs::open_private(run.path.join(OPEN_LOG), true)?;
        log.lock()?;
        if let Some(jid) = &self.undoing {
            natron_fs::write(run.path.join(UNFINISHED_UNDO), jid.as_str())?;
        }
        Ok((run, log))
    }

    /// Removes older runs until all but `own` take at most `allowance` bytes. Gives what they then take.
    pub(crate) fn make_room(&self, own: &RunFolder, allowance: u64) -> u64 {
        let mut taken: u64 = 0;
        let mut is_full = false;
        for run in self.runs().iter().rev().filter(|run| run.path != own.path && self.may_remove(run)) {
            let with_it = taken.saturating_add(run.size());
            is_full |= with_it > allowance;
            if is_full { run.remove() } else { taken = with_it }
        }
        taken
    }

    /// Whether the disk has room for a copy, and for the file that is to replace the original.
    pub(crate) fn has_disk_for(&self, bytes: u64) -> bool {
        let free = nix::sys::statvfs::statvfs(&self.folder).map(|disk| disk.blocks_available() * disk.fragment_size());
        free.is_ok_and(|free| free > bytes.saturating_mul(2).saturating_add(SPARE_BYTES))
    }
}

/// `None` if the runs changed nothing.
fn read<'r>(
    archive: &Archive,
    jid: &Jid,
    runs: impl IntoIterator<Item = &'r RunFolder>,
    survey: Survey<'_>,
) -> CallResult<Option<SavedRun>> {
    let mut saved = SavedRun::new(jid.clone(), archive.limits);
    for run in runs {
        if run.is_under_way() {
            return fail(format!("The job {jid} is still running"));
        }
        let entries = || {
            run.close_if_killed(survey)?;
            Entry::read_all(&fs::read(run.path.join(LOG))?)
        };
        let (entries, _) = entries().map_err(|error| CallError::failed(format!("{}: {error}", run.path.display())))?;
        saved.add(&run.path, entries, run.path.join(INCOMPLETE).exists());
    }
    Ok(saved.finish())
}

impl RunFolder {
    fn is_under_way(&self) -> bool {
        File::open(self.path.join(OPEN_LOG)).is_ok_and(|log| log.try_lock_shared().is_err())
    }

    fn size(&self) -> u64 {
        let files = fs::read_dir(&self.path).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
    }

    fn remove(&self) {
        if !self.is_under_way()
            && let Err(error) = natron_fs::remove_tree(&self.path)
        {
            tracing::warn!("cannot remove {}: {error}", self.path.display());
        }
    }

    /// Copies a file into the folder, and gives its checksum.
    pub fn keep(&self, file: File) -> io::Result<String> {
        let mut copy = Tee(natron_fs::WholeFile::new_in(&self.path)?, Hasher::new(HashAlgorithm::Sha256));
        io::copy(&mut io::BufReader::with_capacity(128 << 10, file), &mut copy)?;
        let Tee(copy, hasher) = copy;
        let checksum = hasher.finish().hex;
        let path = self.path.join(&checksum);
        if !path.exists() {
            copy.replace(&path)?;
        }
        Ok(checksum)
    }

    /// Brings these copies to the disk.
    pub fn sync_copies(&self, checksums: &[&String]) -> io::Result<()> {
        let folder = File::open(&self.path)?;
        if checksums.len() > FEW_COPIES {
            return Ok(nix::unistd::syncfs(&folder)?);
        }
        checksums.iter().try_for_each(|checksum| File::open(self.path.join(checksum))?.sync_all())?;
        folder.sync_all()
    }

    fn unfinished_undo(&self) -> Option<Jid> {
        fs::read_to_string(self.path.join(UNFINISHED_UNDO)).ok()?.parse().ok()
    }

    pub fn mark_undo_finished(&self) {
        let _ = natron_fs::remove_file(self.path.join(UNFINISHED_UNDO));
    }

    /// Brings the names in the folder to the disk, and its own.
    pub fn sync(&self) -> io::Result<()> {
        self.path.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    pub fn mark_incomplete(&self) {
        let _ = natron_fs::create(self.path.join(INCOMPLETE));
    }

    pub fn close(&self) -> io::Result<()> {
        natron_fs::rename(self.path.join(OPEN_LOG), self.path.join(LOG))
    }

    /// Ends the steps that were under way, with the host as it is now.
    fn close_if_killed(&self, survey: Survey<'_>) -> io::Result<()> {
        let path = self.path.join(OPEN_LOG);
        if self.path.join(LOG).exists() || self.is_under_way() {
            return Ok(());
        }
        let mut log = natron_fs::append(&path)?;
        let (entries, length) = Entry::read_all(&fs::read(&path)?)?;
        log.set_len(length)?;
        let steps = entries.iter().filter_map(|entry| if let Entry::Begin(begin) = entry { Some(begin) } else { None });
        let ended: HashSet<_> = entries
            .iter()
            .filter_map(|entry| if let Entry::End(end) = entry { Some(end.step) } else { None })
            .collect();
        for (step, begin) in steps.enumerate().filter(|(step, _)| !ended.contains(step)) {
            let after = survey.take_all(&begin.targets, &mut digest).ok();
            let cut_off = |reason: &String| (ResourceId::new("action", "that was cut off"), reason.clone());
            let irreversible = begin.obstacle.iter().map(cut_off).collect();
            log.write_all(&Entry::End(End { step, after, irreversible, ..End::default() }).to_bytes()?)?;
        }
        self.close()
    }
}

/// The old content of a file.
pub(crate) fn content(run_folder: &Path, checksum: &str) -> io::Result<File> {
    let path = run_folder.join(checksum);
    if digest(File::open(&path)?)? != checksum {
        return Err(io::Error::other("the saved copy is damaged"));
    }
    File::open(path)
}

struct Tee<A, B>(A, B);

impl<A: Write, B: Write> Write for Tee<A, B> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes)?;
        self.1.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
