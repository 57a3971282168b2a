//! `git.latest` where there is no repository yet.

use std::rc::Rc;

use natron_engine::{Action, Actor, Observer, Outcome, Proposal, Resources, Simulator, fail};
use natron_host::{Host, View};
use natron_model::{CallResult, Undo};
use natron_value::{Value, map};

use super::progress::GitProgress;
use super::request::LatestRequest;
use super::revision::{RevisionKind, WantedRevision};
use crate::git::repository::RepositoryState;
use crate::support::reporting::then_report;

pub fn propose(
    state: Observer<'_>,
    request: &Rc<LatestRequest>,
    wanted: Option<WantedRevision>,
) -> CallResult<Proposal<'static>> {
    let args = &request.args;
    let url = args.shown();
    let target = args.target.display();
    let disk = state.disk();
    let removals = request.repository.emptying(&disk)?;
    let is_forced = args.force_clone && disk.exists(&args.target)?;

    let mut changes = map! { "new" => format!("{url} => {target}") };
    let comment = if is_forced {
        changes.insert("forced clone", true);
        format!(
            "Target directory {target} exists. Since force_clone=True, the contents of {target} would be deleted, and \
             {url} would be cloned into this directory."
        )
    } else if !removals.is_empty() {
        return fail(format!(
            "Target '{target}' exists, is non-empty and is not a git repository. Set the 'force_clone' option to True \
             to remove this directory's contents and proceed with cloning the remote repository"
        ));
    } else {
        format!("Repository {url} would be cloned to {target}")
    };
    let proposal = Proposal::pending(comment, changes).then_all(removals);
    Ok(then_report(proposal, CloneAtRevision { request: request.clone(), wanted, is_forced }))
}

/// Clones, and checks the revision out.
struct CloneAtRevision {
    request: Rc<LatestRequest>,
    /// It is `None` for a bare clone, and if the remote is empty.
    wanted: Option<WantedRevision>,
    /// Whether the folder has just been emptied.
    is_forced: bool,
}

impl Action for CloneAtRevision {
    type Output = Outcome;

    fn resources(&self, view: &View) -> Resources {
        self.request.repository.creation_resources(view)
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn saved(&self, view: &View) -> Option<Resources> {
        Some(self.request.repository.new_paths(view).into_iter().collect())
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        // Nobody knows which files the clone brings.
        simulator.note_unknown_changes();
        let request = &self.request;
        let state = match &self.wanted {
            Some(wanted) => self.checked_out_state(wanted),
            None => request.bare_state(),
        };
        request.repository.simulate_creation(simulator, request.args.is_bare(), state)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Outcome> {
        Ok(GitProgress::track(|progress| self.clone_and_check_out(actor.host, progress)))
    }
}

impl CloneAtRevision {
    fn checked_out_state(&self, wanted: &WantedRevision) -> RepositoryState {
        let args = &self.request.args;
        let first_branch = match (args.depth, wanted.kind) {
            (Some(_), RevisionKind::Tag) => Some("HEAD"),
            (Some(_), _) => Some(args.rev.as_str()),
            (None, _) => self.request.refs.default_branch(),
        };
        RepositoryState {
            head: Some(wanted.commit.clone()),
            branch: args.branch.as_deref().or(first_branch).map(str::to_owned),
            upstream: match wanted.kind {
                RevisionKind::Branch => Some(wanted.name.clone()),
                RevisionKind::Head => first_branch.map(|branch| format!("{}/{branch}", args.remote)),
                RevisionKind::Tag | RevisionKind::Commit => None,
            },
            url: Some(self.request.remote.url.clone()),
            ..RepositoryState::default()
        }
    }

    fn clone_and_check_out(&self, host: &Host, progress: &mut GitProgress) -> CallResult<String> {
        let args = &self.request.args;
        if self.is_forced {
            progress.changes.insert("forced clone", true);
        }
        let mut options = Vec::new();
        let mut form = "";
        if args.mirror {
            options.push("--mirror".to_owned());
            form = " as mirror";
        } else if args.bare {
            options.push("--bare".to_owned());
            form = " as bare repository";
        }
        if args.remote != "origin" {
            options.push(format!("--origin={}", args.remote));
        }
        if let Some(depth) = args.depth {
            options.extend([format!("--depth={depth}"), format!("--branch={}", args.rev)]);
        }
        let url = args.shown();
        let target = args.target.to_string_lossy();
        self.request.remote.clone_to(host, &options, &target)?;
        progress.changes.insert("new", format!("{url} => {target}"));
        progress.say(format!("{url} cloned to {target}{form}"));

        if let Some(wanted) = &self.wanted {
            check_out(host, &self.request, wanted, progress)?;
        }
        if let Some(commit) = self.request.git(host).commit("HEAD")? {
            progress.changes.insert("revision", map! { "old" => Value::Null, "new" => commit });
        }
        Ok(progress.summary())
    }
}

fn check_out(
    host: &Host,
    request: &LatestRequest,
    wanted: &WantedRevision,
    progress: &mut GitProgress,
) -> CallResult<()> {
    let git = request.git(host);
    if let Some(branch) = &request.args.branch
        && !git.names("heads")?.contains(branch)
    {
        git.run(host, &["checkout", "-b", branch, &wanted.name, "--"])?;
        progress.say(format!("Branch '{branch}' checked out, with {} as a starting point", wanted.place()));
    }
    let Some(branch) = git.branch()? else {
        return fail(
            "Remote HEAD refers to a ref that does not exist. This can happen when the default branch on the remote \
             repository is renamed or deleted. If you are unable to fix the remote repository, you can work around \
             this by setting the 'branch' argument (which will ensure that the named branch is created if it does not \
             already exist).",
        );
    };
    if !wanted.is(git.commit("HEAD")?.as_deref()) {
        git.run(host, &["reset", "--hard", &wanted.commit, "--"])?;
        progress.say(format!("Repository was reset to {}", wanted.place()));
    }
    request.track(host, wanted.tracking(git.upstream(&branch).as_deref()), progress)?;
    request.update_submodules(host)
}
