//! A whole tree: its folders and its remotes, laid over each other.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use natron_config::{Backend, Common, GitRemote, PillarRemote, Roots, StateRemote};
use natron_fileserver::{Ignore, MemoryFiles, Snapshot, Tree};
use natron_model::git_pillar::GitPillarTree;
use natron_model::{FileError, Manifest};
use parking_lot::Mutex;

use crate::layout::{self, Fetched, Layout, Revision};
use crate::repository::{Refs, Repository};

/// A tree at one moment.
#[derive(Clone)]
pub struct Edition {
    pub snapshot: Arc<Snapshot>,
    pub revisions: Arc<BTreeSet<Revision>>,
    checkouts: Arc<Checkouts>,
}

/// The commits of the working trees that a tree's folders lie in. Only a state run asks for them.
#[derive(Default)]
struct Checkouts {
    folders: Vec<PathBuf>,
    commits: OnceLock<Vec<Revision>>,
}

impl Edition {
    /// What the record of a run says of this tree. The first call may run `git`.
    pub fn tree_revision(&self) -> natron_model::TreeRevision {
        let Checkouts { folders, commits } = &*self.checkouts;
        let of_folders = commits.get_or_init(|| crate::checkout::commits_of(folders));
        let commits = self.revisions.iter().chain(of_folders).cloned().collect();
        natron_model::TreeRevision { digest: self.snapshot.digests().combined(), commits }
    }
}

/// A tree as it would be with another ref as `base`.
pub struct Proposed {
    pub snapshot: Arc<Snapshot>,
    /// Each revision that is in service, with the one in its place.
    pub replaced: Vec<(Revision, Revision)>,
}

enum Remotes {
    States { remotes: Vec<StateRemote>, other_environments: Vec<String> },
    Pillar { remotes: Vec<PillarRemote>, includes: bool },
}

pub struct Source {
    folders: Tree,
    /// The folders as the config names them.
    roots: Vec<PathBuf>,
    is_git_first: bool,
    remotes: Remotes,
    /// One for each remote. Remotes with one URL share theirs.
    repositories: Vec<Arc<Repository>>,
    ignore: Ignore,
    /// Jobs share these until a ref moves or a file changes.
    from_git: Mutex<Option<(Vec<Arc<Refs>>, Edition)>>,
    overlaid: Mutex<Option<Arc<Snapshot>>>,
    warnings: Mutex<Vec<String>>,
}

impl Source {
    pub fn states(config: &Common) -> Result<Source, FileError> {
        let backends = &config.git.backends;
        let roots = if backends.contains(&Backend::Roots) { config.file_roots.clone() } else { Roots::new() };
        let other_environments = roots.iter().map(|(name, _)| name.clone()).collect();
        let remotes = Remotes::States { remotes: config.git.states.clone(), other_environments };
        let source = Source::new(config, roots, "file", "gitfs", remotes)?;
        Ok(Source { is_git_first: backends.first() == Some(&Backend::Git), ..source })
    }

    /// False if the state tree has no such folder at its top. It tells without a scan or a fetch.
    pub fn states_may_hold(config: &Common, folder: &str) -> bool {
        let mut roots = config.file_roots.iter().flat_map(|(_, roots)| roots);
        !config.git.states.is_empty() || roots.any(|root| root.join(folder).is_dir())
    }

    pub fn pillar(config: &Common) -> Result<Source, FileError> {
        let remotes = Remotes::Pillar { remotes: config.git.pillars.clone(), includes: config.git.pillar_includes };
        Source::new(config, config.pillar_roots.clone(), "pillar", "git_pillar", remotes)
    }

