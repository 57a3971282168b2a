//! `git.latest` where a bare repository or a mirror exists. It is fetched on every run.

use std::rc::Rc;

use natron_engine::{Action, Actor, Outcome, Proposal, Resources, Simulator};
use natron_host::View;
use natron_model::{CallResult, Undo};

use super::progress::GitProgress;
use super::request::LatestRequest;
use crate::git::repository::RepositoryState;
use crate::support::reporting::then_report;

pub fn propose(
    view: &View,
    request: &Rc<LatestRequest>,
    simulated: Option<RepositoryState>,
) -> CallResult<Proposal<'static>> {
    let local_refs = match simulated {
        Some(simulated) => simulated.refs,
        None => request.git(view).refs()?,
    };
    let head = local_refs.get("HEAD").cloned();
    let differs = |(name, commit): &(String, String)| !name.ends_with("^{}") && local_refs.get(name) != Some(commit);
    let is_behind = request.args.mirror && request.refs.0.iter().any(differs);

    let mut planned = GitProgress::default();
    planned.say(format!("Bare repository at {} would be fetched", request.args.target.display()));
    let mut preview = Outcome::unchanged(request.up_to_date("that would be made", &planned));
    if request.args.mirror && head.as_deref() != request.refs.get("HEAD") {
        preview = preview.warn("A real run will move the mirror's HEAD");
    }
    Ok(then_report(Proposal::previewed_as(preview), FetchBare { request: request.clone(), head, is_behind }))
}

struct FetchBare {
    request: Rc<LatestRequest>,
    head: Option<String>,
    /// Whether it is a mirror whose own refs will move. Any other fetch only refreshes the copies of the remote's refs.
    is_behind: bool,
}

impl Action for FetchBare {
    type Output = Outcome;

    fn resources(&self, _: &View) -> Resources {
        if self.is_behind { Resources::of(self.request.repository.clone()) } else { Resources::none() }
    }

    fn undo(&self) -> Undo {
        if self.is_behind {
            Undo::impossible("the mirror's earlier refs are not kept, and others may have fetched the new ones")
        } else {
            Undo::NotNeeded
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        if self.is_behind {
            simulator.set(&self.request.repository, self.request.bare_state());
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Outcome> {
        let request = &self.request;
        Ok(GitProgress::track(|progress| {
            let effect = if request.fetch(actor.host)? { ", resulting in updated refs" } else { "" };
            progress.say(format!("Bare repository at {} was fetched{effect}", request.args.target.display()));
            request.conclude(actor.host, self.head, progress)
        }))
    }
}

impl LatestRequest {
    /// A bare repository that has all the refs of the remote.
    pub fn bare_state(&self) -> RepositoryState {
        RepositoryState {
            head: self.refs.get("HEAD").map(str::to_owned),
            branch: self.refs.default_branch().map(str::to_owned),
            url: Some(self.remote.url.clone()),
            refs: self.refs.0.iter().cloned().collect(),
            ..RepositoryState::default()
        }
    }
}
