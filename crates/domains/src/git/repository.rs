//! A repository as a resource, and the folder that it is in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use natron_engine::files::{Content, Disk, PathResource};
use natron_engine::{Observer, Resource, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};

use super::client::{ConfigValues, GitSetup, redact};
use super::config::ConfigFile;
use crate::file::actions::RemovePath;

/// A repository with a working tree has this in its folder.
pub const CHECKOUT_MARK: &str = ".git";

/// The repository at exactly one folder.
#[derive(Clone)]
pub struct GitRepository {
    pub folder: PathBuf,
    pub git: GitSetup,
    /// The name of the remote that the state is about.
    pub remote: String,
}

/// In a dry run, what cannot be known beforehand stays empty.
#[derive(Clone, Default)]
pub struct RepositoryState {
    /// The commit, or `None` before the first.
    pub head: Option<String>,
    /// It is `HEAD` when that is detached.
    pub branch: Option<String>,
    pub upstream: Option<String>,
    /// The remote's URL, with any credentials.
    pub url: Option<String>,
    pub is_dirty: bool,
    pub refs: BTreeMap<String, String>,
    pub submodule_status: String,
}

/// Where a state has to look for the facts about a repository.
pub enum RepositoryPresence {
    Missing,
    OnHost,
    /// Earlier states of a dry run would have made or changed it, so git cannot be asked.
    Simulated(RepositoryState),
}

impl GitRepository {
    pub fn new(view: &View, git: &GitSetup, folder: &Path, remote: &str) -> GitRepository {
        GitRepository { folder: folder.to_owned(), git: git.at(view, folder), remote: remote.to_owned() }
    }

    /// It counts as there if its folder has something of the name `mark`.
    pub fn presence(&self, state: Observer<'_>, mark: &str) -> CallResult<RepositoryPresence> {
        let mark = self.folder.join(mark);
        if !state.disk().exists(&mark)? {
            return Ok(RepositoryPresence::Missing);
        }
        Ok(match state.simulated(self).flatten() {
            Some(simulated) => RepositoryPresence::Simulated(simulated),
            None if state.view.exists(&mark) => RepositoryPresence::OnHost,
            // It would have been copied, moved or unpacked here.
            None => RepositoryPresence::Simulated(RepositoryState::default()),
        })
    }

    /// The actions that remove all that is in the folder.
    pub fn emptying(&self, disk: &Disk<'_>) -> CallResult<Vec<RemovePath>> {
        if !disk.is_dir(&self.folder)? {
            return Ok(Vec::new());
        }
        let children = disk.walk(&self.folder, 1)?;
        Ok(children.into_iter().map(|(path, _)| RemovePath { path }).collect())
    }

    /// What making it changes: the repository, its folder, and the missing folders above that.
    pub fn creation_resources(&self, view: &View) -> Resources {
        Resources::of(self.clone()).and_all(self.new_paths(view))
    }

    /// Its folder, and the missing ones above it.
    pub fn new_paths(&self, view: &View) -> Vec<PathResource> {
        let missing_parents = self.folder.ancestors().skip(1).take_while(|folder| !view.is_dir(folder));
        let mut paths: Vec<_> = missing_parents.map(PathResource::new).collect();
        paths.reverse();
        paths.push(PathResource::reached_by(view, &self.folder, Links::Follow).with_tree());
        paths
    }

    /// Tells a dry run of a new repository. Its folder gets just the paths by which states recognise one.
    pub fn simulate_creation(
        &self,
        simulator: &Simulator<'_>,
        is_bare: bool,
        state: RepositoryState,
    ) -> CallResult<()> {
        let git_folder = if is_bare { self.folder.clone() } else { self.folder.join(CHECKOUT_MARK) };
        simulator.make_dirs(&git_folder.join("refs"), Attributes::KEEP)?;
        simulator.write(&git_folder.join("HEAD"), Content::default(), Attributes::KEEP, Links::NoFollow)?;
        simulator.set(&ConfigFile::of_repository(&self.git, &self.folder), ConfigValues::new());
        simulator.set(self, state);
        Ok(())
    }
}

impl Resource for GitRepository {
    type State = RepositoryState;

    fn id(&self) -> ResourceId {
        ResourceId::new("git_repository", self.folder.components().as_path().to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<RepositoryState>> {
        let has_working_tree = view.exists(self.folder.join(CHECKOUT_MARK));
        if !has_working_tree && !view.exists(self.folder.join("HEAD")) {
            return Ok(None);
        }
        let git = self.git.on(view);
        let refs = git.refs()?;
        let head = refs.get("HEAD").cloned();
        let branch = git.branch()?;
        let is_checked_out = has_working_tree && head.is_some();
        let has_submodules = is_checked_out && view.exists(self.folder.join(".gitmodules"));
        Ok(Some(RepositoryState {
            upstream: branch.as_ref().and_then(|branch| git.upstream(branch)),
            url: git.remote_url(&self.remote)?,
            is_dirty: is_checked_out && git.is_dirty()?,
            submodule_status: if has_submodules { git.submodule_status()? } else { String::new() },
            head,
            branch,
            refs,
        }))
    }

    /// A repository can have thousands of refs, so the record only tells whether any has changed.
    fn describe(view: &View, state: &RepositoryState) -> Map {
        let mut attributes = map! {
            "head" => state.head.clone(),
            "branch" => state.branch.clone(),
            "upstream" => state.upstream.clone(),
            "uncommitted_changes" => state.is_dirty,
            "refs" => view.fingerprint_text(&format!("{:?}", state.refs)),
        };
        if let Some(url) = &state.url {
            let shown = redact(url);
            if shown != *url {
                attributes.insert("credentials", view.fingerprint_text(url));
            }
            attributes.insert("url", shown);
        }
        if !state.submodule_status.is_empty() {
            attributes.insert("submodules", view.fingerprint_text(&state.submodule_status));
        }
        attributes
    }
}
