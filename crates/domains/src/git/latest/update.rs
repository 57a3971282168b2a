//! `git.latest` where a checkout exists.

use std::collections::HashSet;
use std::rc::Rc;

use natron_engine::{Action, Actor, Outcome, Proposal, Resources, Simulator, fail};
use natron_host::{Host, View};
use natron_model::{CallResult, Undo};
use natron_value::str_repr;

use super::ForceReset;
use super::checkout::{BranchSwitch, ExistingCheckout};
use super::progress::GitProgress;
use super::request::LatestRequest;
use super::revision::{RevisionKind, WantedRevision};
use crate::git::client::redact;
use crate::git::repository::RepositoryState;
use crate::support::reporting::then_report;

/// `wanted` is `None` if the remote is empty.
pub fn propose(
    view: &View,
    request: &Rc<LatestRequest>,
    wanted: Option<WantedRevision>,
    simulated: Option<RepositoryState>,
) -> CallResult<Proposal<'static>> {
    let args = &request.args;
    let up_to_date = request.up_to_date("made", &GitProgress::default());
    let Some(wanted) = wanted else {
        let head = match simulated {
            Some(simulated) => simulated.head,
            None => request.git(view).commit("HEAD")?,
        };
        if head.is_some() {
            return fail("Remote repository is empty, cannot update from a non-empty to an empty repository");
        }
        return Ok(Proposal::nothing(up_to_date));
    };
    let is_on_host = simulated.is_none();
    let checkout = match simulated {
        Some(simulated) => ExistingCheckout::simulated(request, wanted, simulated),
        None => ExistingCheckout::inspect(view, request, wanted)?,
    };
    if checkout.is_dirty && checkout.is_current() && args.force_reset != ForceReset::Always {
        let advice = "Set 'force_reset' to True to purge uncommitted changes.";
        return Ok(Proposal::nothing(format!("{up_to_date}, but with uncommitted changes. {advice}")));
    }
    if let Some(comment) = checkout.held_back().filter(|_| checkout.is_fetched) {
        return Ok(Proposal::nothing(comment));
    }
    if checkout.is_settled() && !(is_on_host && has_stale_submodules(view, request)) {
        return Ok(Proposal::nothing(up_to_date));
    }
    let fast_forward = checkout.fast_forward(view)?;
    if fast_forward == Some(false) {
        checkout.allow_reset()?;
    }
    let would_lose_changes = checkout.switch.is_some() && checkout.is_dirty && !args.force_checkout;
    let obstacle = would_lose_changes.then(|| {
        let branch = checkout.branch.as_deref().unwrap_or_default();
        format!(
            "Local branch '{branch}' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed."
        )
    });
    let mut preview = checkout.preview(fast_forward);
    for (verb, tags) in [("fetch", &checkout.new_tags), ("delete", &checkout.stale_tags)] {
        if !tags.is_empty() && preview.changes.is_empty() {
            preview = preview.warn(format!("A real run will {verb} these tags: {}", tags.join(", ")));
        }
    }
    Ok(then_report(Proposal::previewed_as(preview), UpdateCheckout { checkout, fast_forward }).blocked_by(obstacle))
}

/// If git cannot tell, the update is tried, and gives its own reason for failing.
fn has_stale_submodules(view: &View, request: &LatestRequest) -> bool {
    let are_current = |status: String| status.lines().all(|line| line.starts_with(' '));
    request.args.submodules && !request.git(view).submodule_status().is_ok_and(are_current)
}

/// Fetches, and moves a checkout to the wanted revision.
struct UpdateCheckout {
    checkout: ExistingCheckout,
    /// It is `None` if only a fetch can tell.
    fast_forward: Option<bool>,
}

