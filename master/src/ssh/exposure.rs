//! Keeping the operator's own files out of the state tree.
//!
//! salt-ssh sends only the files that states name, so its projects often have `file_roots: [.]`, with the roster and
//! pillar inside. Here a host can ask for any file of the tree.

use std::path::{Path, PathBuf};

use anyhow::bail;
use natron_config::Common;
use natron_fileserver::Ignore;
use walkdir::{DirEntry, WalkDir};

/// A real file or folder that the tree serves: one of its roots, or what a link in it leads to.
struct Opening {
    root: PathBuf,
    /// Its path within the tree.
    name: PathBuf,
    real: PathBuf,
}

impl Opening {
    /// The name under which a host could ask for a real path.
    fn name_of(&self, path: &Path) -> Option<String> {
        let name = self.name.components().chain(path.strip_prefix(&self.real).ok()?.components());
        Some(name.collect::<PathBuf>().to_string_lossy().into_owned())
    }
}

/// What cannot be read is left out, since the tree cannot serve it either.
fn openings(root: PathBuf, ignore: &Ignore) -> Vec<Opening> {
    let name_of = |entry: &DirEntry| entry.path().strip_prefix(&root).unwrap_or(entry.path()).to_owned();
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !ignore.hides(&name_of(entry).to_string_lossy());
    let entries = WalkDir::new(&root).follow_links(true).into_iter().filter_entry(is_shown).flatten();
    let opening = |entry: DirEntry| {
        Some(Opening { root: root.clone(), name: name_of(&entry), real: entry.path().canonicalize().ok()? })
    };
    entries.filter(|entry| entry.depth() == 0 || entry.path_is_symlink()).filter_map(opening).collect()
}

/// Fails if a host could fetch pillar, the config, `natron-ssh`'s own folder or one of `files`.
pub fn check(config: &Common, files: impl Iterator<Item = PathBuf>) -> anyhow::Result<()> {
    let ignore = Ignore::new(&config.file_ignore_globs, &config.file_ignore_regexes)?;
    let openings: Vec<_> = real_folders(&config.file_roots).flat_map(|root| openings(root, &ignore)).collect();
    let config_files = config.layers.iter().map(|layer| layer.path.clone());
    let private = files.chain(config_files).chain([config.data_dir.clone()]).filter_map(|it| it.canonicalize().ok());
    for path in private.chain(real_folders(&config.pillar_roots)) {
        // A folder counts as hidden if a file of any name in it would be.
        let sample = if path.is_dir() { path.join("FILE") } else { path.clone() };
        let serves = |opening: &&Opening| opening.name_of(&sample).is_some_and(|name| !ignore.hides(&name));
        if let Some(Opening { root, .. }) = openings.iter().find(serves) {
            bail!(
                "{} is inside the state tree {}, which every host can read. Move it, or hide it with `file_ignore_glob`",
                path.display(),
                root.display()
            );
        }
    }
    Ok(())
}

fn real_folders(roots: &natron_config::Roots) -> impl Iterator<Item = PathBuf> {
    roots.iter().flat_map(|(_, folders)| folders).filter_map(|folder| folder.canonicalize().ok())
}
