//! The snapshots that all of a job's minions share.
//!
//! They live in memory, and the store has only their digests. So a master that has restarted, and any other master,
//! takes snapshots of its own and serves them only if they hold the same.

use std::sync::{Arc, OnceLock};

use natron_catalogue::PillarPlace;
use natron_fileserver::{Digests, Snapshot};
use natron_inputs::Compiled;
use natron_model::git_pillar::{Applies, GitPillarTree};
use natron_model::{FileError, Jid};
use natron_sources::{Release, Source, TreeKind};
use natron_store::Write;
use tokio::sync::{Mutex, OnceCell};

use crate::Master;
use crate::ledger::cluster;
use crate::trees::off_thread;

/// Each snapshot is taken when it is first needed, so a ping takes none. The default is for work outside any job.
#[derive(Default)]
pub struct Pinned {
    job: Option<PinnedJob>,
    taken: Mutex<Taken>,
    overridden: OnceCell<Arc<[String]>>,
    cancelled_by: OnceLock<String>,
    pub mine_targets: crate::mine::PillarTargets,
}

struct PinnedJob {
    jid: Jid,
    /// Whether this master delivers it.
    is_own: bool,
}

#[derive(Default)]
struct Taken {
    release: Release,
    /// For each tree, the environments that are not as they were when the job began.
    changed: [Vec<String>; 2],
}

/// All that a pillar is compiled from. For render workers only: no minion may read from it.
#[derive(Clone)]
pub struct PillarTrees {
    pub pillar: Arc<Snapshot>,
    /// The state tree, if it may have Python for pillar. One that cannot be read fails only a pillar that needs it.
    pub python: Option<Result<Arc<Snapshot>, FileError>>,
    /// The built-in functions that this Python seems to replace.
    pub overridden: Arc<[String]>,
}

impl Pinned {
    pub fn for_own_job(jid: &Jid, function: &str) -> Pinned {
        Pinned::new(Release::for_function(function), Some(PinnedJob { jid: jid.clone(), is_own: true }))
    }

    pub fn for_others_job(jid: &Jid, function: &str) -> Pinned {
        Pinned::new(Release::for_function(function), Some(PinnedJob { jid: jid.clone(), is_own: false }))
    }

    /// For work that is not in the history, and that may need both trees.
    pub fn of_both() -> Pinned {
        Pinned::new(Release::of_both(), None)
    }

    fn new(release: Release, job: Option<PinnedJob>) -> Pinned {
        Pinned { job, taken: Mutex::new(Taken { release, ..Taken::default() }), ..Pinned::default() }
    }

    pub fn cancel(&self, user: &str) {
        self.cancelled_by.get_or_init(|| user.to_owned());
    }

    pub fn cancelled_by(&self) -> Option<&str> {
        self.cancelled_by.get().map(String::as_str)
    }

    pub async fn states(&self, master: &Master) -> Result<Arc<Snapshot>, FileError> {
        self.snapshot(master, TreeKind::States).await
    }

    /// Writes into a compile of [`Pinned::states`] what that tree was.
    pub async fn label(&self, compiled: &mut Compiled) {
        let taken = self.taken.lock().await;
        if let (Some(low), Some(edition)) = (compiled.low_mut(), taken.release.get(TreeKind::States)) {
            low.revision = Some(tokio::task::block_in_place(|| edition.tree_revision()));
        }
    }

    pub async fn pillar(&self, master: &Master) -> Result<PillarTrees, FileError> {
        let config = &master.config.common;
        let mut python = None;
        if ["_modules", "_pillar", "_renderers", "_utils"].iter().any(|folder| Source::states_may_hold(config, folder))
        {
            python = Some(self.states(master).await);
        }
        let find_overridden = async || {
            let states = python.clone().transpose()?;
            let opts = config.opts.clone();
            let find = move || PillarPlace::overridden(states.as_deref().map(|it| it as _), &opts);
            off_thread(find).await.map(Arc::from)
        };
        let overridden = match self.overridden.get_or_try_init(find_overridden).await {
            Ok(overridden) => overridden.clone(),
            // A state tree that cannot be read takes pillar down with it only where states would be built on it.
            Err(error) if self.taken.lock().await.release.expects_both() => return Err(error),
            Err(_) => Arc::default(),
        };
        Ok(PillarTrees { pillar: self.snapshot(master, TreeKind::Pillar).await?, python, overridden })
    }

