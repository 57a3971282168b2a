//! An existing checkout, compared with the revision that is wanted. Nothing here changes it.

use std::collections::BTreeSet;
use std::rc::Rc;

use natron_engine::{Outcome, fail};
use natron_host::View;
use natron_model::{CallResult, glob};
use natron_value::map;

use super::ForceReset;
use super::progress::GitProgress;
use super::request::LatestRequest;
use super::revision::{RevisionKind, TrackingChange, WantedRevision, short};
use crate::git::client::redact;
use crate::git::repository::RepositoryState;

pub struct ExistingCheckout {
    pub request: Rc<LatestRequest>,
    pub wanted: WantedRevision,
    pub head: Option<String>,
    pub branch: Option<String>,
    pub switch: Option<BranchSwitch>,
    /// The commit that the update starts from, once the branch is switched.
    pub base: Option<String>,
    pub upstream: Option<String>,
    /// The remote's present URL.
    pub url: Option<String>,
    pub is_dirty: bool,
    /// Whether the revision is here under its name, so that no fetch is needed.
    pub is_fetched: bool,
    pub new_tags: Vec<String>,
    /// Missing tags that are no reason to fetch, though git may bring them along with their commits.
    pub unasked_tags: Vec<String>,
    pub stale_tags: Vec<String>,
}

/// A change of the local branch.
pub struct BranchSwitch {
    pub to: String,
    pub is_new: bool,
}

impl ExistingCheckout {
    /// Asks git. It fails if the wanted tag has moved, unless the state may force an update.
    pub fn inspect(view: &View, request: &Rc<LatestRequest>, wanted: WantedRevision) -> CallResult<ExistingCheckout> {
        let git = request.git(view);
        let args = &request.args;
        let head = git.commit("HEAD")?;
        let branch = git.branch()?;
        let switch = match args.branch.clone().filter(|to| Some(to) != branch.as_ref()) {
            Some(to) => Some(BranchSwitch { is_new: !git.names("heads")?.contains(&to), to }),
            None => None,
        };
        let (base, base_branch) = match &switch {
            Some(BranchSwitch { is_new: true, .. }) => (Some(wanted.commit.clone()), branch.as_ref()),
            Some(BranchSwitch { to, .. }) => (git.commit(&format!("refs/heads/{to}"))?, Some(to)),
            None => (head.clone(), branch.as_ref()),
        };
        let upstream = base_branch.and_then(|branch| git.upstream(branch));
        let url = git.remote_url(&args.remote)?;
        let is_dirty = head.is_some() && git.is_dirty()?;
        let is_fetched = wanted.is(git.commit(&wanted.name)?.as_deref());
        let local_tags: BTreeSet<String> = git.names("tags")?.into_iter().collect();
        let remote_tags: BTreeSet<String> = request.refs.tags().map(str::to_owned).collect();
        let mut new_tags = Vec::new();
        let mut unasked_tags = Vec::new();
        for tag in remote_tags.difference(&local_tags) {
            let is_asked_for = args.fetch_tags && glob::matches(&args.refspec_tag, tag);
            if is_asked_for { new_tags.push(tag.clone()) } else { unasked_tags.push(tag.clone()) }
        }
        let stale_tags = local_tags.difference(&remote_tags).filter(|_| args.sync_tags).cloned().collect();
        if wanted.kind == RevisionKind::Tag
            && !is_fetched
            && local_tags.contains(&args.rev)
            && args.force_reset == ForceReset::Never
        {
            return fail(format!(
                "'{}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local SHA1 ({}). Set \
                 'force_reset' to True to force this update.",
                args.rev,
                short(&wanted.commit),
                short(&git.commit(&args.rev)?.unwrap_or_default())
            ));
        }
        Ok(ExistingCheckout {
            request: request.clone(),
            wanted,
            head,
            branch,
            switch,
            base,
            upstream,
            url,
            is_dirty,
            is_fetched,
            new_tags,
            unasked_tags,
            stale_tags,
        })
    }

