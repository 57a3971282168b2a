//! Keeping the operator's own files out of the state tree.
//!
//! salt-ssh sends only the files that states name, so its projects often have `file_roots: [.]`, with the roster and
//! pillar inside. Here a host can ask for any file of the tree.

use std::path::{Path, PathBuf};

use anyhow::bail;
use natron_config::Common;
use natron_fileserver::Ignore;

/// Fails if a host could fetch pillar, the config, `natron-ssh`'s own folder or one of `files`.
pub fn check(config: &Common, files: impl Iterator<Item = PathBuf>) -> anyhow::Result<()> {
    let ignore = Ignore::new(&config.file_ignore_globs, &config.file_ignore_regexes)?;
    let roots: Vec<_> = real_folders(&config.file_roots).collect();
    let config_files = config.layers.iter().map(|layer| layer.path.clone());
    let private = files.chain(config_files).chain([config.data_dir.clone()]).filter_map(|it| it.canonicalize().ok());
    for path in private.chain(real_folders(&config.pillar_roots)) {
        // A folder counts as hidden if a file of any name in it would be.
        let sample = if path.is_dir() { path.join("FILE") } else { path.clone() };
        let is_served = |name: &Path| !ignore.hides(&name.to_string_lossy());
        if let Some(root) = roots.iter().find(|root| sample.strip_prefix(root).is_ok_and(is_served)) {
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
