//! A `git.latest` state with what the remote repository has, and the stages that cloning and updating share.

use natron_engine::fail;
use natron_host::{Host, View};
use natron_model::CallResult;
use natron_value::map;

use super::Latest;
use super::progress::GitProgress;
use super::revision::{RemoteRefList, TrackingChange};
use crate::git::client::GitClient;
use crate::git::remote::RemoteRepository;
use crate::git::repository::GitRepository;

pub struct LatestRequest {
    pub args: Latest,
    pub remote: RemoteRepository,
    pub refs: RemoteRefList,
    pub repository: GitRepository,
}

impl LatestRequest {
    /// Git in the target.
    pub fn git<'a>(&'a self, view: &'a View) -> GitClient<'a> {
        self.repository.git.on(view)
    }

    /// The comment when `HEAD` stays where it is. `made` is "made", or "that would be made".
    pub fn up_to_date(&self, made: &str, progress: &GitProgress) -> String {
        let comment = format!("Repository {} is up-to-date", self.args.target.display());
        if progress.sentences.is_empty() {
            return comment;
        }
        format!("{comment}\n\nChanges {made}: {}", progress.summary())
    }

    /// Tells whether any ref changed.
    pub fn fetch(&self, host: &Host) -> CallResult<bool> {
        let args = &self.args;
        let branches = format!("refs/heads/{0}:refs/remotes/{1}/{0}", args.refspec_branch, args.remote);
        let tags = format!("+refs/tags/{0}:refs/tags/{0}", args.refspec_tag);
        let mut words = vec!["fetch"];
        words.extend(args.force_fetch.then_some("--force"));
        words.push(&args.remote);
        if args.fetch_tags {
            words.extend([branches.as_str(), &tags]);
        }
        match self.git(host).run(host, &words) {
            Ok(printed) => Ok(printed.contains(" -> ")),
            Err(error) => fail(format!(
                "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able \
                 to fast-forward. Output of the fetch command follows:\n\n{error}"
            )),
        }
    }

    pub fn track(&self, host: &Host, change: Option<TrackingChange>, progress: &mut GitProgress) -> CallResult<()> {
        if let Some(change) = change {
            self.git(host).run(host, &change.command())?;
            progress.say(change.describe("was"));
        }
        Ok(())
    }

    pub fn update_submodules(&self, host: &Host) -> CallResult<()> {
        if self.args.submodules
            && let Err(error) = self.git(host).run(host, &["submodule", "update", "--init", "--recursive"])
        {
            return fail(format!("Failed to update submodules: {error}"));
        }
        Ok(())
    }

    /// Notes whether `HEAD` has moved from `old`, and gives the comment.
    pub fn conclude(&self, view: &View, old: Option<String>, progress: &mut GitProgress) -> CallResult<String> {
        let new = self.git(view).commit("HEAD")?;
        if new == old {
            return Ok(self.up_to_date("made", progress));
        }
        progress.changes.insert("revision", map! { "old" => old, "new" => new });
        Ok(progress.summary())
    }
}
