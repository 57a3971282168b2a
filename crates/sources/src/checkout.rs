//! A folder of `file_roots` or `pillar_roots` that lies in a git working tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use natron_host::{Command, Host};
use natron_model::Revision;
use tempfile::TempDir;

use crate::git::TIME_LIMIT;

const SUBMODULE_MODE: &str = "160000 ";

/// A working tree as `git checkout` would leave it, in a temporary folder. The real one and its index are only read.
pub struct Checkout {
    /// The top of the real one.
    top: PathBuf,
    copy: PathBuf,
    pub commit: String,
    _temporary: TempDir,
}

impl Checkout {
    /// The top of the working tree that `folder` lies in.
    pub fn top_of(folder: &Path) -> Option<PathBuf> {
        folder.canonicalize().ok()?.ancestors().find(|top| top.join(".git").exists()).map(Path::to_owned)
    }

    /// `None` if the repository has no such ref, be it its own or `origin`'s. Nothing is fetched.
    pub fn of(top: &Path, reference: &str, data_dir: &Path) -> Result<Option<Checkout>> {
        let run = |command: Command| -> Result<String> { Ok(Host::new().query(&command)?.checked()?) };
        let git = || Command::tool("git").arg("-C").arg(top).timeout(TIME_LIMIT);
        // Tells a repository that git refuses, as it does another user's, from one that lacks the ref.
        run(git().args(["rev-parse", "--git-dir"]))?;
        let resolve = |name: String| run(git().args(["rev-parse", "--quiet", "--verify", "--end-of-options", &name]));
        let found = ["", "origin/"].iter().find_map(|remote| resolve(format!("{remote}{reference}^{{commit}}")).ok());
        let Some(commit) = found.map(|commit| commit.trim().to_owned()) else { return Ok(None) };

        let temporary = tempfile::Builder::new().prefix("ref-").tempdir_in(data_dir);
        let temporary = temporary.with_context(|| format!("cannot write in {}", data_dir.display()))?;
        let copy = temporary.path().join(top.file_name().unwrap_or("top".as_ref()));
        natron_fs::make_folders(&copy).with_context(|| format!("cannot make {}", copy.display()))?;
        let index = temporary.path().join(".index").display().to_string();
        let aside = || git().env("GIT_INDEX_FILE", &index);
        run(aside().args(["read-tree", &commit]))?;
        run(aside().args(["checkout-index", "--all"]).arg(format!("--prefix={}/", copy.display())))?;

        // A checkout leaves submodules and untracked files as they are.
        let untracked = run(git().args(["ls-files", "-z", "--others", "--directory"]))?;
        let staged = run(aside().args(["ls-files", "-z", "--stage"]))?;
        let submodules = staged.split('\0').filter_map(|line| line.strip_prefix(SUBMODULE_MODE)?.split_once('\t'));
        let kept = untracked.split_terminator('\0').chain(submodules.map(|(_, path)| path));
        for path in kept.map(|path| Path::new(path.trim_end_matches('/'))) {
            // A link of the commit's may lead out of the copy.
            if !path.ancestors().any(|above| copy.join(above).is_symlink()) {
                keep(&top.join(path), &copy.join(path)).with_context(|| format!("cannot fill {}", copy.display()))?;
            }
        }
        Ok(Some(Checkout { top: top.to_owned(), copy, commit, _temporary: temporary }))
    }

    /// What stands for a folder of the real working tree.
    pub fn in_place_of(&self, folder: &Path) -> Option<PathBuf> {
        Some(self.copy.join(folder.canonicalize().ok()?.strip_prefix(&self.top).ok()?))
    }
}

/// The commit of each working tree that one of the folders lies in. One that git refuses to read is left out.
pub fn commits_of(folders: &[PathBuf]) -> Vec<Revision> {
    let mut by_top = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
    for folder in folders {
        if let Some((top, folder)) = Checkout::top_of(folder).zip(folder.canonicalize().ok()) {
            by_top.entry(top).or_default().push(folder);
        }
    }
    by_top.iter().filter_map(|(top, folders)| commit_of(top, folders)).collect()
}

fn commit_of(top: &Path, folders: &[PathBuf]) -> Option<Revision> {
    let git = Command::tool("git").arg("-C").arg(top).args(["--no-optional-locks", "--literal-pathspecs"]);
    let status = git.args(["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--"]).args(folders);
    let listing = Host::new().query(&status.timeout(TIME_LIMIT)).ok()?.checked().ok()?;
    let header = |name: &str| listing.lines().find_map(|line| line.strip_prefix("# branch.")?.strip_prefix(name));
    let commit = header("oid ").filter(|commit| *commit != "(initial)")?;
    let is_dirty = listing.lines().any(|line| !line.starts_with('#'));
    Some(Revision {
        remote: top.display().to_string(),
        reference: header("head ")?.to_owned(),
        commit: format!("{commit}{}", if is_dirty { "-dirty" } else { "" }),
    })
}

/// Links `real` into the copy, unless the commit has something there.
fn keep(real: &Path, place: &Path) -> std::io::Result<()> {
    // git leaves an empty folder for a submodule.
    let _ = natron_fs::remove_empty_folder(place);
    if place.exists() || !real.exists() || place.ancestors().any(Path::is_file) {
        return Ok(());
    }
    natron_fs::make_folders(place.parent().unwrap_or(place))?;
    natron_fs::symlink(real, place)
}
