//! What a state function decides, and what comes of it.

use natron_host::Host;
use natron_model::{CallError, CallResult, Verdict};
use natron_value::{Map, Value};

use super::{Forecast, Thing};

/// What a state function returns. An error fails the state, in a dry run too, and is its comment.
pub type Planned<'a> = CallResult<Plan<'a>>;

/// Fails a state, from its function or from its step.
pub fn fail<T>(comment: impl Into<String>) -> CallResult<T> {
    Err(CallError::failed(comment))
}

/// What a state reports.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    pub comment: String,
    pub changes: Map,
    pub warnings: Vec<String>,
    /// Reported in place of the chunk's name.
    pub name: Option<Value>,
}

impl Outcome {
    pub fn new(verdict: Verdict, comment: impl Into<String>, changes: Map) -> Outcome {
        Outcome { verdict, comment: comment.into(), changes, warnings: Vec::new(), name: None }
    }

    pub fn changed(comment: impl Into<String>, changes: Map) -> Outcome {
        Outcome::new(Verdict::Succeeded, comment, changes)
    }

    pub fn unchanged(comment: impl Into<String>) -> Outcome {
        Outcome::new(Verdict::Succeeded, comment, Map::new())
    }

    /// Add what was done before the failure with [`Outcome::with_changes`].
    pub fn failed(comment: impl Into<String>) -> Outcome {
        Outcome::new(Verdict::Failed, comment, Map::new())
    }

    /// Only for previews.
    pub fn pending(comment: impl Into<String>, changes: Map) -> Outcome {
        Outcome::new(Verdict::Pending, comment, changes)
    }

    #[must_use]
    pub fn with_changes(self, changes: Map) -> Outcome {
        Outcome { changes, ..self }
    }

    #[must_use]
    pub fn warn(mut self, warning: impl Into<String>) -> Outcome {
        self.warnings.push(warning.into());
        self
    }
}

impl From<CallError> for Outcome {
    fn from(error: CallError) -> Outcome {
        Outcome::failed(error.to_string())
    }
}

type Simulation<'a> = Box<dyn FnOnce() -> Vec<(Thing, bool)> + 'a>;
type Step<'a> = Box<dyn FnOnce(&Host) -> CallResult<Outcome> + 'a>;

/// What a state would do: a preview for dry runs, and a step for real ones.
#[must_use]
pub struct Plan<'a> {
    preview: Outcome,
    rehearsal: Option<Box<dyn FnOnce() -> CallResult<Outcome> + 'a>>,
    step: Step<'a>,
    warnings: Vec<String>,
    name: Option<Value>,
    /// Why the step fails as things stand.
    obstacles: Vec<String>,
    /// Each thing, and whether it exists afterwards.
    effects: Vec<(Thing, bool)>,
    simulation: Option<Simulation<'a>>,
    unpredictable: bool,
}

impl<'a> Plan<'a> {
    /// The general form, for a preview that is not simply pending.
    pub fn new(preview: Outcome, step: impl FnOnce(&Host) -> CallResult<Outcome> + 'a) -> Plan<'a> {
        let (warnings, name, obstacles, effects, unpredictable) = Default::default();
        Plan {
            preview,
            rehearsal: None,
            simulation: None,
            step: Box::new(step),
            warnings,
            name,
            obstacles,
            effects,
            unpredictable,
        }
    }

    /// The host is as it should be.
    pub fn nothing(comment: impl Into<String>) -> Plan<'a> {
        Plan::report(Outcome::unchanged(comment))
    }

