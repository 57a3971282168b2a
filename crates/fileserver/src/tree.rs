//! A configured tree, which remembers enough to take its next snapshot cheaply.

use std::path::PathBuf;
use std::sync::Arc;

use natron_model::pyregex::{Flags, Regex};
use natron_model::{FileError, glob};
use parking_lot::Mutex;

use crate::Snapshot;
use crate::scan::{Known, Scan};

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

pub struct Tree {
    roots: Vec<(String, Vec<PathBuf>)>,
    ignore: Ignore,
    /// Keeps large files' hashes from one process to the next.
    hash_file: Option<PathBuf>,
    known: Mutex<Option<Known>>,
}

impl Tree {
    /// `roots` gives each environment's folders. A file in an earlier folder hides one in a later folder.
    pub fn new(roots: Vec<(String, Vec<PathBuf>)>, ignore: Ignore, hash_file: Option<PathBuf>) -> Tree {
        Tree { roots, ignore, hash_file, known: Mutex::new(None) }
    }

    /// Looks at every file, and reads those that changed since the last snapshot.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>, FileError> {
        let mut known = self.known.lock();
        let earlier = known.get_or_insert_with(|| self.hash_file.as_deref().map(Known::load).unwrap_or_default());
        let mut scan = Scan::new(earlier, &self.ignore);
        let mut manifests = Vec::new();
        for (environment, folders) in &self.roots {
            manifests.push((environment.clone(), scan.environment(folders)?));
        }
        let (now_known, contents) = scan.finish();
        if let Some(path) = &self.hash_file {
            now_known.save_if_changed(earlier, path);
        }
        *known = Some(now_known);
        Ok(Arc::new(Snapshot::new(manifests, contents)))
    }
}
