//! What a state function decides: its subjects, its actions, and the words to report them with.

use natron_host::View;
use natron_model::{CallResult, ResourceId, Undo, Verdict};
use natron_value::{Map, Value};

use super::applied::Wording;
use super::{Action, Actor, AnyAction, Applied, Observer, Outcome, Recorder, Resource, Simulator, Ticket, Watch};

/// What a state function returns. An error fails the state, in a dry run too, and is its comment.
pub type Planned<'a> = CallResult<Plan<'a>>;

/// A [`Proposal`] with the resources that the state answers for.
#[must_use]
pub struct Plan<'a> {
    pub(crate) subjects: Vec<ResourceId>,
    /// What is watched for drift. Unless the state says otherwise, that is all about its subjects.
    pub(crate) watches: Vec<Watch>,
    pub(crate) proposal: Proposal<'a>,
}

impl<'a> Plan<'a> {
    /// Has these watched in place of the subjects, such as the file that holds them.
    pub fn watching(self, resources: impl IntoIterator<Item = ResourceId>) -> Plan<'a> {
        Plan { watches: resources.into_iter().map(Watch::of).collect(), ..self }
    }

    /// Has this watched as well.
    pub fn also_watching(mut self, resource: Option<ResourceId>) -> Plan<'a> {
        self.watches.extend(resource.map(Watch::of));
        self
    }

    /// See [`Watch::flag`].
    pub fn expecting(mut self, flag: Option<&'static str>) -> Plan<'a> {
        self.watches.iter_mut().for_each(|watch| watch.flag = flag);
        self
    }

    /// Names the attributes that the state leaves to others, so that a change to them is no drift.
    pub fn ignoring(mut self, attributes: &'static [&'static str]) -> Plan<'a> {
        self.watches.iter_mut().for_each(|watch| watch.ignored = attributes);
        self
    }
}

/// What a state would do, and what it then reports.
#[must_use]
pub struct Proposal<'a> {
    pub(super) actions: Vec<Box<dyn AnyAction>>,
    /// Whether the later actions are still applied after one has failed.
    keeps_going: bool,
    pub(super) preview: Outcome,
    /// An action that a dry run really applies, and how that gives the preview.
    trial: Option<(Box<dyn AnyAction>, Wording<'a>)>,
    pub(super) done: Done<'a>,
    /// Why a real run will fail as things stand.
    pub(super) obstacles: Vec<String>,
    /// Whether the actions still change something in spite of the obstacles.
    fails_in_part: bool,
    pub(super) warnings: Vec<String>,
    pub(super) name: Option<Value>,
}

/// What a real run reports.
pub(super) enum Done<'a> {
    /// Once all actions have succeeded.
    Known(Outcome),
    Worded(Wording<'a>),
    /// It fails with this reason, and applies nothing.
    Blocked(String),
}