    /// There is nothing to do but report this, in either kind of run.
    pub fn report(outcome: Outcome) -> Plan<'a> {
        Plan::new(outcome.clone(), |_| Ok(outcome))
    }

    /// A dry run reports `comment` and `changes` as pending, and a real one takes `step`.
    pub fn change(
        comment: impl Into<String>,
        changes: Map,
        step: impl FnOnce(&Host) -> CallResult<Outcome> + 'a,
    ) -> Plan<'a> {
        Plan::new(Outcome::pending(comment, changes), step)
    }

    /// A real run fails with `reason`. A dry run reports pending, as Salt's does, with a warning that gives the reason.
    pub fn doomed(comment: impl Into<String>, changes: Map, reason: impl Into<String>) -> Plan<'a> {
        let reason = reason.into();
        let failure = fail(&reason);
        Plan::change(comment, changes, |_| failure).expect_failure(reason)
    }

    /// Turns any plan into a [doomed](Plan::doomed) one with the same preview, if there is a reason.
    pub fn doomed_by(self, reason: Option<String>) -> Plan<'a> {
        let Some(reason) = reason else { return self };
        let failure = fail(&reason);
        Plan { step: Box::new(|_| failure), ..self }.expect_failure(reason)
    }

    /// Keeps the step, and makes a dry run warn that it will fail.
    pub fn expect_failure(mut self, reason: impl Into<String>) -> Plan<'a> {
        self.obstacles.push(reason.into());
        self
    }

    /// Replaces the preview's comment, where Salt words a dry run differently.
    pub fn preview_comment(mut self, comment: impl Into<String>) -> Plan<'a> {
        self.preview.comment = comment.into();
        self
    }

    /// Replaces the preview with one that takes work which a real run must not do, such as a `test_name` command.
    pub fn preview_by(self, rehearsal: impl FnOnce() -> CallResult<Outcome> + 'a) -> Plan<'a> {
        Plan { rehearsal: Some(Box::new(rehearsal)), ..self }
    }

    /// A warning for either kind of run.
    pub fn warn(mut self, warning: impl Into<String>) -> Plan<'a> {
        self.warnings.push(warning.into());
        self
    }

    pub fn warn_in_preview(mut self, warning: impl Into<String>) -> Plan<'a> {
        self.preview.warnings.push(warning.into());
        self
    }

    /// Reports this in place of the chunk's name.
    pub fn named(self, name: impl Into<Value>) -> Plan<'a> {
        Plan { name: Some(name.into()), ..self }
    }

    /// Tells the later states of a dry run that the step makes this. A path implies the folders above it.
    pub fn creates(mut self, thing: Thing) -> Plan<'a> {
        self.effects.push((thing, true));
        self
    }

    /// Tells the later states of a dry run that the step removes this. A path implies all that is below it.
    pub fn removes(mut self, thing: Thing) -> Plan<'a> {
        self.effects.push((thing, false));
        self
    }

    /// Runs in a dry run, also of a step that fails part-way. It gives things, and whether each exists afterwards.
    pub(crate) fn simulated_by(self, simulation: impl FnOnce() -> Vec<(Thing, bool)> + 'a) -> Plan<'a> {
        Plan { simulation: Some(Box::new(simulation)), ..self }
    }

    /// The step can make things that nobody can list beforehand, as a command or a package's scripts can.
    pub fn unpredictable(self) -> Plan<'a> {
        Plan { unpredictable: true, ..self }
    }

    /// Takes the step.
    pub(crate) fn apply(self, host: &Host) -> Outcome {
        let mut outcome = (self.step)(host).unwrap_or_else(Outcome::from);
        outcome.warnings.extend(self.warnings);
        Outcome { name: outcome.name.or(self.name), ..outcome }
    }

    /// Gives the preview, and notes what the step would have done.
    pub(crate) fn preview(self, forecast: Option<&Forecast>) -> Outcome {
        let mut outcome = self.rehearsal.map_or(self.preview, |rehearse| rehearse().unwrap_or_else(Outcome::from));
        let uncertain = forecast.is_some_and(Forecast::is_uncertain);
        let proviso = if uncertain { ", unless an earlier command or package changes that" } else { "" };
        outcome.warnings.extend(self.warnings);
        outcome.warnings.extend(self.obstacles.iter().map(|reason| format!("A real run will fail{proviso}: {reason}")));
        if let Some(forecast) = forecast.filter(|_| outcome.verdict != Verdict::Failed)
            && (self.obstacles.is_empty() || uncertain)
        {
            forecast.record(self.effects, self.unpredictable);
        }
        if let Some((forecast, simulate)) = forecast.zip(self.simulation) {
            forecast.record(simulate(), false);
        }
        Outcome { name: outcome.name.or(self.name), ..outcome }
    }
}
