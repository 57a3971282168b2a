//! `git.latest`: its arguments, and the choice between cloning and updating.

use std::path::PathBuf;

use natron_engine::{Observer, Outcome, Plan, Planned, Thing, fail};
use natron_host::Host;
use natron_model::{CallResult, FromArgument, OneOrMany, arguments};
use natron_value::{Map, Value};

use super::wanted::{Kind, Refs, Tracking};
use super::{Progress, clone, holds, is_awaited, update};
use crate::git::client::{Git, operand, redact};
use crate::git::functions::{Login, Remote};
use crate::support::source::Fetcher;

arguments! {
    /// Keeps a checkout at a revision of a remote repository. A dry run asks the remote, but fetches nothing.
    #[unsupported(password, output_encoding)]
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
        force_reset: Reset = false,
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
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reset {
    Never,
    Always,
    OnRemoteChanges,
}

impl FromArgument for Reset {
    const EXPECTS: &'static str = "True, False or 'remote-changes'";

    fn from_value(value: Value) -> Result<Reset, String> {
        match value.to_string().to_lowercase().as_str() {
            "true" | "1" => Ok(Reset::Always),
            "false" | "0" => Ok(Reset::Never),
            "remote-changes" => Ok(Reset::OnRemoteChanges),
            _ => Err(format!("must be {}", Self::EXPECTS)),
        }
    }
}

/// The state, with what the remote repository has.
pub struct Job<'a> {
    pub args: Latest,
    pub remote: Remote<'a>,
    pub refs: Refs,
    /// Works in the target.
    pub git: Git<'a>,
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
        match () {
            () if self.remote.is_empty() => fail("'remote' argument is required"),
            () if self.rev.is_empty() => fail("'' is not a valid value for the 'rev' argument"),
            () if self.target.is_relative() => fail(format!("target '{target}' is not an absolute path")),
            () if state.view.is_file(&self.target) && state.foresees_at(&self.target).is_none() => {
                fail(format!("Target '{target}' exists and is a regular file, cannot proceed"))
            }
            () if self.is_bare() && self.rev != "HEAD" => {
                fail("'rev' is not compatible with the 'mirror' and 'bare' arguments")
            }
            () => Ok(()),
        }
    }
}

pub fn latest(state: Observer<'_>, args: Latest) -> Planned<'_> {
    args.check(state)?;
    let is_there = holds(state, &args.target, if args.is_bare() { "refs" } else { ".git" });
    let (remote, refs) = match reach(state, &args) {
        Err(error) if is_awaited(state, args.user.as_deref(), &args.identity.0) => {
            let comment = format!("Repository {} would be checked out in {}", args.shown(), args.target.display());
            let preview = Outcome::pending(comment, Map::new()).warn(format!("Only a real run can tell more: {error}"));
            return Ok(Plan::report(preview).creates(Thing::Directory(args.target)).unpredictable());
        }
        reached => reached?,
    };
    let wanted = refs.resolve(&args.rev, &args.remote).filter(|_| !args.is_bare());
    if args.depth.is_some() && !wanted.as_ref().is_some_and(|wanted| matches!(wanted.kind, Kind::Branch | Kind::Tag)) {
        return fail("When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository");
    }
    if wanted.is_none() && args.rev != "HEAD" {
        return fail(format!("No revision matching '{}' exists in the remote repository", args.rev));
    }
    let job = Job { git: remote.git.at(&args.target), args, remote, refs };
    if is_there { update::plan(job, wanted) } else { clone::plan(state, job, wanted) }
}

fn reach<'a>(state: Observer<'a>, args: &Latest) -> CallResult<(Remote<'a>, Refs)> {
    let [user, https_user, https_pass] = [&args.user, &args.https_user, &args.https_pass].map(Option::as_deref);
    let login = Login { url: &args.name, user, identity: &args.identity.0, https_user, https_pass };
    let remote = login.open(state.view, Fetcher::new(state.view, state.minion, state.environment()))?;
    match remote.git.remote_refs(&remote.url, &[]) {
        Ok(refs) => Ok((remote, Refs(refs))),
        Err(error) => fail(format!("Failed to check remote refs: {error}")),
    }
}

impl Job<'_> {
    pub fn track(&self, host: &Host, change: Option<Tracking>, progress: &mut Progress) -> CallResult<()> {
        if let Some(change) = change {
            self.git.run(host, &change.command())?;
            progress.did(change.describe("was"));
        }
        Ok(())
    }

    pub fn update_submodules(&self, host: &Host) -> CallResult<()> {
        let updated =
            self.args.submodules.then(|| self.git.run(host, &["submodule", "update", "--init", "--recursive"]));
        updated.transpose().map(drop).or_else(|error| fail(format!("Failed to update submodules: {error}")))
    }
}
