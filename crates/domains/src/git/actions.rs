//! Making a repository, and switching its branch. The actions of `git.latest` are with that state.

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, Undo};

use super::client::GitSetup;
use super::remote::GitLogin;
use super::repository::{GitRepository, RepositoryState};
use crate::support::flags::Flags;
use crate::support::source::Fetcher;

/// Runs `git init`.
pub struct InitRepository {
    pub repository: GitRepository,
    pub user: Option<String>,
    pub is_bare: bool,
    pub template: Option<String>,
    pub separate_git_dir: Option<String>,
    pub shared: Option<String>,
}

impl Action for InitRepository {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        let separate = self.separate_git_dir.iter().map(|folder| PathResource::new(folder).with_tree());
        self.repository.creation_resources(view).and_all(separate)
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn saved(&self, view: &View) -> Option<Resources> {
        let separate = self.separate_git_dir.iter().map(|folder| PathResource::new(folder).with_tree());
        Some(self.repository.new_paths(view).into_iter().chain(separate).collect())
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.repository.simulate_creation(simulator, self.is_bare, RepositoryState::default())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let options = Flags::default()
            .flag("bare", self.is_bare)
            .values("template", &self.template)
            .values("separate-git-dir", &self.separate_git_dir)
            .values("shared", &self.shared);
        let folder = self.repository.folder.to_string_lossy();
        let mut args = vec!["init"];
        args.extend(options.0.iter().map(String::as_str));
        args.push(&folder);
        GitSetup::new(self.user.as_deref()).on(actor.host).run(actor.host, &args)?;
        Ok(())
    }
}

/// Runs `git clone`, without having asked the remote what it has.
pub struct CloneRepository {
    pub repository: GitRepository,
    pub login: GitLogin,
    pub branch: Option<String>,
    pub is_bare: bool,
}

impl Action for CloneRepository {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        self.repository.creation_resources(view)
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn saved(&self, view: &View) -> Option<Resources> {
        Some(self.repository.new_paths(view).into_iter().collect())
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        // Nobody knows which files the clone brings.
        simulator.note_unknown_changes();
        let url = Some(self.login.url.clone());
        let state = RepositoryState { branch: self.branch.clone(), url, ..RepositoryState::default() };
        self.repository.simulate_creation(simulator, self.is_bare, state)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let remote = self.login.open(actor.host, Fetcher::new(actor.host, actor.minion, actor.environment))?;
        let options = Flags::default().flag("bare", self.is_bare).values("branch", &self.branch);
        remote.clone_to(actor.host, &options.0, &self.repository.folder.to_string_lossy())
    }
}

/// Checks out a local branch, which is made from that of `origin` if need be.
pub struct SwitchBranch {
    pub repository: GitRepository,
    pub branch: String,
}

impl Action for SwitchBranch {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.repository.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the earlier branch can be checked out again, but a new local branch stays")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        // Nobody knows in which files the branches differ.
        simulator.note_unknown_changes();
        let earlier = simulator.state.current(&self.repository).ok().flatten().unwrap_or_default();
        let head = earlier.refs.get(&format!("refs/heads/{}", self.branch));
        let remote_head = earlier.refs.get(&format!("refs/remotes/origin/{}", self.branch));
        let state = RepositoryState {
            head: head.or(remote_head).cloned(),
            branch: Some(self.branch.clone()),
            upstream: remote_head.map(|_| format!("origin/{}", self.branch)),
            ..earlier
        };
        simulator.set(&self.repository, state);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        let git = self.repository.git.on(host);
        let branch = &self.branch;
        let switched = match git.commit(branch)? {
            Some(_) => git.run(host, &["checkout", branch, "--"]),
            None => git.run(host, &["checkout", "-b", branch, &format!("origin/{branch}"), "--"]),
        };
        switched.map(drop).or_else(|error| fail(format!("Failed to change branch to '{branch}': {error}")))
    }
}
