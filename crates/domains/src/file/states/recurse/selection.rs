//! Which files, folders and links of its sources a `file.recurse` state copies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use natron_engine::files::parent_of;
use natron_engine::{Observer, fail};
use natron_model::{CallResult, Manifest, SaltUrl};

use super::{Recurse, below};
use crate::file::states::clean::PathPatterns;
use crate::file::states::managed::sourced::FileSource;

/// What the source holds, by path relative to the target.
#[derive(Default)]
pub struct TreeSelection {
    pub folders: BTreeSet<PathBuf>,
    pub files: BTreeMap<PathBuf, FileSource>,
    pub links: BTreeMap<PathBuf, String>,
}

impl TreeSelection {
    pub fn of(state: Observer<'_>, args: &Recurse) -> CallResult<TreeSelection> {
        TreeSelection::in_tree(args, state.environment(), |environment| {
            Ok(state.minion.files()?.manifest(environment)?)
        })
    }

    pub fn in_tree(
        args: &Recurse,
        own_environment: &str,
        manifest_of: impl Fn(&str) -> CallResult<Arc<Manifest>>,
    ) -> CallResult<TreeSelection> {
        let mut selection = TreeSelection::default();
        let mut found = false;
        for url in &args.source.0 {
            let Some(SaltUrl { path, environment }) = SaltUrl::parse(url) else {
                return fail(format!("Recurse failed: Invalid source '{url}' (must be a salt:// URI)"));
            };
            let environment = environment.as_deref().unwrap_or(own_environment);
            let manifest = manifest_of(environment)?;
            if (args.merge || !found) && (path.is_empty() || manifest.directories.contains(&path)) {
                let prefix = if path.is_empty() { path } else { path + "/" };
                selection.add(args, &manifest, &prefix, environment)?;
                found = true;
            }
        }
        if found { Ok(selection) } else { fail("Recurse failed: none of the specified sources were found") }
    }

    fn add(&mut self, args: &Recurse, manifest: &Manifest, prefix: &str, environment: &str) -> CallResult<()> {
        let included = PathPatterns::new(&args.include_pat.0)?;
        let excluded = PathPatterns::new(&args.exclude_pat.0)?;
        let chosen = |path: &str| -> CallResult<Option<PathBuf>> {
            let Some(relative) = path.strip_prefix(prefix) else { return Ok(None) };
            let is_chosen = args.maxdepth.is_none_or(|deepest| relative.matches('/').count() <= deepest)
                && (included.is_empty() || included.matches(relative)?)
                && !excluded.matches(relative)?;
            Ok(is_chosen.then(|| relative.into()))
        };
        let mut links = BTreeMap::<&Path, &String>::new();
        if args.keep_symlinks {
            links.extend(links_under(manifest, prefix));
        }
        // What lies behind a link is never copied, even if the link itself is not.
        let is_behind_link = |path: &str| Path::new(path).ancestors().any(|above| links.contains_key(above));
        let mut shadowed = BTreeSet::new();
        for (path, target) in &links {
            let path = path.to_string_lossy();
            let Some(relative) = chosen(&path)?.filter(|relative| self.is_free(relative)) else { continue };
            // With `merge`, an earlier source may have put something of the other kind where the link leads.
            let destination = normalised(&parent_of(&relative).join(target));
            if manifest.files_under(&format!("{path}/")).next().is_some() {
                if self.files.contains_key(&destination) {
                    shadowed.insert(relative);
                    continue;
                }
            } else if self.folders.contains(&destination) {
                continue;
            }
            self.links.insert(relative, (*target).clone());
        }
        for (path, _) in manifest.files_under(prefix).filter(|(path, _)| !is_behind_link(path)) {
            if let Some(relative) = chosen(path)?.filter(|relative| self.is_free(relative)) {
                self.folders.insert(parent_of(&relative).to_owned());
                let url = format!("salt://{path}?saltenv={environment}");
                self.files.insert(relative, FileSource::new(url.as_str().into()));
            }
        }
        for path in manifest.directories.iter().filter(|_| args.include_empty) {
            let is_wanted = |relative: &PathBuf| self.is_free(relative) && !shadowed.contains(relative);
            self.folders.extend(chosen(path)?.filter(is_wanted));
        }
        if !args.include_empty {
            self.drop_links_to_skipped_folders(manifest, prefix);
        }
        Ok(())
    }

    /// A link to a folder of the source that is not copied, for being empty or excluded, would lead nowhere.
    fn drop_links_to_skipped_folders(&mut self, manifest: &Manifest, prefix: &str) {
        loop {
            let leads_nowhere = |link: &Path, target: &str| {
                let destination = normalised(Path::new(target));
                let in_tree = normalised(&Path::new(prefix).join(target));
                // Salt looks only at the links at the top, and takes the folders above them as made.
                parent_of(link) == Path::new("")
                    && manifest.directories.contains(&*in_tree.to_string_lossy())
                    && !destination.components().all(|part| part == Component::ParentDir)
                    && !self.has(&destination)
            };
            let dangling = self.links.iter().filter(|(link, target)| leads_nowhere(link, target));
            let dangling: BTreeSet<PathBuf> = dangling.map(|(link, _)| link.clone()).collect();
            if dangling.is_empty() {
                return;
            }
            self.links.retain(|link, _| !dangling.contains(link));
        }
    }

    /// Whether something that was chosen is at the path, or a folder is below it.
    fn has(&self, relative: &Path) -> bool {
        let next_folder = self.folders.range(relative.to_owned()..).next();
        self.files.contains_key(relative)
            || self.links.contains_key(relative)
            || next_folder.is_some_and(|folder| folder.starts_with(relative))
    }

    /// Whether the path is still free: nothing that was chosen earlier is at it or below it, and no file or link is above it.
    fn is_free(&self, relative: &Path) -> bool {
        let is_taken = |path: &Path| self.files.contains_key(path) || self.links.contains_key(path);
        !relative.ancestors().any(is_taken) && !self.has(relative)
    }

    pub fn paths(&self, top: &Path) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().chain(self.files.keys()).chain(self.links.keys()).map(move |relative| below(top, relative))
    }
}

/// The links below `prefix` that are kept as links. As in Salt, one that leads out of the tree is copied instead.
fn links_under<'m>(manifest: &'m Manifest, prefix: &'m str) -> impl Iterator<Item = (&'m Path, &'m String)> {
    let links = manifest.symlinks.iter().filter(move |(path, _)| path.starts_with(prefix));
    let is_copied = move |(path, target): &(&String, &String)| {
        let has_content = manifest.files.contains_key(*path) || manifest.directories.contains(*path);
        has_content && leaves_tree(manifest, Path::new(path), Path::new(target))
    };
    links.filter(move |link| !is_copied(link)).map(|(path, target)| (Path::new(path), target))
}

fn leaves_tree(manifest: &Manifest, link: &Path, target: &Path) -> bool {
    if target.is_absolute() {
        return !manifest.roots.iter().any(|root| normalised(target).starts_with(root));
    }
    // Salt counts `..` from the link itself and not from its folder, and so keeps a link that goes one level too far.
    normalised(&link.join(target)).starts_with("..")
}

/// The path with each `..` resolved by its text alone.
fn normalised(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if clean.file_name().is_some() => {
                clean.pop();
            }
            other => clean.push(other),
        }
    }
    clean
}