    /// `name` begins the names of its files in the data folder, and `kind` is that of its folder of repositories.
    fn new(config: &Common, roots: Roots, name: &str, kind: &str, remotes: Remotes) -> Result<Source, FileError> {
        let ignore = || Ignore::new(&config.file_ignore_globs, &config.file_ignore_regexes);
        let all = remotes.all();
        let mut opened = HashMap::new();
        let repository = |remote: &&GitRemote| {
            let key = Repository::key(remote);
            let sharing = all.iter().filter(|other| Repository::key(other) == key);
            let update_interval = sharing.filter_map(|other| other.update_interval).min();
            let open = || Arc::new(Repository::open(config, kind, GitRemote { update_interval, ..(*remote).clone() }));
            opened.entry(key).or_insert_with(open).clone()
        };
        let memory = MemoryFiles {
            hashes: config.data_dir.join(format!("{name}-hashes")),
            roots: config.data_dir.join(format!("{name}-roots")),
        };
        Ok(Source {
            roots: roots.iter().flat_map(|(_, folders)| folders).cloned().collect(),
            folders: Tree::new(roots, ignore()?, Some(memory)),
            is_git_first: false,
            repositories: all.iter().map(repository).collect(),
            remotes,
            ignore: ignore()?,
            from_git: Mutex::default(),
            overlaid: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    /// Each one once.
    pub fn repositories(&self) -> Vec<Arc<Repository>> {
        let mut seen = BTreeSet::new();
        self.repositories.iter().filter(|repository| seen.insert(Arc::as_ptr(repository))).cloned().collect()
    }

    /// Updates remotes by their places in the config, several at a time. Tells of each whether it has changed.
    pub fn update(&self, remotes: &[usize]) -> Vec<Result<bool, String>> {
        const AT_ONCE: usize = 8;
        let wanted: Vec<_> = remotes.iter().filter_map(|at| self.repositories.get(*at)).collect();
        let mut distinct = self.repositories();
        let mut results = HashMap::new();
        distinct.retain(|repository| wanted.iter().any(|it| Arc::ptr_eq(it, repository)));
        for some in distinct.chunks(AT_ONCE) {
            std::thread::scope(|scope| {
                let running: Vec<_> = some.iter().map(|it| (Arc::as_ptr(it), scope.spawn(|| it.update()))).collect();
                results.extend(running.into_iter().filter_map(|(key, thread)| Some((key, thread.join().ok()?))));
            });
        }
        let result = |it| results.get(&Arc::as_ptr(it)).cloned().unwrap_or(Err("the update hit a bug".to_owned()));
        wanted.into_iter().map(result).collect()
    }

    /// Updates all remotes, and logs those that stay as they were.
    pub fn update_all(&self) {
        self.update(&(0..self.repositories.len()).collect::<Vec<_>>());
        self.repositories().iter().filter_map(|it| it.trouble()).for_each(|trouble| tracing::warn!("{trouble}"));
    }

    /// What an operator should know about the remotes.
    pub fn warnings(&self) -> Vec<String> {
        let troubles = self.repositories().into_iter().filter_map(|repository| repository.trouble());
        troubles.chain(self.warnings.lock().clone()).collect()
    }

    /// Looks at the folders anew. Of the remotes it takes what is in service.
    pub fn edition(&self) -> Result<Edition, FileError> {
        self.edition_with(self.folders.snapshot()?)
    }

    /// The editions of two trees at one moment.
    pub fn editions(sources: [&Source; 2]) -> [Result<Edition, FileError>; 2] {
        let [first, second] = Tree::snapshots(sources.map(|source| &source.folders));
        [first.and_then(|folders| sources[0].edition_with(folders)), second.and_then(|it| sources[1].edition_with(it))]
    }

    fn edition_with(&self, folders: Arc<Snapshot>) -> Result<Edition, FileError> {
        let checkouts = Arc::new(Checkouts { folders: self.roots.clone(), commits: OnceLock::new() });
        if self.repositories.is_empty() {
            return Ok(Edition { snapshot: folders, revisions: Arc::default(), checkouts });
        }
        let git = self.git_edition().map_err(|error| FileError(format!("{error:#}")))?;
        let parts = self.in_order(folders, git.snapshot);
        let mut overlaid = self.overlaid.lock();
        let unchanged = overlaid.take().filter(|earlier| earlier.is_overlay_of(&parts));
        let snapshot = overlaid.insert(unchanged.unwrap_or_else(|| Arc::new(Snapshot::overlay(parts)))).clone();
        Ok(Edition { snapshot, revisions: git.revisions, checkouts })
    }

    /// Fetches, but leaves the tree in service as it is. A remote that lacks `reference` stays as it is too.
    /// `folders` stands in for its own.
    pub fn propose(&self, reference: &str, folders: Arc<Snapshot>) -> Result<Proposed> {
        let mut layout = self.layout(&self.refs_in_service()?)?;
        let mut ahead = HashMap::new();
        for repository in self.repositories() {
            ahead.insert(Arc::as_ptr(&repository), repository.look_ahead()?);
        }
        let is_base = |name: &str| match GitPillarTree::from_name(name) {
            Some(tree) => tree.environment.as_deref() == Some("base"),
            None => name == "base",
        };
        let mut replaced = BTreeSet::new();
        let kinds = ["branch", "tag", "sha"].map(String::from);
        for mount in layout.environments.iter_mut().filter(|(name, _)| is_base(name)).flat_map(|(_, mounts)| mounts) {
            let repository = &self.repositories[mount.remote];
            if let Some(commit) = repository.resolve(&ahead[&Arc::as_ptr(repository)], &kinds, reference) {
                let proposed = Revision { reference: reference.to_owned(), commit, ..mount.revision.clone() };
                replaced.insert((std::mem::replace(&mut mount.revision, proposed.clone()), proposed));
            }
        }
        let snapshot = Snapshot::overlay(self.in_order(folders, self.unpack(&layout)?));
        Ok(Proposed { snapshot: Arc::new(snapshot), replaced: replaced.into_iter().collect() })
    }

    /// The tree with other folders in place of its own.
    pub fn with_folders(&self, folders: Arc<Snapshot>) -> Result<Arc<Snapshot>> {
        Ok(Arc::new(Snapshot::overlay(self.in_order(folders, self.git_edition()?.snapshot))))
    }

    fn in_order(&self, folders: Arc<Snapshot>, git: Arc<Snapshot>) -> Vec<Arc<Snapshot>> {
        if self.is_git_first { vec![git, folders] } else { vec![folders, git] }
    }

    fn refs_in_service(&self) -> Result<Vec<Arc<Refs>>> {
        self.repositories.iter().map(|repository| repository.in_service()).collect()
    }

    fn git_edition(&self) -> Result<Edition> {
        let refs = self.refs_in_service()?;
        let mut built = self.from_git.lock();
        if let Some((_, edition)) = built.as_ref().filter(|(earlier, _)| *earlier == refs) {
            return Ok(edition.clone());
        }
        let layout = self.layout(&refs)?;
        let revisions = Arc::new(layout.mounts().map(|mount| mount.revision.clone()).collect());
        let edition = Edition { snapshot: self.unpack(&layout)?, revisions, checkouts: Arc::default() };
        let commits = layout.mounts().map(|mount| mount.revision.commit.as_str()).collect();
        self.repositories().iter().for_each(|repository| repository.blobs.lock().keep_only(&commits));
        let mut warnings = self.warnings.lock();
        layout.warnings.iter().filter(|it| !warnings.contains(it)).for_each(|warning| tracing::warn!("{warning}"));
        *warnings = layout.warnings;
        Ok(built.insert((refs, edition)).1.clone())
    }

    fn layout(&self, refs: &[Arc<Refs>]) -> Result<Layout> {
        let all = self.remotes.all().into_iter().zip(&self.repositories).zip(refs).enumerate();
        let fetched = all.map(|(index, ((remote, repository), refs))| Fetched { index, remote, repository, refs });
        match &self.remotes {
            Remotes::States { remotes, other_environments } => {
                Ok(layout::of_states(&remotes.iter().zip(fetched).collect::<Vec<_>>(), other_environments))
            }
            Remotes::Pillar { remotes, includes } => {
                layout::of_pillar(&remotes.iter().zip(fetched).collect::<Vec<_>>(), *includes)
            }
        }
    }

    fn unpack(&self, layout: &Layout) -> Result<Arc<Snapshot>> {
        let mut manifests = Vec::new();
        let mut contents = HashMap::new();
        for (name, mounts) in &layout.environments {
            let mut manifest = Manifest::default();
            for mount in mounts {
                let repository = &self.repositories[mount.remote];
                let listing = repository.listing(&mount.revision.commit);
                let listing = listing.with_context(|| format!("cannot read {}", mount.label()))?;
                listing.add_to(&mut manifest, &mut contents, mount, &self.ignore);
            }
            manifests.push((name.clone(), manifest));
        }
        Ok(Arc::new(Snapshot::of_stored(manifests, contents)))
    }
}

impl Remotes {
    fn all(&self) -> Vec<&GitRemote> {
        match self {
            Remotes::States { remotes, .. } => remotes.iter().map(|settings| &settings.remote).collect(),
            Remotes::Pillar { remotes, .. } => remotes.iter().map(|settings| &settings.remote).collect(),
        }
    }
}
