//! The local copy of one remote, and which of its commits are in service.

mod refs;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use natron_config::{Common, GitRemote, create_data_dir};
use natron_model::ContentHash;
use parking_lot::Mutex;

pub(crate) use self::refs::Refs;
use crate::blobs::Blobs;
use crate::git::Git;
use crate::listing::Listing;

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
    /// The failure after which the copy was last found sound, without its numbers, which vary.
    failure_elsewhere: Option<String>,
    /// How cloning again went after a read failed. It is tried once between two good updates, since jobs wait for it.
    repair: Option<Result<(), String>>,
}

impl Repository {
    /// What remotes that share a copy have in common.
    pub(crate) fn key(remote: &GitRemote) -> String {
        let hash = ContentHash::of(format!("{} {}", remote.url, remote.refspecs.join(" ")).as_bytes());
        hash.to_string().chars().take(32).collect()
    }

    pub(crate) fn open(config: &Common, kind: &str, remote: GitRemote) -> Repository {
        let folder = config.data_dir.join(kind).join(Repository::key(&remote));
        let in_service = Refs::read(&folder.join("in-service")).map(Arc::new);
        Repository {
            remote,
            data_dir: config.data_dir.clone(),
            time_limit: config.git.fetch_timeout,
            git: Git { folder: folder.join("git") },
            blobs: Mutex::new(Blobs::new(folder.join("files"))),
            folder,
            updating: Mutex::default(),
            standing: Mutex::new(Standing { in_service, ..Standing::default() }),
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
        let fetched = self.fetch(|listed| self.record(listed));
        let has_lost_files = self.blobs.lock().forget_lost();
        let mut standing = self.standing.lock();
        let losses = standing.in_service.as_ref().map_or(0, |refs| refs.losses) + u64::from(has_lost_files);
        if let Some(refs) = standing.in_service.as_mut().filter(|_| has_lost_files) {
            *refs = Arc::new(Refs { commits: refs.commits.clone(), losses });
        }
        match fetched {
            Ok(refs) => {
                let refs = Refs { losses, ..refs };
                standing.failure = None;
                standing.failure_elsewhere = None;
                standing.repair = None;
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

    /// Notes the refs in service for the next process, once all that they lead to is on disk.
    fn record(&self, listed: &str) -> Result<()> {
        let path = self.folder.join("in-service");
        if fs::read_to_string(&path).is_ok_and(|earlier| earlier == listed) {
            return Ok(());
        }
        self.git.sync(fs::metadata(&path).and_then(|earlier| earlier.modified()).unwrap_or(UNIX_EPOCH))?;
        replace_file(&path, listed).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Why it is not up to date.
    pub fn trouble(&self) -> Option<String> {
        let standing = self.standing.lock();
        let name = self.name();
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

    /// Keeps other threads and processes from changing the copy, until the file is dropped.
    fn lock(&self) -> Result<File> {
        create_data_dir(&self.data_dir)?;
        let file = natron_fs::make_folders(&self.folder).and_then(|()| natron_fs::create(self.folder.join("lock")));
        let locked = file.and_then(|file| file.lock().map(|()| file));
        locked.with_context(|| format!("cannot lock {}", self.folder.display()))
    }

    fn fetch(&self, keep: impl FnOnce(&str) -> Result<()>) -> Result<Refs> {
        let _lock = self.lock()?;
        remove_stale_locks(&self.git.folder);
        let listed = match self.git.exists().then(|| self.fetch_into(&self.git)) {
            Some(Ok(listed)) => listed,
            Some(Err(failure)) if !self.is_damaged(&failure) => return Err(failure),
            Some(Err(failure)) => self.clone_again(&failure)?,
            None => self.clone_anew()?,
        };
        keep(&listed)?;
        Ok(Refs::parse(&listed))
    }

    /// Gives the list of refs.
    fn fetch_into(&self, git: &Git) -> Result<String> {
        git.fetch(&self.remote, self.time_limit)?;
        git.run(&["for-each-ref", Refs::FORMAT])
    }

    /// Checking a large copy takes long, so it is not repeated while a remote stays down.
    fn is_damaged(&self, failure: &anyhow::Error) -> bool {
        let failure = Some(format!("{failure:#}").replace(char::is_numeric, ""));
        if self.standing.lock().failure_elsewhere == failure {
            return false;
        }
        let is_sound = self.git.is_sound();
        self.standing.lock().failure_elsewhere = failure.filter(|_| is_sound);
        !is_sound
    }

    fn clone_again(&self, damage: &anyhow::Error) -> Result<String> {
        tracing::warn!("the copy of {} is damaged, so it is cloned again: {damage:#}", self.name());
        self.clone_anew().context("its copy is damaged, and cloning it again failed")
    }

    /// Clones beside the old copy, which stays unless the new one is whole and on disk. Gives the list of refs.
    fn clone_anew(&self) -> Result<String> {
        let new = Git { folder: self.folder.join("git.new") };
        remove_folder(&new.folder)?;
        new.run(&["init", "--quiet", "--bare", "--template="])?;
        let listed = self.fetch_into(&new).inspect_err(|_| _ = remove_folder(&new.folder))?;
        new.sync(UNIX_EPOCH)?;
        // The old one is moved aside whole, since readers take no lock.
        let old = self.folder.join("git.old");
        remove_folder(&old)?;
        let swap = || {
            if self.git.folder.exists() {
                natron_fs::rename(&self.git.folder, &old)?;
            }
            natron_fs::rename(&new.folder, &self.git.folder)?;
            sync_folder(&self.folder)
        };
        swap().with_context(|| format!("cannot write {}", self.git.folder.display()))?;
        remove_folder(&old)?;
        Ok(listed)
    }

    /// Reads what the copy must have. If git cannot, the copy is cloned again. The refs in service stay as they are.
    fn read<T>(&self, read: impl Fn() -> Result<T>) -> Result<T> {
        // An I/O error of Natron's own, such as a full disk, is no fault of the copy.
        let is_damage = |error: &anyhow::Error| !error.root_cause().is::<std::io::Error>();
        match read() {
            Err(error) if is_damage(&error) => {}
            outcome => return outcome,
        }
        let _lock = self.lock()?;
        // Another thread or process may have been replacing it.
        let damage = match read() {
            Err(error) if is_damage(&error) => error,
            outcome => return outcome,
        };
        let earlier = self.standing.lock().repair.clone();
        let repair = earlier.unwrap_or_else(|| self.clone_again(&damage).map(drop).map_err(|it| format!("{it:#}")));
        self.standing.lock().repair = Some(repair.clone());
        repair.map_err(|reason| anyhow!(reason))?;
        read()
    }

    /// All the files of a commit, or an error.
    pub(crate) fn listing(&self, commit: &str) -> Result<Arc<Listing>> {
        self.read(|| self.blobs.lock().listing(&self.git, commit))
    }

    /// The commit that a name stands for, as the first of `kinds` that it is.
    pub(crate) fn resolve(&self, refs: &Refs, kinds: &[String], name: &str) -> Option<String> {
        kinds.iter().find_map(|kind| match Refs::prefix(kind) {
            Some(prefix) => refs.commits.get(&format!("{prefix}{name}")).cloned(),
            None if name.len() >= 7 && name.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                let found = self.read(|| self.git.find_commit(name, refs.commits.values().map(String::as_str)));
                // A damaged copy cannot tell. Listing the commit then fails the tree, where `None` would leave it out.
                found.unwrap_or_else(|_| Some(name.to_owned()))
            }
            None => None,
        })
    }
}

fn remove_folder(folder: &Path) -> Result<()> {
    match natron_fs::remove_tree(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", folder.display())),
    }
}

fn sync_folder(folder: &Path) -> std::io::Result<()> {
    File::open(folder)?.sync_all()
}

/// A git that was killed leaves its locks, and each later one would fail at them.
fn remove_stale_locks(repository: &Path) {
    let entries = walkdir::WalkDir::new(repository).into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() != 1 || entry.file_name() != "objects").flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "lock") {
            let _ = natron_fs::remove_file(entry.path());
        }
    }
}

fn replace_file(path: &Path, text: &str) -> std::io::Result<()> {
    natron_fs::write_durably(path, text.as_bytes())
}