impl Action for UpdateCheckout {
    type Output = Outcome;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.checkout.request.repository.clone())
    }

    fn undo(&self) -> Undo {
        if self.checkout.is_dirty {
            Undo::impossible("uncommitted changes are discarded")
        } else {
            Undo::best_effort("the earlier commit can be checked out again, but fetched and deleted tags stay so")
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let checkout = &self.checkout;
        let request = &checkout.request;
        let mut state = RepositoryState {
            head: checkout.head.clone(),
            branch: checkout.branch.clone(),
            upstream: checkout.upstream.clone(),
            url: Some(request.remote.url.clone()),
            is_dirty: checkout.is_dirty,
            ..RepositoryState::default()
        };
        if checkout.held_back().is_none() {
            if !checkout.is_current() || checkout.is_dirty || request.args.submodules {
                // Nobody knows which files the update changes.
                simulator.note_unknown_changes();
            }
            state.head = Some(checkout.wanted.commit.clone());
            state.branch = request.args.branch.clone().or(state.branch);
            state.is_dirty = false;
            if let Some(change) = checkout.wanted.tracking(state.upstream.as_deref()) {
                state.upstream = change.upstream();
            }
        }
        simulator.set(&request.repository, state);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Outcome> {
        Ok(GitProgress::track(|progress| self.checkout.update(actor.host, self.fast_forward, progress)))
    }
}

impl ExistingCheckout {
    fn update(&self, host: &Host, fast_forward: Option<bool>, progress: &mut GitProgress) -> CallResult<String> {
        let request = &self.request;
        let git = request.git(host);
        let wanted = &self.wanted;
        self.set_url(host, progress)?;
        if self.needs_fetch() {
            self.fetch(host, progress)?;
        }
        if let Some(comment) = self.held_back() {
            return Ok(comment);
        }
        let fast_forward = match fast_forward {
            Some(known) if !self.needs_fetch() || self.is_current() => known,
            _ => self.descends(host)?,
        };
        if !fast_forward {
            self.allow_reset()?;
        }
        self.switch_branch(host, progress)?;
        if !fast_forward || self.is_dirty {
            let commit = if fast_forward { "HEAD" } else { &wanted.commit };
            git.run(host, &["reset", "--hard", commit, "--"])?;
        }
        if self.is_dirty {
            progress.say("Uncommitted changes were discarded");
        }
        if !fast_forward {
            progress.changes.insert("forced update", true);
            progress.say(format!("Repository was hard-reset to {}", wanted.place()));
        }
        request.track(host, self.tracking_change(), progress)?;
        if fast_forward && !wanted.is(self.base.as_deref()) {
            self.advance(host, progress)?;
        }
        if self.base.is_none() {
            // A branch can track another only once it has a commit, which it has just got.
            request.track(host, wanted.tracking(None), progress)?;
        }
        // The move of `HEAD` is reported even if the submodules fail.
        let submodules = request.update_submodules(host);
        let comment = request.conclude(host, self.head.clone(), progress)?;
        if !wanted.is(git.commit("HEAD")?.as_deref()) {
            return fail("Failed to update repository");
        }
        submodules.map(|()| comment)
    }

    fn set_url(&self, host: &Host, progress: &mut GitProgress) -> CallResult<()> {
        if !self.has_other_url() {
            return Ok(());
        }
        let remote = &self.request.args.remote;
        let url = &self.request.remote.url;
        let verb = if self.url.is_some() { "set-url" } else { "add" };
        self.request.git(host).run(host, &["remote", verb, remote, url])?;
        match &self.url {
            Some(old) => progress.say(format!("Remote '{remote}' changed from {} to {}", redact(old), redact(url))),
            None => {
                progress.say(format!("Remote '{remote}' set to {}", redact(url)));
                progress.changes.insert("new", format!("{} => {remote}", self.request.args.shown()));
            }
        }
        Ok(())
    }

    fn fetch(&self, host: &Host, progress: &mut GitProgress) -> CallResult<()> {
        let git = self.request.git(host);
        let url = self.request.args.shown();
        if !self.stale_tags.is_empty() {
            let mut words = vec!["tag", "--delete", "--"];
            words.extend(self.stale_tags.iter().map(String::as_str));
            git.run(host, &words)?;
            progress.changes.insert("deleted_tags", self.stale_tags.clone());
            progress.say(format!(
                "The following tags were removed from the local checkout: {}",
                self.stale_tags.join(", ")
            ));
        }
        if self.request.fetch(host)? {
            progress.say(format!("{url} was fetched, resulting in updated refs"));
        }
        // Only the tags that arrived are reported, since git chooses among those that were not asked for.
        let local_tags: HashSet<String> = git.names("tags")?.into_iter().collect();
        let arrived: Vec<String> = self
            .new_tags
            .iter()
            .chain(&self.unasked_tags)
            .filter(|tag| local_tags.contains(*tag))
            .map(|tag| str_repr(tag))
            .collect();
        if !arrived.is_empty() {
            // Salt prints a Python set.
            progress.changes.insert("new_tags", format!("{{{}}}", arrived.join(", ")));
        }
        match git.commit(&self.wanted.commit)? {
            Some(_) => Ok(()),
            None => fail(format!("Fetch did not successfully retrieve rev '{}' from {url}", self.request.args.rev)),
        }
    }

    fn switch_branch(&self, host: &Host, progress: &mut GitProgress) -> CallResult<()> {
        let Some(BranchSwitch { to, is_new }) = &self.switch else { return Ok(()) };
        let mut words = vec!["checkout"];
        words.extend(self.request.args.force_checkout.then_some("--force"));
        let sentence = if *is_new {
            words.extend(["-b", to, &self.wanted.name, "--"]);
            format!("New branch '{to}' was checked out, with {} as a starting point", self.wanted.place())
        } else {
            words.extend([to, "--"]);
            format!("'{to}' was checked out")
        };
        self.request.git(host).run(host, &words)?;
        progress.say(sentence);
        Ok(())
    }

    fn advance(&self, host: &Host, progress: &mut GitProgress) -> CallResult<()> {
        let git = self.request.git(host);
        let wanted = &self.wanted;
        if matches!(wanted.kind, RevisionKind::Tag | RevisionKind::Commit) {
            git.run(host, &["reset", "--hard", &wanted.commit, "--"])?;
            progress.say(format!("Repository was reset to {} (fast-forward)", self.request.args.rev));
        } else if git.branch()?.as_deref() == Some("HEAD") {
            return fail("Unable to fast-forward, HEAD is detached");
        } else {
            git.run(host, &["merge", "--ff-only", &wanted.commit])?;
            progress.say(format!("Repository was fast-forwarded to {}", wanted.place()));
        }
        Ok(())
    }
}
