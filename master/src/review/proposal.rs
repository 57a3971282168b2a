//! The trees as they would be with a folder's `salt/` and `pillar/` in place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use natron_config::{Common, Roots};
use natron_fileserver::{Ignore, Snapshot, Tree};
use natron_review::diff::Replacement;

use super::Snapshots;

pub struct Proposal {
    pub folder: PathBuf,
    pub config: Common,
}

impl Proposal {
    /// Reads the disk. A tree that the folder lacks stays as it is.
    pub(super) fn snapshot(&self) -> anyhow::Result<(Snapshots, Vec<Replacement>)> {
        std::fs::read_dir(&self.folder).with_context(|| format!("cannot read {}", self.folder.display()))?;
        if !["salt", "pillar"].iter().any(|name| self.folder.join(name).is_dir()) {
            bail!("{} has neither a salt/ nor a pillar/ folder", self.folder.display());
        }
        let mut replacements = Vec::new();
        let mut take = |roots: &Roots, name| -> anyhow::Result<Arc<Snapshot>> {
            let (mut roots, proposed) = (roots.clone(), self.folder.join(name));
            if proposed.is_dir() {
                let live = replace(&mut roots, name, &proposed)?;
                replacements
                    .push(Replacement { live: live.display().to_string(), proposed: proposed.display().to_string() });
            }
            let ignore = Ignore::new(&self.config.file_ignore_globs, &self.config.file_ignore_regexes)?;
            Ok(Tree::new(roots, ignore, None).snapshot()?)
        };
        let (states, pillar) = (take(&self.config.file_roots, "salt")?, take(&self.config.pillar_roots, "pillar")?);
        Ok((Snapshots { states, pillar }, replacements))
    }
}

/// Puts `proposed` in the place of the `base` folder that has its name, or else of the first, and gives that one.
/// The other folders, such as those of formulas, stay.
fn replace(roots: &mut Roots, name: &str, proposed: &Path) -> anyhow::Result<PathBuf> {
    let base = roots.iter().find(|(environment, _)| environment == "base").map_or(&[][..], |(_, folders)| folders);
    let live = base.iter().find(|folder| folder.ends_with(name)).or(base.first()).cloned();
    let live =
        live.with_context(|| format!("there is no base environment for {} to stand in for", proposed.display()))?;
    for folder in roots.iter_mut().flat_map(|(_, folders)| folders).filter(|folder| **folder == live) {
        proposed.clone_into(folder);
    }
    Ok(live)
}
