//! Finding all that is to be copied, before anything is sent.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use crate::exit::BadUsage;

pub struct Source {
    pub path: PathBuf,
    /// Its path below a destination that is a folder.
    pub name: String,
    pub mode: u32,
    pub is_folder: bool,
}

/// A folder comes before what it holds.
pub fn list(paths: &[PathBuf], takes_folders: bool) -> anyhow::Result<Vec<Source>> {
    let mut sources = Vec::new();
    let mut names = HashSet::new();
    for path in paths {
        if path.is_dir() && !takes_folders {
            return Err(BadUsage(format!("{} is a folder; give --chunked to copy it", path.display())).into());
        }
        // `.` and `..` go by the name of the folder that they stand for.
        let named = if path.file_name().is_some() { Ok(path.clone()) } else { path.canonicalize() };
        let name = named.map_err(anyhow::Error::from).and_then(|named| name_of(&named));
        let name = name.with_context(|| format!("cannot copy {}", path.display()))?;
        if !names.insert(name.clone()) {
            return Err(
                BadUsage(format!("two of the sources are called {name}, so one would replace the other")).into()
            );
        }
        add(path, name, true, &mut sources)?;
    }
    Ok(sources)
}

fn add(path: &Path, name: String, is_named: bool, sources: &mut Vec<Source>) -> anyhow::Result<()> {
    let failure = || format!("cannot copy {}", path.display());
    let (mode, children) = inspect(path, is_named).with_context(failure)?;
    sources.push(Source { path: path.to_owned(), name: name.clone(), mode, is_folder: children.is_some() });
    for child in children.into_iter().flatten() {
        let own_name = name_of(&child).with_context(|| format!("cannot copy {}", child.display()))?;
        add(&child, format!("{name}/{own_name}"), false, sources)?;
    }
    Ok(())
}

/// Its mode and, for a folder, what it holds. A link to a file stands for that file.
fn inspect(path: &Path, is_named: bool) -> anyhow::Result<(u32, Option<Vec<PathBuf>>)> {
    let metadata = path.metadata()?;
    let mode = metadata.permissions().mode() & 0o7777;
    if metadata.is_file() {
        std::fs::File::open(path)?;
        return Ok((mode, None));
    }
    ensure!(metadata.is_dir(), "it is neither a regular file nor a folder");
    ensure!(is_named || !path.is_symlink(), "it is a link to a folder, which is followed only if it is named itself");
    let mut children = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    children.sort();
    Ok((mode, Some(children)))
}

fn name_of(path: &Path) -> anyhow::Result<String> {
    match path.file_name().map(|name| name.to_str()) {
        Some(Some(name)) => Ok(name.to_owned()),
        Some(None) => bail!("its name is not UTF-8"),
        None => bail!("it has no name"),
    }
}