    /// For a repository that earlier states of a dry run would have made or fetched. Its history is not known, so any
    /// commit other than its `HEAD` counts as not yet fetched.
    pub fn simulated(request: &Rc<LatestRequest>, wanted: WantedRevision, state: RepositoryState) -> ExistingCheckout {
        let other_branch = request.args.branch.clone().filter(|to| Some(to) != state.branch.as_ref());
        ExistingCheckout {
            request: request.clone(),
            base: if other_branch.is_some() { Some(wanted.commit.clone()) } else { state.head.clone() },
            switch: other_branch.map(|to| BranchSwitch { to, is_new: true }),
            is_fetched: wanted.is(state.head.as_deref()),
            wanted,
            head: state.head,
            branch: state.branch,
            upstream: state.upstream,
            url: state.url,
            is_dirty: state.is_dirty,
            new_tags: Vec::new(),
            unasked_tags: Vec::new(),
            stale_tags: Vec::new(),
        }
    }

    pub fn needs_fetch(&self) -> bool {
        !self.is_fetched || !self.new_tags.is_empty() || !self.stale_tags.is_empty()
    }

    /// A new branch starts out tracking what it was made from, so it needs no change.
    pub fn tracking_change(&self) -> Option<TrackingChange<'_>> {
        let is_new_branch = self.switch.as_ref().is_some_and(|switch| switch.is_new);
        if is_new_branch || self.base.is_none() {
            return None;
        }
        self.wanted.tracking(self.upstream.as_deref())
    }

    /// Whether an update would do nothing, apart from the submodules.
    pub fn is_settled(&self) -> bool {
        self.is_current()
            && !self.is_dirty
            && !self.has_other_url()
            && !self.needs_fetch()
            && self.switch.is_none()
            && self.tracking_change().is_none()
    }

    pub fn is_current(&self) -> bool {
        self.wanted.is(self.head.as_deref())
    }

    pub fn has_other_url(&self) -> bool {
        self.url.as_ref() != Some(&self.request.remote.url)
    }

    fn short_head(&self) -> &str {
        self.head.as_deref().map_or("None", short)
    }

    /// The comment, if `update_head: False` keeps the checkout where it is.
    pub fn held_back(&self) -> Option<String> {
        (!self.is_current() && !self.request.args.update_head && self.switch.is_none()).then(|| {
            let place = self.wanted.place();
            let place = if self.wanted.kind == RevisionKind::Head {
                place.replace("remote HEAD", "Remote head")
            } else {
                place
            };
            format!(
                "{place} is already present and local HEAD ({}) does not match, but update_head=False. HEAD has not \
                 been updated locally.",
                self.short_head()
            )
        })
    }

    /// Whether the update keeps every local commit. It needs the wanted commit to be here.
    pub fn descends(&self, view: &View) -> CallResult<bool> {
        let Some(base) = self.base.as_deref().filter(|base| !self.wanted.is(Some(base))) else { return Ok(true) };
        Ok(self.request.git(view).find(&["merge-base", "--is-ancestor", base, &self.wanted.commit])?.is_some())
    }

    /// Whether the update is a fast-forward, if that can be told without a fetch.
    pub fn fast_forward(&self, view: &View) -> CallResult<Option<bool>> {
        if self.is_dirty && self.request.args.force_reset != ForceReset::OnRemoteChanges {
            return Ok(Some(false));
        }
        self.is_fetched.then(|| self.descends(view)).transpose()
    }

    /// Fails unless the state may discard what is in the way.
    pub fn allow_reset(&self) -> CallResult<()> {
        if self.request.args.force_reset != ForceReset::Never {
            return Ok(());
        }
        let old = self.base.as_deref().map_or("None", short);
        let new = short(&self.wanted.commit);
        let from = if self.is_dirty && old != new { format!("from {old} ") } else { String::new() };
        let after = self.switch.as_ref().map(|switch| format!(" (after checking out local branch '{}')", switch.to));
        let after = after.unwrap_or_default();
        let advice = if self.is_dirty {
            "there are uncommitted changes. Set 'force_reset' to True (or 'remote-changes') to force this update and \
             discard these changes"
        } else {
            "this is not a fast-forward merge. Set 'force_reset' to True to force this update"
        };
        let hint = self.branch_hint().unwrap_or_default();
        fail(format!("Repository would be updated {from}to {new}{after}, but {advice}.{hint}"))
    }

    fn branch_hint(&self) -> Option<String> {
        let rev = &self.request.args.rev;
        let local = self.branch.as_deref().filter(|_| self.request.args.branch.is_none())?;
        if self.wanted.kind != RevisionKind::Head {
            return (local != rev).then(|| {
                format!(
                    " The desired rev ({rev}) differs from the name of the local branch ({local}), if the desired rev \
                     is a branch name then a forced update could possibly be avoided by setting the 'branch' argument \
                     to '{rev}' instead."
                )
            });
        }
        let default = self.request.refs.default_branch().filter(|default| *default != local)?;
        Some(format!(
            " The default remote branch ({default}) differs from the local branch ({local}). This could be caused by \
             changing the default remote branch, or if the local branch was manually changed. Rather than forcing an \
             update, it may be advisable to set the 'branch' argument to '{default}' instead. To ensure that this \
             state follows the '{default}' branch instead of the remote HEAD, set the 'rev' argument to '{default}'."
        ))
    }

    pub fn preview(&self, fast_forward: Option<bool>) -> Outcome {
        let args = &self.request.args;
        if self.is_dirty && self.is_current() {
            let comment = format!(
                "{} is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local \
                 changes would be reset. To only reset when there are changes in the remote repository, set \
                 'force_reset' to 'remote-changes'.",
                args.target.display()
            );
            return Outcome::pending(comment, map! { "forced update" => true });
        }
        let mut planned = GitProgress::default();
        let moves = !self.is_current() && self.held_back().is_none();
        let verb = match fast_forward {
            None => "updated",
            Some(true) => "fast-forwarded",
            Some(false) => "hard-reset",
        };
        if self.has_other_url() {
            let old_url = redact(self.url.as_deref().unwrap_or("None"));
            let new_url = redact(&self.request.remote.url);
            planned.say(format!("Remote '{}' would be changed from {old_url} to {new_url}", args.remote));
            if !self.is_fetched {
                planned.say("Remote would be fetched");
            }
            if moves {
                planned.say(format!("Repository would be {verb} to {}", short(&self.wanted.commit)));
            }
            if moves && fast_forward == Some(false) {
                planned.changes.insert("forced update", true);
            }
        } else {
            if !self.is_fetched {
                planned.say(format!("Remote '{}' would be fetched", args.remote));
            }
            self.describe_move(verb, &mut planned);
        }
        if moves {
            planned.changes.insert("revision", map! { "old" => self.head.clone(), "new" => &self.wanted.commit });
            return Outcome::pending(planned.summary(), planned.changes);
        }
        Outcome::unchanged(if self.is_current() {
            self.request.up_to_date("that would be made", &planned)
        } else {
            planned.summary()
        })
    }

    fn describe_move(&self, verb: &str, planned: &mut GitProgress) {
        let old = self.short_head();
        let new = short(&self.wanted.commit);
        let place = self.wanted.place();
        match &self.switch {
            Some(BranchSwitch { to, is_new: true }) => {
                planned.say(format!("New branch '{to}' would be checked out, with {place} as a starting point"));
                planned.sentences.extend(self.wanted.tracking(None).map(|change| change.describe("would be")));
            }
            Some(BranchSwitch { to, .. }) => {
                planned.say(format!("Branch '{to}' would be checked out and {verb} to {new}"))
            }
            None if self.is_current() => {}
            None if self.request.args.update_head => {
                let verb = if self.is_fetched { verb } else { "updated" };
                planned.say(format!("Repository would be {verb} from {old} to {new}"));
            }
            None => planned.say(format!(
                "Local HEAD ({old}) does not match {place} but update_head=False, HEAD would not be updated locally"
            )),
        }
        if let Some(change) = self.wanted.tracking(self.upstream.as_deref()) {
            planned.say(change.describe("would be"));
        }
    }
}
