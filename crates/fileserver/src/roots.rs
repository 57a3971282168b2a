//! Noticing that a root has vanished, as it does when its disk is not mounted or in the middle of a deployment.
//!
//! A root that never existed counts as empty. One that did must not, or states would apply their defaults in place of
//! its pillar.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use natron_model::FileError;

/// Removing a root's only entry is an ordinary edit. Losing this many at once is not.
const FILLED: usize = 2;

/// The roots that have been there, each with whether it was filled.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct SeenRoots(BTreeMap<PathBuf, bool>);

impl SeenRoots {
    pub fn load(path: &Path) -> SeenRoots {
        let saved = std::fs::read(path).ok().and_then(|bytes| rmp_serde::from_slice(&bytes).ok());
        SeenRoots(saved.unwrap_or_default())
    }

    /// Without the file, as for a user who cannot write it, only this process remembers.
    pub fn save(&self, path: &Path) {
        if let Ok(bytes) = rmp_serde::to_vec(&self.0)
            && let Err(error) = natron_fs::write_whole(path, &bytes)
        {
            tracing::debug!("cannot write {}: {error}", path.display());
        }
    }

    /// What is known after a scan of `roots` that has found those of `sizes`. Fails if one has vanished.
    pub fn after<'a>(
        &self,
        roots: impl Iterator<Item = &'a PathBuf>,
        sizes: &HashMap<PathBuf, usize>,
    ) -> Result<SeenRoots, FileError> {
        for root in roots {
            let (what, remedy) = match (self.0.get(root), sizes.get(root)) {
                (Some(_), None) => ("is gone", "make the folder again with any file in it"),
                (Some(true), Some(0)) => ("is empty now", "put any file in it"),
                _ => continue,
            };
            return Err(FileError(format!(
                "the root {} {what}. If that is meant, {remedy}, or take it out of the config",
                root.display()
            )));
        }
        // A run with other roots, as with `--file-root`, must not make the usual ones forgotten.
        let mut seen = self.0.clone();
        seen.retain(|root, _| sizes.contains_key(root) || root.exists());
        seen.extend(sizes.iter().map(|(root, size)| (root.clone(), *size >= FILLED)));
        Ok(SeenRoots(seen))
    }
}
