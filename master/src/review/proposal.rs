//! The trees as they would be with a folder's `salt/` and `pillar/` in place, or with another git ref.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use natron_config::{Backend, Common, Roots};
use natron_fileserver::{Ignore, Snapshot, Tree};
use natron_review::diff::Replacement;
use natron_sources::{Checkout, Revision, Source};
use natron_value::{Map, Value};

use crate::trees::Trees;

pub enum ProposedTrees {
    Folder(PathBuf),
    /// A branch, tag or commit of the git remotes, and of the folders that are checkouts.
    Ref(String),
}

pub(super) struct Proposed {
    pub states: Arc<Snapshot>,
    pub pillar: Arc<Snapshot>,
    pub replacements: Vec<Replacement>,
    /// Each live folder that another stands in for.
    pub moves: Vec<Move>,
    /// Kept alive because the snapshots read from them.
    _checkouts: Checkouts,
}

#[derive(Clone)]
pub(super) struct Move {
    from: PathBuf,
    to: PathBuf,
}

/// Points the kinds `file_tree` and `stack` to the proposed folders, where their files lie in a replaced one.
pub(super) fn move_external_pillar(opts: &mut Map, moves: &[Move]) {
    let Some(Value::List(items)) = opts.get_mut("ext_pillar").filter(|_| !moves.is_empty()) else { return };
    for (kind, argument) in items.iter_mut().filter_map(Value::as_map_mut).flat_map(Map::iter_mut) {
        if matches!(kind.as_str(), Some("file_tree" | "stack")) {
            move_paths(argument, moves);
        }
    }
}

fn move_paths(value: &mut Value, moves: &[Move]) {
    match value {
        Value::List(items) => items.iter_mut().for_each(|item| move_paths(item, moves)),
        Value::Map(data) => data.iter_mut().for_each(|(_, inner)| move_paths(inner, moves)),
        Value::Str(path) => {
            let moved =
                moves.iter().find_map(|Move { from, to }| Some(to.join(Path::new(path).strip_prefix(from).ok()?)));
            if let Some(moved) = moved {
                *value = moved.into();
            }
        }
        _ => {}
    }
}

/// The folders of `roots` that differ from the live ones.
fn moves(live: &Roots, roots: &Roots) -> Vec<Move> {
    let folders = |roots: &Roots| roots.iter().flat_map(|(_, folders)| folders.clone()).collect::<Vec<_>>();
    let pairs = folders(live).into_iter().zip(folders(roots));
    pairs.filter(|(from, to)| from != to).map(|(from, to)| Move { from, to }).collect()
}

/// By the top of each working tree that has been looked at.
type Checkouts = HashMap<PathBuf, Option<Checkout>>;

impl ProposedTrees {
    /// Reads the disk and git, so it blocks.
    pub(super) fn snapshot(&self, config: &Common, live: &Trees) -> anyhow::Result<Proposed> {
        match self {
            ProposedTrees::Folder(folder) => of_folder(folder, config, live),
            ProposedTrees::Ref(reference) => of_ref(reference, config, live),
        }
    }
}

fn of_ref(reference: &str, config: &Common, live: &Trees) -> anyhow::Result<Proposed> {
    let mut checkouts = Checkouts::new();
    let mut replacements = Vec::new();
    let mut moved = Vec::new();
    let mut take = |source: &Source, live: Roots| -> anyhow::Result<Arc<Snapshot>> {
        let mut roots = live.clone();
        replacements.extend(check_out(&mut roots, reference, &config.data_dir, &mut checkouts)?);
        moved.extend(moves(&live, &roots));
        let proposed = source.propose(reference, scan(roots, config)?)?;
        let name = |it: &Revision| format!("{}@{} ({:.12})", it.remote, it.reference, it.commit);
        let replaced = proposed.replaced.iter();
        replacements.extend(replaced.map(|(old, new)| Replacement { live: name(old), proposed: name(new) }));
        Ok(proposed.snapshot)
    };
    let has_folders = config.git.backends.contains(&Backend::Roots);
    let states = take(&live.states, if has_folders { config.file_roots.clone() } else { Roots::new() })?;
    let pillar = take(&live.pillar, config.pillar_roots.clone())?;
    if replacements.is_empty() {
        bail!(
            "no git remote or checkout of the environment 'base' has a branch, tag or commit '{reference}'; \
             for a folder, give its path"
        );
    }
    Ok(Proposed { states, pillar, replacements, moves: moved, _checkouts: checkouts })
}

/// Replaces each folder of `base` that lies in a git working tree which has `reference`.
fn check_out(
    roots: &mut Roots,
    reference: &str,
    data_dir: &Path,
    checkouts: &mut Checkouts,
) -> anyhow::Result<Vec<Replacement>> {
    let mut replacements = Vec::new();
    for folder in roots.iter_mut().filter(|(environment, _)| environment == "base").flat_map(|(_, folders)| folders) {
        let Some(top) = Checkout::top_of(folder) else { continue };
        if !checkouts.contains_key(&top) {
            let checkout = Checkout::of(&top, reference, data_dir);
            checkouts.insert(top.clone(), checkout.with_context(|| format!("cannot read {}", top.display()))?);
        }
        let Some(checkout) = &checkouts[&top] else { continue };
        let live = folder.display().to_string();
        *folder = checkout.in_place_of(folder).with_context(|| format!("cannot read {live}"))?;
        replacements.push(Replacement { proposed: format!("{live}@{reference} ({:.12})", checkout.commit), live });
    }
    Ok(replacements)
}

fn scan(roots: Roots, config: &Common) -> anyhow::Result<Arc<Snapshot>> {
    let ignore = Ignore::new(&config.file_ignore_globs, &config.file_ignore_regexes)?;
    Ok(Tree::new(roots, ignore, None).snapshot()?)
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
    let mut moved = Vec::new();
    let mut take = |source: &Source, live_roots: &Roots, name| -> anyhow::Result<Arc<Snapshot>> {
        let mut roots = live_roots.clone();
        let proposed = folder.join(name);
        if !proposed.is_dir() {
            return Ok(source.edition()?.snapshot);
        }
        let live = replace(&mut roots, name, &proposed)?;
        replacements.push(Replacement { live: live.display().to_string(), proposed: proposed.display().to_string() });
        moved.extend(moves(live_roots, &roots));
        source.with_folders(scan(roots, config)?)
    };
    let states = take(&live.states, &config.file_roots, "salt")?;
    let pillar = take(&live.pillar, &config.pillar_roots, "pillar")?;
    Ok(Proposed { states, pillar, replacements, moves: moved, _checkouts: Checkouts::new() })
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
