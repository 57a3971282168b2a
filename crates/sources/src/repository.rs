//! The local copy of one remote, and which of its commits are in service.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use natron_config::{Common, GitRemote, create_data_dir};
use natron_model::ContentHash;
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::blobs::Blobs;
use crate::git::Git;

/// The commit of each branch and tag, by its full name.
#[derive(Default, PartialEq)]
pub(crate) struct Refs(BTreeMap<String, String>);

impl Refs {
    const FORMAT: &str = "--format=%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)";

    fn parse(listed: &str) -> Refs {
        let entry = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, .., "commit", commit] => Some((name.to_owned(), commit.to_owned())),
            _ => None,
        };
        Refs(listed.lines().filter_map(entry).collect())
    }

    fn prefix(kind: &str) -> Option<&'static str> {
        match kind {
            "branch" => Some("refs/remotes/origin/"),
            "tag" => Some("refs/tags/"),
            _ => None,
        }
    }

    pub fn names<'a>(&'a self, kinds: &'a [String]) -> impl Iterator<Item = &'a str> {
        let prefixes = kinds.iter().filter_map(|kind| Refs::prefix(kind));
        prefixes.flat_map(|prefix| self.0.keys().filter_map(move |name| name.strip_prefix(prefix)))
    }
}

pub struct Repository {
    remote: GitRemote,
    data_dir: PathBuf,
    folder: PathBuf,
    time_limit: Duration,
    pub(crate) git: Git,
    pub(crate) blobs: Mutex<Blobs>,
    /// Held for a whole update, which no job waits for once there are refs in service.
    updating: Mutex<()>,
    standing: Mutex<Standing>,
}

#[derive(Default)]
struct Standing {
    /// From the last good update, be it an earlier process's.
    in_service: Option<Arc<Refs>>,
    /// Why this process's last update failed.
    failure: Option<String>,
}

impl Repository {
    /// What remotes that share a copy have in common.
    pub(crate) fn key(remote: &GitRemote) -> String {
        let hash = ContentHash::of(format!("{} {}", remote.url, remote.refspecs.join(" ")).as_bytes());
        hash.to_string().chars().take(32).collect()
    }

    pub(crate) fn open(config: &Common, kind: &str, remote: GitRemote) -> Repository {
        let folder = config.data_dir.join(kind).join(Repository::key(&remote));
        let in_service = fs::read_to_string(folder.join("in-service")).ok().map(|text| Arc::new(Refs::parse(&text)));
        Repository {
            remote,
            data_dir: config.data_dir.clone(),
            time_limit: config.git.fetch_timeout,
            git: Git { folder: folder.join("git") },
            blobs: Mutex::new(Blobs::new(folder.join("files"))),
            folder,
            updating: Mutex::default(),
            standing: Mutex::new(Standing { in_service, failure: None }),
        }
    }

    pub fn name(&self) -> &str {
        &self.remote.name
    }

    pub fn update_interval(&self) -> Option<Duration> {
        self.remote.update_interval
    }

    /// Fetches, and puts the result in service. Tells whether that changed anything.
    pub fn update(&self) -> Result<bool, String> {
        let _turn = self.updating.lock();
        self.update_in_turn()
    }

    fn update_in_turn(&self) -> Result<bool, String> {
        let fetched = self.fetch(|listed| {
            let path = self.folder.join("in-service");
            if fs::read_to_string(&path).is_ok_and(|earlier| earlier == listed) {
                return Ok(());
            }
            replace_file(&path, listed).with_context(|| format!("cannot write {}", path.display()))
        });
        let mut standing = self.standing.lock();
        match fetched {
            Ok(refs) => {
                standing.failure = None;
                let has_changed = standing.in_service.as_deref() != Some(&refs);
                if has_changed {
                    standing.in_service = Some(Arc::new(refs));
                }
                Ok(has_changed)
            }
            Err(error) => {
                standing.failure = Some(format!("{error:#}"));
                drop(standing);
                Err(self.trouble().unwrap_or_default())
            }
        }
    }

    /// Why it is not up to date.
    pub fn trouble(&self) -> Option<String> {
        let (standing, name) = (self.standing.lock(), self.name());
        standing.failure.as_ref().map(|reason| match standing.in_service {
            Some(_) => format!("cannot fetch {name}, so its last good tree stays in service: {reason}"),
            None => format!("cannot fetch {name}, and there is no earlier copy of it: {reason}"),
        })
    }

    /// Fetches only if there is nothing to serve, and that has not been tried.
    pub(crate) fn in_service(&self) -> Result<Arc<Refs>> {
        let known = || self.standing.lock().in_service.clone();
        if let Some(refs) = known() {
            return Ok(refs);
        }
        if self.trouble().is_none() {
            let _turn = self.updating.lock();
            if known().is_none() && self.trouble().is_none() {
                let _ = self.update_in_turn();
            }
        }
        known().ok_or_else(|| anyhow!(self.trouble().unwrap_or_default()))
    }

    /// The remote's refs as they are now. Those in service stay.
    pub(crate) fn look_ahead(&self) -> Result<Refs> {
        self.fetch(|_| Ok(())).with_context(|| format!("cannot fetch {}", self.name()))
    }

    fn fetch(&self, keep: impl FnOnce(&str) -> Result<()>) -> Result<Refs> {
        create_data_dir(&self.data_dir)?;
        let lock = fs::create_dir_all(&self.folder).and_then(|()| File::create(self.folder.join("lock")));
        let lock = lock.and_then(|file| file.lock().map(|()| file));
        let _lock = lock.with_context(|| format!("cannot lock {}", self.folder.display()))?;
        remove_stale_locks(&self.git.folder);
        if self.standing.lock().in_service.is_none() || !self.git.folder.is_dir() {
            self.git.run(&["init", "--quiet", "--bare", "--template="])?;
        }
        self.git.fetch(&self.remote, self.time_limit)?;
        let listed = self.git.run(&["for-each-ref", Refs::FORMAT])?;
        keep(&listed)?;
        Ok(Refs::parse(&listed))
    }

    /// The commit that a name stands for, as the first of `kinds` that it is.
    pub(crate) fn resolve(&self, refs: &Refs, kinds: &[String], name: &str) -> Option<String> {
        kinds.iter().find_map(|kind| match Refs::prefix(kind) {
            Some(prefix) => refs.0.get(&format!("{prefix}{name}")).cloned(),
            None if name.len() >= 7 && name.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                let found = self.git.run(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]);
                Some(found.ok()?.trim().to_owned())
            }
            None => None,
        })
    }
}

/// A git that was killed leaves its locks, and each later one would fail at them.
fn remove_stale_locks(repository: &Path) {
    let entries = walkdir::WalkDir::new(repository).into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() != 1 || entry.file_name() != "objects").flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "lock") {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn replace_file(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
