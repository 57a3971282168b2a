//! From what a file state proposes to the engine's plan.

use std::path::Path;

use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Plan, Planned, fail};
use natron_host::Host;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, Verdict};

use super::parent_of;
use super::step::Step;
use crate::file::functions::expand_home;

/// What a state would do to one disk.
pub struct Proposal {
    /// What a dry run reports.
    pub preview: Outcome,
    /// What a real run reports once the steps are taken.
    pub done: Outcome,
    pub steps: Vec<Step>,
}

impl Proposal {
    pub fn report(outcome: Outcome) -> Proposal {
        Proposal { preview: outcome.clone(), done: outcome, steps: Vec::new() }
    }

    pub fn nothing(comment: impl Into<String>) -> Proposal {
        Proposal::report(Outcome::unchanged(comment))
    }

    /// A failure is a proposal too: it is what both kinds of run report.
    pub fn or_failure(result: CallResult<Proposal>) -> Proposal {
        result.unwrap_or_else(|error| Proposal::report(error.into()))
    }

    /// Keeps the preview, but if there is a reason a real run does nothing and fails with it.
    #[must_use]
    pub fn doomed_by(self, reason: Option<String>) -> Proposal {
        match reason {
            Some(reason) => Proposal { done: Outcome::failed(reason), steps: Vec::new(), ..self },
            None => self,
        }
    }

    /// Sees to the folder that is to hold `path`: makes it with `makedirs`, or else fails with `complaint`.
    pub fn in_folder_of(
        mut self,
        disk: &Disk<'_>,
        path: &Path,
        makedirs: Option<Attributes>,
        complaint: impl Into<String>,
    ) -> CallResult<Proposal> {
        let Some(outermost) = disk.missing_folders(parent_of(path))?.pop() else {
            // Behind a link that leads nowhere, the folder that matters is its target's.
            let follows = self.steps.iter().any(|step| step.target() == Some((path, Links::Follow)));
            let is_stranded = follows && !disk.is_dir(parent_of(&disk.resolve(path, Links::Follow)?.0))?;
            return Ok(self.doomed_by(is_stranded.then(|| complaint.into())));
        };
        let Some(attributes) = makedirs else { return Ok(self.doomed_by(Some(complaint.into()))) };
        let obstacle = disk.node(outermost, Links::NoFollow)?;
        self.steps.insert(0, Step::MakeDirs(parent_of(path).to_owned(), attributes));
        Ok(self.doomed_by(obstacle.map(|_| format!("The path {} exists and is not a directory", outermost.display()))))
    }

    fn changes_files(&self) -> bool {
        self.steps.iter().any(|step| step.target().is_some())
    }
}

/// Makes the plan of a state whose name is a path. `propose` is given that name, with `~` expanded.
///
/// When earlier states of a dry run bear on it, `propose` is asked twice. The report is the one for the host as it is,
/// like Salt's, unless that one fails for want of what those states make. A warning says where a real run will differ.
pub fn decide<'a>(
    state: Observer<'a>,
    name: &str,
    propose: impl Fn(&Disk<'a>, &str) -> CallResult<Proposal>,
) -> Planned<'a> {
    if name.is_empty() {
        return fail(format!("Must provide name to {}", state.chunk.full_function()));
    }
    let expanded = expand_home(state.view, name);
    let disk = state.disk();
    let calls = std::cell::RefCell::new(Vec::new());
    let _ = state.propose(|state| {
        calls.borrow_mut().push(propose(&state.disk(), &expanded));
        Ok(natron_engine::Proposal::nothing(""))
    });
    drop(disk);
    let mut calls = calls.into_inner().into_iter();
    let mut proposal = Proposal::or_failure(calls.next().expect("it is asked at least once"));
    let plain = calls.next().and_then(Result::ok).map(|plain| plain.preview);
    proposal.preview = plain.filter(|plain| plain.verdict != Verdict::Failed).unwrap_or(proposal.preview);
    let mut targets = proposal.steps.iter().filter_map(Step::target);
    let refusal = targets.find_map(|(path, links)| state.view.refusal(path, links));
    let plan = plan(state, proposal.doomed_by(refusal));
    Ok(if expanded == name { plan } else { plan.named(expanded) })
}

fn plan(state: Observer<'_>, proposal: Proposal) -> Plan<'_> {
    let changes_files = proposal.changes_files();
    let Proposal { mut preview, done, steps } = proposal;
    let surprise = match (preview.verdict, done.verdict == Verdict::Failed) {
        (Verdict::Failed, true) if state.expects_unknown_changes() => {
            Some("An earlier command or package may make what this state lacks")
        }
        (Verdict::Failed, false) => Some("A real run will succeed"),
        (Verdict::Pending, false) if !changes_files => Some("A real run will change nothing here"),
        (Verdict::Succeeded, false) if changes_files => Some("A real run will make changes here"),
        _ => None,
    };
    preview.warnings.extend(surprise.map(String::from));
    let obstacle =
        (done.verdict == Verdict::Failed && preview.verdict != Verdict::Failed).then(|| done.comment.clone());
    let rehearsed = steps.clone();
    let take_steps = move |host: &Host| steps.into_iter().try_for_each(|step| step.take(state, host)).map(|()| done);
    let plan = Plan::new(preview, take_steps)
        .simulated_by(move |simulator| drop(rehearsed.iter().try_for_each(|step| step.simulate(simulator))));
    obstacle.into_iter().fold(plan, Plan::expect_failure)
}
