//! An existing checkout, held against the revision that is wanted. Nothing here changes it.

use std::collections::BTreeSet;

use natron_engine::{Outcome, fail};
use natron_model::CallResult;
use natron_value::map;

use super::latest::{Job, Reset};
use super::wanted::{Kind, Wanted};
use super::{Progress, short};
use crate::git::client::{ConfigScope, redact};

pub struct Checkout<'a> {
    pub job: Job<'a>,
    pub wanted: Wanted,
    pub head: Option<String>,
    pub branch: Option<String>,
    pub switch: Option<Switch>,
    /// The commit that the update starts from, once the branch is switched.
    pub base: Option<String>,
    pub upstream: Option<String>,
    /// The remote's present URL.
    pub url: Option<String>,
    pub is_dirty: bool,
    /// Whether the revision is here under its name, so that no fetch is needed.
    pub is_fetched: bool,
    pub new_tags: Vec<String>,
    pub stale_tags: Vec<String>,
}

/// A change of the local branch.
pub struct Switch {
    pub to: String,
    pub is_new: bool,
}

impl<'a> Checkout<'a> {
    pub fn survey(job: Job<'a>, wanted: Wanted) -> CallResult<Checkout<'a>> {
        let (git, args) = (&job.git, &job.args);
        let (head, branch) = (git.commit("HEAD")?, git.branch()?);
        let switch = match args.branch.clone().filter(|to| Some(to) != branch.as_ref()) {
            Some(to) => Some(Switch { is_new: !git.names("heads")?.contains(&to), to }),
            None => None,
        };
        let (base, base_branch) = match &switch {
            Some(Switch { is_new: true, .. }) => (Some(wanted.commit.clone()), branch.as_ref()),
            Some(Switch { to, .. }) => (git.commit(&format!("refs/heads/{to}"))?, Some(to)),
            None => (head.clone(), branch.as_ref()),
        };
        let upstream = base_branch.and_then(|branch| git.upstream(branch));
        let urls = git.config(Some(ConfigScope::Repository), &format!("remote.{}.url", args.remote))?;
        let is_dirty = head.is_some() && !git.read(&["status", "--porcelain", "--untracked-files=no"])?.is_empty();
        let is_fetched = wanted.is(git.commit(&wanted.name)?.as_deref());
        let here: BTreeSet<String> = git.names("tags")?.into_iter().collect();
        let there: BTreeSet<String> = job.refs.tags().map(str::to_owned).collect();
        let new_tags = there.difference(&here).cloned().collect();
        let stale_tags = here.difference(&there).filter(|_| args.sync_tags).cloned().collect();
        if wanted.kind == Kind::Tag && !is_fetched && here.contains(&args.rev) && args.force_reset == Reset::Never {
            return fail(format!(
                "'{}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local SHA1 ({}). Set \
                 'force_reset' to True to force this update.",
                args.rev,
                short(&wanted.commit),
                short(&git.commit(&args.rev)?.unwrap_or_default())
            ));
        }
        let url = urls.and_then(|urls| urls.into_iter().next());
        Ok(Checkout {
            job,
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
            stale_tags,
        })
    }

    pub fn is_current(&self) -> bool {
        self.wanted.is(self.head.as_deref())
    }

    pub fn has_other_url(&self) -> bool {
        self.url.as_ref() != Some(&self.job.remote.url)
    }

    fn short_head(&self) -> &str {
        self.head.as_deref().map_or("None", short)
    }

    /// The comment, if `update_head: False` keeps the checkout where it is.
    pub fn held_back(&self) -> Option<String> {
        (!self.is_current() && !self.job.args.update_head && self.switch.is_none()).then(|| {
            let place = self.wanted.place();
            let place =
                if self.wanted.kind == Kind::Head { place.replace("remote HEAD", "Remote head") } else { place };
            format!(
                "{place} is already present and local HEAD ({}) does not match, but update_head=False. HEAD has not \
                 been updated locally.",
                self.short_head()
            )
        })
    }

    /// Whether the update keeps every local commit. It needs the wanted commit to be here.
    pub fn descends(&self) -> CallResult<bool> {
        let Some(base) = &self.base else { return Ok(true) };
        Ok(self.job.git.find(&["merge-base", "--is-ancestor", base, &self.wanted.commit])?.is_some())
    }

    /// Whether the update is a fast-forward, if that can be told without a fetch.
    pub fn fast_forward(&self) -> CallResult<Option<bool>> {
        if self.is_dirty && self.job.args.force_reset != Reset::OnRemoteChanges {
            return Ok(Some(false));
        }
        self.is_fetched.then(|| self.descends()).transpose()
    }

    /// Fails unless the state may discard what is in the way.
    pub fn allow_reset(&self) -> CallResult<()> {
        if self.job.args.force_reset != Reset::Never {
            return Ok(());
        }
        let (old, new) = (self.base.as_deref().map_or("None", short), short(&self.wanted.commit));
        let from = if self.is_dirty && old != new { format!("from {old} ") } else { String::new() };
        let after = self.switch.as_ref().map(|switch| format!(" (after checking out local branch '{}')", switch.to));
        let advice = match self.is_dirty {
            true => {
                "there are uncommitted changes. Set 'force_reset' to True (or 'remote-changes') to force this update and discard these changes"
            }
            false => "this is not a fast-forward merge. Set 'force_reset' to True to force this update",
        };
        let [after, hint] = [after, self.branch_hint()].map(Option::unwrap_or_default);
        fail(format!("Repository would be updated {from}to {new}{after}, but {advice}.{hint}"))
    }

    fn branch_hint(&self) -> Option<String> {
        let (rev, local) = (&self.job.args.rev, self.branch.as_deref().filter(|_| self.job.args.branch.is_none())?);
        if self.wanted.kind != Kind::Head {
            return (local != rev).then(|| {
                format!(
                    " The desired rev ({rev}) differs from the name of the local branch ({local}), if the desired rev \
                     is a branch name then a forced update could possibly be avoided by setting the 'branch' argument \
                     to '{rev}' instead."
                )
            });
        }
        let default = self.job.refs.default_branch().filter(|default| *default != local)?;
        Some(format!(
            " The default remote branch ({default}) differs from the local branch ({local}). This could be caused by \
             changing the default remote branch, or if the local branch was manually changed. Rather than forcing an \
             update, it may be advisable to set the 'branch' argument to '{default}' instead. To ensure that this \
             state follows the '{default}' branch instead of the remote HEAD, set the 'rev' argument to '{default}'."
        ))
    }

    pub fn preview(&self, fast_forward: Option<bool>) -> Outcome {
        let args = &self.job.args;
        if self.is_dirty && self.is_current() {
            let comment = format!(
                "{} is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local \
                 changes would be reset. To only reset when there are changes in the remote repository, set \
                 'force_reset' to 'remote-changes'.",
                args.target.display()
            );
            return Outcome::pending(comment, map! { "forced update" => true });
        }
        let mut foreseen = Progress::default();
        let moves = !self.is_current() && self.held_back().is_none();
        let verb = fast_forward.map_or("updated", |is| if is { "fast-forwarded" } else { "hard-reset" });
        if self.has_other_url() {
            let [old, new] = [self.url.as_deref().unwrap_or("None"), &self.job.remote.url].map(redact);
            foreseen.did(format!("Remote '{}' would be changed from {old} to {new}", args.remote));
            foreseen.actions.extend((!self.is_fetched).then(|| "Remote would be fetched".to_owned()));
            foreseen
                .actions
                .extend(moves.then(|| format!("Repository would be {verb} to {}", short(&self.wanted.commit))));
            if moves && fast_forward == Some(false) {
                foreseen.changes.insert("forced update", true);
            }
        } else {
            foreseen.actions.extend((!self.is_fetched).then(|| format!("Remote '{}' would be fetched", args.remote)));
            self.foresee_move(verb, &mut foreseen);
        }
        if moves {
            foreseen.changes.insert("revision", map! { "old" => self.head.clone(), "new" => &self.wanted.commit });
            return Outcome::pending(foreseen.summary(), foreseen.changes);
        }
        Outcome::unchanged(if self.is_current() {
            self.job.up_to_date("that would be made", &foreseen)
        } else {
            foreseen.summary()
        })
    }

    fn foresee_move(&self, verb: &str, foreseen: &mut Progress) {
        let (old, new, place) = (self.short_head(), short(&self.wanted.commit), self.wanted.place());
        match &self.switch {
            Some(Switch { to, is_new: true }) => {
                foreseen.did(format!("New branch '{to}' would be checked out, with {place} as a starting point"));
                foreseen.actions.extend(self.wanted.tracking(None).map(|change| change.describe("would be")));
            }
            Some(Switch { to, .. }) => foreseen.did(format!("Branch '{to}' would be checked out and {verb} to {new}")),
            None if self.is_current() => {}
            None if self.job.args.update_head => {
                let verb = if self.is_fetched { verb } else { "updated" };
                foreseen.did(format!("Repository would be {verb} from {old} to {new}"));
            }
            None => foreseen.did(format!(
                "Local HEAD ({old}) does not match {place} but update_head=False, HEAD would not be updated locally"
            )),
        }
        foreseen
            .actions
            .extend(self.wanted.tracking(self.upstream.as_deref()).map(|change| change.describe("would be")));
    }
}
