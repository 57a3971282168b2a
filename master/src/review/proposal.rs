//! The trees as they would be with a folder's `salt/` and `pillar/` in place, or with another git ref.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use natron_config::{Backend, Common, Roots};
use natron_fileserver::{Ignore, Snapshot, Tree};
use natron_review::diff::Replacement;
use natron_sources::{Revision, Source};

use super::Snapshots;
use crate::trees::Trees;

pub enum Proposal {
    Folder(PathBuf),
    /// A branch, tag or commit of the git remotes.
    Ref(String),
}

type Proposed = (Snapshots, Vec<Replacement>);

impl Proposal {
    /// Blocks.
    pub(super) fn snapshot(&self, config: &Common, live: &Trees) -> anyhow::Result<Proposed> {
        match self {
            Proposal::Folder(folder) => of_folder(folder, config, live),
            Proposal::Ref(reference) => of_ref(reference, live),
        }
    }
}

fn of_ref(reference: &str, live: &Trees) -> anyhow::Result<Proposed> {
    let (states, pillar) = (live.states.propose(reference)?, live.pillar.propose(reference)?);
    let name = |it: &Revision| format!("{}@{} ({:.12})", it.remote, it.reference, it.commit);
    let replaced = states.replaced.iter().chain(&pillar.replaced);
    let replacements: Vec<_> =
        replaced.map(|(old, new)| Replacement { live: name(old), proposed: name(new) }).collect();
    if replacements.is_empty() {
        bail!("no git remote of the environment 'base' has a branch, tag or commit '{reference}'");
    }
    Ok((Snapshots { states: states.snapshot, pillar: pillar.snapshot }, replacements))
}

/// A tree that the folder lacks stays as it is, and so does what comes from git.
fn of_folder(folder: &Path, config: &Common, live: &Trees) -> anyhow::Result<Proposed> {
    std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    if !["salt", "pillar"].iter().any(|name| folder.join(name).is_dir()) {
        bail!("{} has neither a salt/ nor a pillar/ folder", folder.display());
    }
    if folder.join("salt").is_dir() && !config.git.backends.contains(&Backend::Roots) {
        bail!("the live states come from git alone, so {}/salt stands in for nothing; give ref=", folder.display());
    }
    let mut replacements = Vec::new();
    let mut take = |source: &Source, roots: &Roots, name| -> anyhow::Result<Arc<Snapshot>> {
        let (mut roots, proposed) = (roots.clone(), folder.join(name));
        if !proposed.is_dir() {
            return Ok(source.edition()?.snapshot);
        }
        let live = replace(&mut roots, name, &proposed)?;
        replacements.push(Replacement { live: live.display().to_string(), proposed: proposed.display().to_string() });
        let ignore = Ignore::new(&config.file_ignore_globs, &config.file_ignore_regexes)?;
        source.with_folders(Tree::new(roots, ignore, None).snapshot()?)
    };
    let states = take(&live.states, &config.file_roots, "salt")?;
    let pillar = take(&live.pillar, &config.pillar_roots, "pillar")?;
    Ok((Snapshots { states, pillar }, replacements))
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
