//! `git.latest`: its arguments, and the choice between cloning and updating.

mod bare;
mod checkout;
mod clone;
mod progress;
mod request;
mod revision;
mod update;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_engine::{Observer, Outcome, Plan, Planned, Proposal, fail};
use natron_host::fs::Links;
use natron_model::{CallError, CallResult, FromArgument, OneOrMany, arguments};
use natron_value::{Map, Value};

use self::request::LatestRequest;
use self::revision::{RemoteRefList, RevisionKind};
use super::actions::CloneRepository;
use super::client::{GitSetup, operand, redact};
use super::remote::{GitLogin, RemoteRepository};
use super::repository::{CHECKOUT_MARK, GitRepository, RepositoryPresence};
use super::states::awaits_earlier_states;
use crate::support::source::Fetcher;

arguments! {
    /// Keeps a checkout at a revision of a remote repository. A dry run asks the remote, but fetches nothing.
    #[unsupported(output_encoding)]
    pub struct Latest for "git.latest" {
        /// The repository's URL.
        name: String,
        /// The checkout's folder.
        target: PathBuf,
        /// A branch, a tag or a commit of the remote repository.
        rev: String = "HEAD",
        /// The local branch to check it out in. By default the present one.
        branch: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Whether to move an existing checkout, and not only fetch.
        update_head: bool = true,
        /// Whether a change of `branch` may discard uncommitted changes.
        force_checkout: bool = false,
        /// Whether to empty a folder that is not a repository.
        force_clone: bool = false,
        /// Whether to fetch branches that were rewritten.
        force_fetch: bool = false,
        /// Whether to discard local commits and changes. `remote-changes` does so only when there is an update.
        force_reset: ForceReset = false,
        /// Whether to update the submodules too.
        submodules: bool = false,
        /// Whether the clone has no working tree.
        bare: bool = false,
        /// Whether the clone is a mirror, which implies `bare`.
        mirror: bool = false,
        /// The remote's name.
        remote: String = "origin",
        /// Whether to fetch all tags.
        fetch_tags: bool = true,
        /// Whether to delete the tags that the remote lacks.
        sync_tags: bool = true,
        /// How many commits to clone. `rev` must then be a branch or a tag.
        depth: Option<u32>,
        /// SSH private keys, as paths or `salt://` URLs.
        identity: OneOrMany<String>,
        /// The user name for an HTTPS URL.
        https_user: Option<String>,
        /// The password for an HTTPS URL. Git keeps it in the checkout's settings.
        https_pass: Option<String>,
        /// The branches to fetch.
        refspec_branch: String = "*",
        /// The tags to fetch.
        refspec_tag: String = "*",
        /// Has no effect outside Windows.
        _password: Option<natron_value::Value>,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ForceReset {
    Never,
    Always,
    OnRemoteChanges,
}

impl FromArgument for ForceReset {
    const EXPECTS: &'static str = "True, False or 'remote-changes'";

    fn from_value(value: Value) -> Result<ForceReset, String> {
        match value.to_string().to_lowercase().as_str() {
            "true" | "1" => Ok(ForceReset::Always),
            "false" | "0" => Ok(ForceReset::Never),
            "remote-changes" => Ok(ForceReset::OnRemoteChanges),
            _ => Err(format!("must be {}", Self::EXPECTS)),
        }
    }
}

impl Latest {
    pub fn is_bare(&self) -> bool {
        self.bare || self.mirror
    }

    /// The URL for results.
    pub fn shown(&self) -> String {
        redact(&self.name)
    }

    fn check(&self, state: Observer<'_>) -> CallResult<()> {
        let target = self.target.display();
        for name in [&self.rev, &self.remote].into_iter().chain(&self.branch) {
            operand(name)?;
        }
        if self.remote.is_empty() {
            return fail("'remote' argument is required");
        }
        if self.rev.is_empty() {
            return fail("'' is not a valid value for the 'rev' argument");
        }
        if self.target.is_relative() {
            return fail(format!("target '{target}' is not an absolute path"));
        }
        if state.disk().stat(&self.target, Links::Follow)?.is_some_and(|stat| stat.is_file()) {
            return fail(format!("Target '{target}' exists and is a regular file, cannot proceed"));
        }
        if self.is_bare() && self.rev != "HEAD" {
            return fail("'rev' is not compatible with the 'mirror' and 'bare' arguments");
        }
        Ok(())
    }

    fn login(&self) -> GitLogin {
        GitLogin {
            url: self.name.clone(),
            user: self.user.clone(),
            identity: self.identity.0.clone(),
            https_user: self.https_user.clone(),
            https_pass: self.https_pass.clone(),
        }
    }

    /// The paths of this machine without which the remote cannot be reached. The URL may be one.
    fn needed_paths(&self) -> impl Iterator<Item = &Path> {
        self.identity.0.iter().chain([&self.name]).map(Path::new)
    }
}

pub fn latest(state: Observer<'_>, args: Latest) -> Planned<'_> {
    args.check(state)?;
    let (remote, refs) = match reach(state, &args) {
        Err(error) if awaits_earlier_states(state, args.user.as_deref(), args.needed_paths()) => {
            return Ok(plan_without_remote(state, args, &error));
        }
        reached => reached?,
    };
    let wanted = refs.resolve(&args.rev, &args.remote).filter(|_| !args.is_bare());
    let is_named =
        wanted.as_ref().is_some_and(|wanted| matches!(wanted.kind, RevisionKind::Branch | RevisionKind::Tag));
    if args.depth.is_some() && !is_named {
        return fail("When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository");
    }
    if wanted.is_none() && args.rev != "HEAD" {
        return fail(format!("No revision matching '{}' exists in the remote repository", args.rev));
    }

    let mark = if args.is_bare() { "refs" } else { CHECKOUT_MARK };
    let repository = GitRepository::new(state.view, &remote.git, &args.target, &args.remote);
    let request = Rc::new(LatestRequest { args, remote, refs, repository });
    let proposal = state.propose(|state| {
        let simulated = match request.repository.presence(state, mark)? {
            RepositoryPresence::Missing => return clone::propose(state, &request, wanted.clone()),
            RepositoryPresence::OnHost => None,
            RepositoryPresence::Simulated(simulated) => Some(simulated),
        };
        let is_unknown = simulated.as_ref().is_some_and(|simulated| simulated.head.is_none());
        let proposal = if request.args.is_bare() {
            bare::propose(state.view, &request, simulated)?
        } else {
            update::propose(state.view, &request, wanted.clone(), simulated)?
        };
        const UNKNOWN: &str = "Only a real run can tell more: an earlier state makes this repository";
        Ok(if is_unknown { proposal.warn(UNKNOWN) } else { proposal })
    });
    Ok(proposal.about(&request.repository))
}

fn reach(state: Observer<'_>, args: &Latest) -> CallResult<(RemoteRepository, RemoteRefList)> {
    let remote = args.login().open(state.view, Fetcher::new(state.view, state.minion, state.environment()))?;
    match remote.git.on(state.view).remote_refs(&remote.url, &[]) {
        Ok(refs) => Ok((remote, RemoteRefList(refs))),
        Err(error) => fail(format!("Failed to check remote refs: {error}")),
    }
}

/// For a dry run in which the remote can be reached only after the earlier states. It is taken to end in a clone.
fn plan_without_remote<'a>(state: Observer<'a>, args: Latest, error: &CallError) -> Plan<'a> {
    let repository = GitRepository::new(state.view, &GitSetup::new(args.user.as_deref()), &args.target, &args.remote);
    let comment = format!("Repository {} would be checked out in {}", args.shown(), args.target.display());
    let clone = CloneRepository {
        repository: repository.clone(),
        login: args.login(),
        is_bare: args.is_bare(),
        branch: args.branch,
    };
    Proposal::pending(comment, Map::new())
        .warn_in_preview(format!("Only a real run can tell more: {error}"))
        .then(clone)
        .done(Outcome::unchanged(""))
        .about(&repository)
}
