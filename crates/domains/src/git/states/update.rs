//! `git.latest` where the repository exists.

use natron_engine::{Outcome, Plan, Planned, fail};
use natron_host::Host;
use natron_model::CallResult;
use natron_value::{map, str_repr};

use super::Progress;
use super::checkout::{Checkout, Switch};
use super::latest::{Job, Reset};
use super::wanted::{Kind, Wanted};
use crate::git::client::redact;

pub fn plan(job: Job<'_>, wanted: Option<Wanted>) -> Planned<'_> {
    let up_to_date = job.up_to_date("made", &Progress::default());
    let checkout = match wanted {
        Some(wanted) => Checkout::survey(job, wanted)?,
        None if job.args.is_bare() => return bare(job),
        None if job.git.commit("HEAD")?.is_none() => return Ok(Plan::nothing(up_to_date)),
        None => return fail("Remote repository is empty, cannot update from a non-empty to an empty repository"),
    };
    if checkout.is_dirty && checkout.is_current() && checkout.job.args.force_reset != Reset::Always {
        let advice = "Set 'force_reset' to True to purge uncommitted changes.";
        return Ok(Plan::nothing(format!("{up_to_date}, but with uncommitted changes. {advice}")));
    }
    if let Some(comment) = checkout.held_back().filter(|_| checkout.is_fetched) {
        return Ok(Plan::nothing(comment));
    }
    let fast_forward = checkout.fast_forward()?;
    if fast_forward == Some(false) {
        checkout.allow_reset()?;
    }
    let obstacle = (checkout.switch.is_some() && checkout.is_dirty && !checkout.job.args.force_checkout).then(|| {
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
    let moves = !preview.changes.is_empty();
    let step = move |host: &Host| Ok(Progress::track(|progress| checkout.update(host, fast_forward, progress)));
    let plan = Plan::new(preview, step).doomed_by(obstacle);
    Ok(if moves { plan.unpredictable() } else { plan })
}

fn bare(job: Job<'_>) -> Planned<'_> {
    let (head, target) = (job.git.commit("HEAD")?, job.args.target.display().to_string());
    let foreseen =
        Progress { actions: vec![format!("Bare repository at {target} would be fetched")], ..Progress::default() };
    let mut preview = Outcome::unchanged(job.up_to_date("that would be made", &foreseen));
    if job.args.mirror && head.as_deref() != job.refs.get("HEAD") {
        preview = preview.warn("A real run will move the mirror's HEAD");
    }
    Ok(Plan::new(preview, move |host| {
        Ok(Progress::track(|progress| {
            let effect = if job.fetch(host)? { ", resulting in updated refs" } else { "" };
            progress.did(format!("Bare repository at {target} was fetched{effect}"));
            job.conclude(head, progress)
        }))
    }))
}

impl Job<'_> {
    pub fn up_to_date(&self, made: &str, progress: &Progress) -> String {
        let comment = format!("Repository {} is up-to-date", self.args.target.display());
        if progress.actions.is_empty() {
            comment
        } else {
            format!("{comment}\n\nChanges {made}: {}", progress.summary())
        }
    }

    /// Tells whether any ref changed.
    fn fetch(&self, host: &Host) -> CallResult<bool> {
        let args = &self.args;
        let branches = format!("refs/heads/{0}:refs/remotes/{1}/{0}", args.refspec_branch, args.remote);
        let tags = format!("+refs/tags/{0}:refs/tags/{0}", args.refspec_tag);
        let mut words = vec!["fetch"];
        words.extend(args.force_fetch.then_some("--force"));
        words.push(&args.remote);
        words.extend([&*branches, &tags].into_iter().filter(|_| args.fetch_tags));
        match self.git.run(host, &words) {
            Ok(printed) => Ok(printed.contains(" -> ")),
            Err(error) => fail(format!(
                "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able \
                 to fast-forward. Output of the fetch command follows:\n\n{error}"
            )),
        }
    }

    fn conclude(&self, old: Option<String>, progress: &mut Progress) -> CallResult<String> {
        let new = self.git.commit("HEAD")?;
        if new == old {
            return Ok(self.up_to_date("made", progress));
        }
        progress.changes.insert("revision", map! { "old" => old, "new" => new });
        Ok(progress.summary())
    }
}

impl Checkout<'_> {
    fn update(&self, host: &Host, fast_forward: Option<bool>, progress: &mut Progress) -> CallResult<String> {
        let (job, wanted) = (&self.job, &self.wanted);
        self.set_url(host, progress)?;
        let fetches = !self.is_fetched || !self.new_tags.is_empty() || !self.stale_tags.is_empty();
        if fetches {
            self.fetch(host, progress)?;
        }
        if let Some(comment) = self.held_back() {
            return Ok(comment);
        }
        let fast_forward =
            fast_forward.filter(|_| !fetches || self.is_current()).map_or_else(|| self.descends(), Ok)?;
        if !fast_forward {
            self.allow_reset()?;
        }
        self.switch_branch(host, progress)?;
        if !fast_forward || self.is_dirty {
            job.git.run(host, &["reset", "--hard", if fast_forward { "HEAD" } else { &wanted.commit }, "--"])?;
            progress.actions.extend(self.is_dirty.then(|| "Uncommitted changes were discarded".to_owned()));
        }
        if !fast_forward {
            progress.changes.insert("forced update", true);
            progress.did(format!("Repository was hard-reset to {}", wanted.place()));
        }
        // A new branch starts out tracking what it was made from.
        if !self.switch.as_ref().is_some_and(|switch| switch.is_new) && self.base.is_some() {
            job.track(host, wanted.tracking(self.upstream.as_deref()), progress)?;
        }
        if fast_forward && !wanted.is(self.base.as_deref()) {
            self.advance(host, progress)?;
        }
        let submodules = job.update_submodules(host);
        let comment = job.conclude(self.head.clone(), progress)?;
        if !wanted.is(job.git.commit("HEAD")?.as_deref()) {
            return fail("Failed to update repository");
        }
        submodules.map(|()| comment)
    }

    fn set_url(&self, host: &Host, progress: &mut Progress) -> CallResult<()> {
        if !self.has_other_url() {
            return Ok(());
        }
        let (remote, url) = (&self.job.args.remote, &self.job.remote.url);
        self.job.git.run(host, &["remote", if self.url.is_some() { "set-url" } else { "add" }, remote, url])?;
        match &self.url {
            Some(old) => progress.did(format!("Remote '{remote}' changed from {} to {}", redact(old), redact(url))),
            None => {
                progress.did(format!("Remote '{remote}' set to {}", redact(url)));
                progress.changes.insert("new", format!("{} => {remote}", self.job.args.shown()));
            }
        }
        Ok(())
    }

    fn fetch(&self, host: &Host, progress: &mut Progress) -> CallResult<()> {
        let (git, url) = (&self.job.git, self.job.args.shown());
        if !self.stale_tags.is_empty() {
            let tags = self.stale_tags.iter().map(String::as_str);
            git.run(host, &["tag", "--delete", "--"].into_iter().chain(tags).collect::<Vec<_>>())?;
            progress.changes.insert("deleted_tags", self.stale_tags.clone());
            progress.did(format!(
                "The following tags were removed from the local checkout: {}",
                self.stale_tags.join(", ")
            ));
        }
        if self.job.fetch(host)? {
            progress.did(format!("{url} was fetched, resulting in updated refs"));
        }
        // Only those that came: `fetch_tags` and `refspec_tag` may leave some out on every run.
        let here: std::collections::HashSet<String> = git.names("tags")?.into_iter().collect();
        let came: Vec<String> =
            self.new_tags.iter().filter(|tag| here.contains(*tag)).map(|tag| str_repr(tag)).collect();
        if !came.is_empty() {
            // Salt prints a Python set.
            progress.changes.insert("new_tags", format!("{{{}}}", came.join(", ")));
        }
        match git.commit(&self.wanted.commit)? {
            Some(_) => Ok(()),
            None => fail(format!("Fetch did not successfully retrieve rev '{}' from {url}", self.job.args.rev)),
        }
    }

    fn switch_branch(&self, host: &Host, progress: &mut Progress) -> CallResult<()> {
        let Some(Switch { to, is_new }) = &self.switch else { return Ok(()) };
        let force = self.job.args.force_checkout.then_some("--force");
        let place = if *is_new { vec!["-b", to, &self.wanted.name] } else { vec![to.as_str()] };
        self.job.git.run(host, &[&["checkout"], force.as_slice(), &place, &["--"]].concat())?;
        progress.did(match is_new {
            true => format!("New branch '{to}' was checked out, with {} as a starting point", self.wanted.place()),
            false => format!("'{to}' was checked out"),
        });
        Ok(())
    }

    fn advance(&self, host: &Host, progress: &mut Progress) -> CallResult<()> {
        let (git, wanted) = (&self.job.git, &self.wanted);
        if matches!(wanted.kind, Kind::Tag | Kind::Commit) {
            git.run(host, &["reset", "--hard", &wanted.commit, "--"])?;
            progress.did(format!("Repository was reset to {} (fast-forward)", self.job.args.rev));
        } else if git.branch()?.as_deref() == Some("HEAD") {
            return fail("Unable to fast-forward, HEAD is detached");
        } else {
            git.run(host, &["merge", "--ff-only", &wanted.commit])?;
            progress.did(format!("Repository was fast-forwarded to {}", wanted.place()));
        }
        Ok(())
    }
}