impl<'a> Proposal<'a> {
    /// A dry run reports `preview`. A real run applies the actions, and reports `done` or the first one's error.
    pub fn new(preview: Outcome, done: Outcome) -> Proposal<'a> {
        Proposal {
            actions: Vec::new(),
            keeps_going: false,
            preview,
            trial: None,
            done: Done::Known(done),
            obstacles: Vec::new(),
            fails_in_part: false,
            warnings: Vec::new(),
            name: None,
        }
    }

    /// The host is as it should be.
    pub fn nothing(comment: impl Into<String>) -> Proposal<'a> {
        Proposal::report(Outcome::unchanged(comment))
    }

    /// Either kind of run reports this.
    pub fn report(outcome: Outcome) -> Proposal<'a> {
        Proposal::new(outcome.clone(), outcome)
    }

    /// A dry run reports this as pending. Go on with the actions, and [`Proposal::done`] or [`Proposal::done_with`].
    pub fn pending(comment: impl Into<String>, changes: Map) -> Proposal<'a> {
        Proposal::previewed_as(Outcome::pending(comment, changes))
    }

    /// Like [`Proposal::pending`], for any preview.
    pub fn previewed_as(preview: Outcome) -> Proposal<'a> {
        Proposal::new(preview, Outcome::failed("This state ran into a bug in Natron: it has no report"))
    }

    /// Adds an action.
    pub fn then(mut self, action: impl Action) -> Proposal<'a> {
        self.push(action);
        self
    }

    pub fn then_all(mut self, actions: impl IntoIterator<Item: Action>) -> Proposal<'a> {
        for action in actions {
            self.push(action);
        }
        self
    }

    /// Adds an action whose output the report needs.
    pub fn push<A: Action>(&mut self, action: A) -> Ticket<A::Output> {
        self.actions.push(Box::new(action));
        Ticket::new(self.actions.len() - 1)
    }

    /// Has all actions applied, also after one has failed. The state fails all the same.
    pub fn keep_going(self) -> Proposal<'a> {
        Proposal { keeps_going: true, ..self }
    }

    /// What a real run reports once all actions have succeeded.
    pub fn done(self, outcome: Outcome) -> Proposal<'a> {
        self.finished_by(Done::Known(outcome))
    }

    /// For a report that depends on what happened. `word` is also called after an action has failed.
    pub fn done_with(self, word: impl FnOnce(&mut Applied<'_>) -> CallResult<Outcome> + 'a) -> Proposal<'a> {
        self.finished_by(Done::Worded(Box::new(word)))
    }

    fn finished_by(self, done: Done<'a>) -> Proposal<'a> {
        match self.done {
            Done::Blocked(_) => self,
            _ => Proposal { done, ..self },
        }
    }

    /// If there is a reason, a real run applies nothing and fails with it. A dry run keeps its preview, as Salt's
    /// does, and warns.
    pub fn blocked_by(self, reason: Option<String>) -> Proposal<'a> {
        let Some(reason) = reason else { return self };
        Proposal { done: Done::Blocked(reason.clone()), ..self }.expect_failure([reason])
    }

    /// Has a dry run warn that the actions will fail. A real run still tries them, so the tool gives its own reason.
    pub fn expect_failure(mut self, reasons: impl IntoIterator<Item = String>) -> Proposal<'a> {
        for reason in reasons {
            self.obstacles.push(reason);
            self.fails_in_part = false;
        }
        self
    }

    /// Like [`Proposal::expect_failure`], where the rest of the work still takes effect. So a dry run simulates the
    /// actions all the same, and each leaves out what its tool will refuse.
    pub fn expect_partial_failure(mut self, reasons: impl IntoIterator<Item = String>) -> Proposal<'a> {
        self.fails_in_part |= self.obstacles.is_empty();
        self.obstacles.extend(reasons);
        self
    }

    /// Has a dry run really apply `action`, and word its preview from that. It is only for what a user has declared
    /// safe, such as a `test_name` command or a dry run on other minions.
    pub fn previewed_by<A: Action>(
        self,
        action: A,
        word: impl FnOnce(CallResult<A::Output>) -> CallResult<Outcome> + 'a,
    ) -> Proposal<'a> {
        let ticket = Ticket::new(0);
        let wording: Wording<'a> = Box::new(move |applied| word(applied.output(ticket)));
        Proposal { trial: Some((Box::new(action), wording)), ..self }
    }

    /// Replaces the preview's comment, where Salt words a dry run differently.
    pub fn preview_comment(mut self, comment: impl Into<String>) -> Proposal<'a> {
        self.preview.comment = comment.into();
        self
    }

    /// A warning for either kind of run.
    pub fn warn(mut self, warning: impl Into<String>) -> Proposal<'a> {
        self.warnings.push(warning.into());
        self
    }

    pub fn warn_in_preview(mut self, warning: impl Into<String>) -> Proposal<'a> {
        self.preview.warnings.push(warning.into());
        self
    }

    /// Reports this in place of the chunk's name.
    pub fn named(self, name: impl Into<Value>) -> Proposal<'a> {
        Proposal { name: Some(name.into()), ..self }
    }

    /// Names the resource that the state answers for.
    pub fn about(self, subject: &impl Resource) -> Plan<'a> {
        self.about_all([subject.id()])
    }

    pub fn about_all(self, subjects: impl IntoIterator<Item = ResourceId>) -> Plan<'a> {
        let subjects: Vec<_> = subjects.into_iter().collect();
        Plan { subjects: subjects.clone(), watches: Vec::new(), proposal: self }.watching(subjects)
    }

    /// For a state that manages nothing on the host, such as a command or an event.
    pub fn about_nothing(self) -> Plan<'a> {
        self.about_all([])
    }

    /// Whether it has an action that counts as a change.
    pub fn makes_changes(&self) -> bool {
        self.actions.iter().any(|action| action.undo() != Undo::NotNeeded)
    }

    /// Whether a real run will neither make a change nor report one.
    fn is_known_to_rest(&self) -> bool {
        !self.makes_changes() && matches!(&self.done, Done::Known(outcome) if outcome.changes.is_empty())
    }

    /// The reason, if a real run is known to report a failure.
    fn known_failure(&self) -> Option<&str> {
        match &self.done {
            Done::Known(outcome) if outcome.verdict == Verdict::Failed => Some(&outcome.comment),
            Done::Blocked(reason) => Some(reason),
            _ => None,
        }
    }

    /// Blocks it if the host is sure to refuse one of its actions.
    pub(super) fn blocked_by_actions(self, view: &View) -> Proposal<'a> {
        if matches!(self.done, Done::Blocked(_)) {
            return self;
        }
        let obstacle = self.actions.iter().find_map(|action| action.obstacle(view));
        self.blocked_by(obstacle)
    }

    /// Takes over the preview that the state has for the host as it really is, unless that one fails.
    pub(super) fn take_preview_of(&mut self, actual: Proposal<'a>) {
        if actual.preview.verdict != Verdict::Failed {
            self.preview = actual.preview;
        }
    }

    /// Where the preview is not what a real run will do, says so.
    pub(super) fn warn_of_surprise(mut self, state: Observer<'_>) -> Proposal<'a> {
        let will_fail = self.known_failure().is_some() || !self.obstacles.is_empty();
        let surprise = match (self.preview.verdict, will_fail) {
            (Verdict::Failed, true) if state.expects_unknown_changes() => {
                "An earlier command or package may make what this state lacks"
            }
            (Verdict::Failed, false) => "A real run will succeed",
            (Verdict::Pending, false) if !self.makes_changes() => "A real run will change nothing here",
            (Verdict::Succeeded, false) if !self.preview.changes.is_empty() && self.is_known_to_rest() => {
                "A real run will change nothing here"
            }
            (Verdict::Succeeded, false) if self.makes_changes() && self.preview.changes.is_empty() => {
                "A real run will make changes here"
            }
            _ => return self,
        };
        self.preview.warnings.push(surprise.to_owned());
        self
    }

    /// The reasons why a real run could not be undone, each once.
    pub(crate) fn irreversible(&self, actor: &Actor<'_>, recorder: &dyn Recorder) -> Vec<String> {
        let reasons = self.actions.iter().filter_map(|action| actor.foresee(recorder, action.as_ref()));
        reasons.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// Applies the actions, and gives the report.
    pub(crate) fn apply(self, actor: &mut Actor<'_>) -> Outcome {
        let word: Wording<'a> = match self.done {
            Done::Blocked(reason) => return finish(Outcome::failed(reason), self.warnings, self.name),
            Done::Known(outcome) => Box::new(|applied| applied.check().map(|()| outcome)),
            Done::Worded(word) => word,
        };
        let outcome = Applied::run(self.actions, self.keeps_going, actor).report(word);
        finish(outcome, self.warnings, self.name)
    }

    /// Gives the preview. With a `simulator`, later states see what the actions would have done.
    pub(crate) fn preview(mut self, actor: &mut Actor<'_>, simulator: Option<&Simulator<'_>>) -> Outcome {
        let is_uncertain = simulator.is_some_and(|simulator| simulator.simulation.is_uncertain());
        let mut would_apply = self.obstacles.is_empty() || self.fails_in_part || is_uncertain;
        if self.obstacles.is_empty() && self.preview.verdict != Verdict::Failed {
            self.obstacles.extend(self.known_failure().map(str::to_owned));
        }
        let mut outcome = self.preview;
        if let Some((action, word)) = self.trial {
            outcome = Applied::run(vec![action], false, actor).report(word);
            would_apply &= outcome.verdict != Verdict::Failed;
        }
        if let Some(simulator) = simulator.filter(|_| would_apply) {
            // An action that cannot even be simulated would stop the real run there too.
            let _ = self.actions.iter().try_for_each(|action| action.simulate(simulator));
        }
        if outcome.verdict != Verdict::Failed {
            let proviso = if is_uncertain { ", unless an earlier command or package changes that" } else { "" };
            let failures = self.obstacles.iter().map(|reason| format!("A real run will fail{proviso}: {reason}"));
            self.warnings.extend(failures);
        }
        finish(outcome, self.warnings, self.name)
    }
}

fn finish(mut outcome: Outcome, warnings: Vec<String>, name: Option<Value>) -> Outcome {
    outcome.warnings.extend(warnings);
    Outcome { name: outcome.name.or(name), ..outcome }
}