    /// Fails if the trees are no longer those that the job began with, and then stops the job.
    ///
    /// Masters fetch at different times, and a push to some other branch must not fail the jobs that span them. So for
    /// another master's job only `base`, the `used` environments and the pillar that every run gets count.
    pub async fn require_unchanged(&self, master: &Master, used: &[&str]) -> Result<(), FileError> {
        let Some(PinnedJob { jid, is_own }) = &self.job else { return Ok(()) };
        let is_used = |name: &str| name == "base" || used.contains(&name);
        let matters = |kind: TreeKind, name: &str| match (kind, GitPillarTree::from_name(name)) {
            (TreeKind::States, _) => is_used(name),
            (TreeKind::Pillar, Some(GitPillarTree { applies: Applies::To(asked), .. })) => is_used(&asked),
            (TreeKind::Pillar, _) => true,
        };
        let changed = self.taken.lock().await.changed.clone();
        let has_changed = |kind: &TreeKind| changed[*kind as usize].iter().any(|name| *is_own || matters(*kind, name));
        let Some(kind) = TreeKind::BOTH.into_iter().find(has_changed) else { return Ok(()) };
        let tree = kind.name();
        if !is_own {
            return Err(FileError(format!(
                "the job began with other {tree} than this minion's master has; run it again"
            )));
        }
        let jid = jid.clone();
        master.ledger.tell(move |ledger, batch| ledger.jobs.stop_for_changed_trees(batch, &ledger.fleet, &jid)).await;
        Err(FileError(format!(
            "the job's master was restarted or replaced, and the {tree} changed since the job began; run it again"
        )))
    }

    async fn snapshot(&self, master: &Master, kind: TreeKind) -> Result<Arc<Snapshot>, FileError> {
        let mut taken = self.taken.lock().await;
        if taken.release.get(kind).is_none() {
            let mut next = self.take(master, taken.release.clone(), kind).await?;
            // The master that began the job may just have fetched more recently.
            if cluster::is_shared(&master.store) && next.changed.iter().any(|names| !names.is_empty()) {
                master.trees.update_remotes().await?;
                next = self.take(master, taken.release.clone(), kind).await?;
            }
            self.record_revisions(master, &next.release).await;
            *taken = next;
        }
        Ok(taken.release.get(kind).expect("it was just taken").snapshot.clone())
    }

    async fn take(&self, master: &Master, mut release: Release, kind: TreeKind) -> Result<Taken, FileError> {
        if release.needs_both_for(kind) {
            release.take_both(kind, master.trees.scan_both().await?)?;
        } else {
            release.take_alone(kind, master.trees.scan(kind).await?);
        }
        // Nearly every job looks at pillar, if only for a blackout. One that builds nothing on it may go on with another.
        let changed = match self.job.as_ref().filter(|_| release.get(TreeKind::States).is_some()) {
            Some(job) => compare_with_record(master, &job.jid, release.clone()).await?,
            None => Default::default(),
        };
        Ok(Taken { release, changed })
    }

    async fn record_revisions(&self, master: &Master, release: &Release) {
        let editions = TreeKind::BOTH.into_iter().filter_map(|kind| release.get(kind));
        let revisions: Vec<_> = editions.flat_map(|edition| edition.revisions.iter().cloned()).collect();
        if let Some(job) = self.job.as_ref().filter(|_| !revisions.is_empty()) {
            let write = Write::Revisions(job.jid.clone(), revisions);
            master.ledger.tell(|_, batch| batch.write(write)).await;
        }
    }
}

/// The digests of a job's states and pillar.
type Record = [Option<Digests>; 2];

/// Whether the states or pillar are no longer those that a job was compiled from.
pub async fn have_trees_changed_since(master: &Master, jid: &Jid) -> anyhow::Result<bool> {
    let Some(bytes) = tokio::task::block_in_place(|| master.store.job_trees(jid))? else { return Ok(false) };
    let [states, pillar]: Record = natron_bus::decode(&bytes)?;
    let now = Pinned::of_both();
    let pairs = [(states, now.states(master).await?), (pillar, now.pillar(master).await?.pillar)];
    let differs = |(then, now): &(Option<Digests>, Arc<Snapshot>)| {
        then.as_ref().is_some_and(|then| !then.differences(now.digests()).is_empty())
    };
    Ok(tokio::task::block_in_place(|| pairs.iter().any(differs)))
}

/// Records the job's trees, unless that has been done. Gives the environments that differ from the record.
async fn compare_with_record(master: &Master, jid: &Jid, release: Release) -> Result<[Vec<String>; 2], FileError> {
    fn failed(error: impl std::fmt::Display) -> FileError {
        FileError(format!("cannot tell which trees the job began with: {error}"))
    }
    let digest = move || Ok(TreeKind::BOTH.map(|kind| release.get(kind).map(|it| it.snapshot.digests().clone())));
    let own: Record = off_thread(digest).await?;
    let write = Write::JobTrees(jid.clone(), natron_bus::encode(&own).map_err(failed)?);
    master.ledger.ask(|_, batch| batch.write(write)).await.map_err(failed)?;

    let store = master.store.clone();
    let jid = jid.clone();
    // There is none on a full disk.
    let Some(bytes) = off_thread(move || store.job_trees(&jid).map_err(failed)).await? else {
        return Ok(Default::default());
    };
    let first: Record = natron_bus::decode(&bytes).map_err(failed)?;
    Ok([0, 1].map(|tree| match (&first[tree], &own[tree]) {
        (Some(first), Some(own)) => first.differences(own),
        _ => Vec::new(),
    }))
}
