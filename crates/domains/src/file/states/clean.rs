//! `clean: True`, and the patterns that select and spare paths.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use natron_engine::files::Disk;
use natron_model::{CallResult, RequisiteKind, glob};
use natron_regex::{Flags, Regex};

use super::recurse;
use crate::file::expand_home;

/// Globs, or after `E@` regular expressions, for paths relative to a state's folder.
pub struct PathPatterns {
    globs: Vec<String>,
    regexes: Vec<Regex>,
}

impl PathPatterns {
    pub fn new(written: &[String]) -> CallResult<PathPatterns> {
        let regexes = written.iter().filter_map(|pattern| pattern.strip_prefix("E@"));
        let regexes = regexes.map(|pattern| Regex::new(pattern, Flags::NONE)).collect::<Result<_, _>>()?;
        let globs = written.iter().filter(|pattern| !pattern.is_empty() && !pattern.starts_with("E@"));
        Ok(PathPatterns { globs: globs.cloned().collect(), regexes })
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty() && self.regexes.is_empty()
    }

    pub fn matches(&self, relative: &str) -> CallResult<bool> {
        if self.globs.iter().any(|pattern| glob::matches(pattern, relative)) {
            return Ok(true);
        }
        for regex in &self.regexes {
            if regex.is_found(relative)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// What cleaning leaves alone.
#[derive(Default)]
pub struct KeptPaths {
    /// These paths stay. The set also has every folder above each of them.
    paths: HashSet<PathBuf>,
    /// These paths stay with all that is below them.
    trees: HashSet<PathBuf>,
}

impl KeptPaths {
    /// The paths of the file states that this one requires.
    pub fn required(disk: &Disk<'_>, top: &Path) -> CallResult<KeptPaths> {
        let mut kept = KeptPaths::default();
        for chunk in disk.state.requisites(RequisiteKind::Require).filter(|chunk| chunk.module == "file") {
            let path = PathBuf::from(expand_home(disk.state.view, &chunk.name.to_string()));
            if !path.starts_with(top) {
                continue;
            }
            kept.add(&path);
            if chunk.function == "recurse" {
                recurse::copied_by(disk.state, chunk, &path)?.iter().for_each(|path| kept.add(path));
            } else {
                kept.trees.insert(path);
            }
        }
        Ok(kept)
    }

    pub fn add(&mut self, path: &Path) {
        for above in path.ancestors() {
            if !self.paths.insert(above.to_owned()) {
                break;
            }
        }
    }

    /// What cleaning `top` removes, parents first.
    pub fn strays(&self, disk: &Disk<'_>, top: &Path, spared: &PathPatterns) -> CallResult<Vec<PathBuf>> {
        let mut strays = Vec::new();
        for (path, _) in disk.walk(top, usize::MAX)? {
            let is_kept = self.paths.contains(&path) || path.ancestors().any(|above| self.trees.contains(above));
            let relative = path.strip_prefix(top).unwrap_or(&path);
            if !is_kept && !spared.matches(&relative.to_string_lossy())? {
                strays.push(path);
            }
        }
        Ok(strays)
    }
}

/// Those of the sorted paths that are not inside another.
pub fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.dedup_by(|path, earlier| path.starts_with(earlier));
    paths
}
