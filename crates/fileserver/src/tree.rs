//! A configured tree, which remembers enough to take its next snapshot cheaply.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use natron_model::{FileError, glob};
use natron_regex::{Flags, Regex};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::Snapshot;
use crate::evidence::{Kind, Links, QUIET_TIME};
use crate::footprint::Footprint;
use crate::known::Known;
use crate::roots::SeenRoots;
use crate::scan::{Attempt, Findings, Scan};

/// `file_ignore_glob` and `file_ignore_regex`.
#[derive(Default)]
pub struct Ignore {
    globs: Vec<String>,
    regexes: Vec<Regex>,
}

impl Ignore {
    pub fn new(globs: &[String], regexes: &[String]) -> Result<Ignore, FileError> {
        let compile = |regex: &String| {
            Regex::new(regex, Flags::default()).map_err(|e| FileError(format!("file_ignore_regex: {e}")))
        };
        Ok(Ignore { globs: globs.to_vec(), regexes: regexes.iter().map(compile).collect::<Result<_, _>>()? })
    }

    pub fn hides(&self, path: &str) -> bool {
        self.globs.iter().any(|pattern| glob::matches(pattern, path))
            || self.regexes.iter().any(|regex| regex.is_found(path).unwrap_or(true))
    }
}

/// The files in which a tree keeps what it knows from one process to the next.
pub struct MemoryFiles {
    pub hashes: PathBuf,
    pub roots: PathBuf,
}

pub struct Tree {
    roots: Vec<(String, Vec<PathBuf>)>,
    ignore: Ignore,
    memory_files: Option<MemoryFiles>,
    /// Loaded at the first scan.
    memory: Mutex<Option<Memory>>,
}

#[derive(Default)]
struct Memory {
    known: Known,
    roots: SeenRoots,
    /// The latest snapshot, if there is a cheap way to tell that it still holds.
    latest: Option<(Arc<Snapshot>, Footprint)>,
}

/// What one attempt has made of one tree.
enum Look {
    Unchanged(Arc<Snapshot>),
    Scanned(Box<Findings>),
}

/// A tree that keeps changing is scanned this often, with pauses that double, before its snapshot fails.
const ATTEMPTS: u32 = 7;

impl Tree {
    /// `roots` gives each environment's folders. A file in an earlier folder hides one in a later folder.
    pub fn new(roots: Vec<(String, Vec<PathBuf>)>, ignore: Ignore, memory_files: Option<MemoryFiles>) -> Tree {
        Tree { roots, ignore, memory_files, memory: Mutex::new(None) }
    }

    /// Gives the last snapshot if nothing has changed. Otherwise it lists every folder, and reads the files that are new.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>, FileError> {
        let [snapshot] = Tree::snapshots([self]);
        snapshot
    }

    /// Snapshots of several trees as they were at one moment. One that cannot be read takes no other with it.
    pub fn snapshots<const COUNT: usize>(trees: [&Tree; COUNT]) -> [Result<Arc<Snapshot>, FileError>; COUNT] {
        let mut restless_files = HashSet::new();
        let mut number = 1;
        loop {
            let mut attempt = Attempt { began: SystemTime::now(), links: Links::default(), restless_files };
            // After a disturbance all are scanned, so that they share what was read of the links.
            let scans = trees.map(|tree| match (number == 1).then(|| tree.unchanged()).flatten() {
                Some(snapshot) => Ok(Look::Unchanged(snapshot)),
                None => tree.scan(&mut attempt).map(|found| Look::Scanned(found.into())),
            });
            let disturbances = scans.each_ref().map(|scan| match scan {
                Ok(Look::Scanned(found)) => found.evidence.disturbances(),
                Ok(Look::Unchanged(_)) | Err(_) => Vec::new(),
            });
            let all = disturbances.concat();
            // A lone link that is swapped again and again was read once, and led every scan to the same release.
            let is_lone_link = all.iter().all(|other| other.0 == Kind::Link && other.1 == all[0].1);
            let is_settled = all.is_empty() || (is_lone_link && number > 1);
            if is_settled || number == ATTEMPTS {
                let errors = disturbances.map(|changes| changes.first().filter(|_| !is_settled).map(keeps_changing));
                let mut outcomes = trees.into_iter().zip(errors);
                return scans.map(|scan| match outcomes.next().expect("each scan has its tree") {
                    (_, Some(error)) => Err(error),
                    (tree, None) => match scan? {
                        Look::Unchanged(snapshot) => Ok(snapshot),
                        Look::Scanned(found) => tree.finish(*found),
                    },
                });
            }
            number += 1;
            let files = all.into_iter().filter(|(kind, _)| *kind == Kind::File && number == ATTEMPTS);
            restless_files = files.map(|(_, path)| path.to_owned()).collect();
            std::thread::sleep(QUIET_TIME * 2_u32.pow(number - 2));
        }
    }

    fn unchanged(&self) -> Option<Arc<Snapshot>> {
        let mut memory = self.memory();
        memory.latest.take_if(|(_, footprint)| !footprint.is_current());
        memory.latest.as_ref().map(|(snapshot, _)| snapshot.clone())
    }

    /// Whether the kernel watches the files.
    #[cfg(test)]
    pub(crate) fn is_watched(&self) -> bool {
        self.memory().latest.as_ref().is_some_and(|(_, footprint)| footprint.is_watched())
    }

    fn scan(&self, attempt: &mut Attempt) -> Result<Findings, FileError> {
        let mut memory = self.memory();
        let mut found = Scan::new(&memory.known, &self.ignore, attempt).run(&self.roots)?;
        if let Some(files) = &self.memory_files {
            found.known.save_if_changed(&memory.known, &files.hashes);
        }
        memory.known = std::mem::take(&mut found.known);
        Ok(found)
    }

    fn finish(&self, found: Findings) -> Result<Arc<Snapshot>, FileError> {
        let mut memory = self.memory();
        let seen = memory.roots.after(self.roots.iter().flat_map(|(_, folders)| folders), &found.root_sizes)?;
        if let Some(files) = self.memory_files.as_ref().filter(|_| seen != memory.roots) {
            seen.save(&files.roots);
        }
        memory.roots = seen;
        let snapshot = Arc::new(Snapshot::new(found.manifests, found.contents));
        memory.latest = found.evidence.into_footprint().map(|footprint| (snapshot.clone(), footprint));
        Ok(snapshot)
    }

    fn memory(&self) -> MappedMutexGuard<'_, Memory> {
        let load = |files: &MemoryFiles| Memory {
            known: Known::load(&files.hashes),
            roots: SeenRoots::load(&files.roots),
            latest: None,
        };
        MutexGuard::map(self.memory.lock(), |memory| {
            memory.get_or_insert_with(|| self.memory_files.as_ref().map(load).unwrap_or_default())
        })
    }
}

fn keeps_changing((_, path): &(Kind, &Path)) -> FileError {
    let path = path.display();
    FileError(format!("{path} kept changing while the tree was read; run the job again once the tree is deployed"))
}
