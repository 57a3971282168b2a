//! Plans whose step is still a closure. Nothing new uses them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_host::Host;
use natron_host::fs::{Attributes, Links};
use natron_model::{Call, CallResult, ResourceId, Verdict};
use natron_value::{Map, Value};

use super::{Actor, Observer, Outcome, Plan, Proposal, Simulator, fail};
use crate::files::Content;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Thing {
    File(PathBuf),
    Directory(PathBuf),
    Symlink(PathBuf),
    User(String),
    Group(String),
    Package(String),
    Other(&'static str, String),
}

impl Thing {
    fn id(&self) -> Result<ResourceId, &Path> {
        match self {
            Thing::File(path) | Thing::Directory(path) | Thing::Symlink(path) => Err(path),
            Thing::User(name) => Ok(ResourceId::new("user", name)),
            Thing::Group(name) => Ok(ResourceId::new("group", name)),
            Thing::Package(name) => Ok(ResourceId::new("package", name)),
            Thing::Other(kind, name) => Ok(ResourceId::new(kind, name)),
        }
    }

    fn record(&self, exists: bool, simulator: &Simulator<'_>) -> CallResult<()> {
        if exists && matches!(self, Thing::Package(_)) {
            simulator.note_unknown_changes();
        }
        let path = match self.id() {
            Ok(id) => {
                simulator.simulation.resources.lock().insert(id, exists.then(|| Arc::new(()) as _));
                return Ok(());
            }
            Err(path) => path,
        };
        match self {
            _ if !exists => simulator.remove_path(path),
            Thing::Directory(_) => simulator.make_dirs(path, Attributes::KEEP),
            _ if simulator.state.disk().node(path, Links::NoFollow)?.is_some() => Ok(()),
            Thing::Symlink(_) => simulator.symlink(path, Path::new("/dev/null"), Attributes::KEEP),
            _ => {
                simulator.make_dirs(path.parent().unwrap_or(path), Attributes::KEEP)?;
                simulator.write(path, Content::default(), Attributes::KEEP, Links::NoFollow)
            }
        }
    }
}

type Step<'a> = Box<dyn FnOnce(&Host) -> CallResult<Outcome> + 'a>;
type Simulate<'a> = Box<dyn FnOnce(&Simulator<'_>) + 'a>;

#[derive(Default)]
pub(crate) struct Closures<'a> {
    step: Option<Step<'a>>,
    rehearsal: Option<Box<dyn FnOnce() -> CallResult<Outcome> + 'a>>,
    effects: Vec<(Thing, bool)>,
    simulation: Option<Simulate<'a>>,
    unpredictable: bool,
}

impl<'a> Plan<'a> {
    pub fn new(preview: Outcome, step: impl FnOnce(&Host) -> CallResult<Outcome> + 'a) -> Plan<'a> {
        let mut plan = Proposal::new(preview, Outcome::unchanged("")).about_nothing();
        plan.closures.step = Some(Box::new(step));
        plan
    }

    pub fn nothing(comment: impl Into<String>) -> Plan<'a> {
        Plan::report(Outcome::unchanged(comment))
    }

    pub fn report(outcome: Outcome) -> Plan<'a> {
        Plan::new(outcome.clone(), |_| Ok(outcome))
    }

    pub fn change(
        comment: impl Into<String>,
        changes: Map,
        step: impl FnOnce(&Host) -> CallResult<Outcome> + 'a,
    ) -> Plan<'a> {
        Plan::new(Outcome::pending(comment, changes), step)
    }

    pub fn doomed(comment: impl Into<String>, changes: Map, reason: impl Into<String>) -> Plan<'a> {
        Plan::report(Outcome::pending(comment, changes)).doomed_by(Some(reason.into()))
    }

    pub fn doomed_by(mut self, reason: Option<String>) -> Plan<'a> {
        let Some(reason) = reason else { return self };
        let failure = fail(&reason);
        self.closures.step = Some(Box::new(|_| failure));
        self.expect_failure(reason)
    }

    pub fn expect_failure(mut self, reason: impl Into<String>) -> Plan<'a> {
        self.proposal.obstacles.push(reason.into());
        self
    }

    pub fn preview_comment(self, comment: impl Into<String>) -> Plan<'a> {
        Plan { proposal: self.proposal.preview_comment(comment), ..self }
    }

    pub fn preview_by(mut self, rehearsal: impl FnOnce() -> CallResult<Outcome> + 'a) -> Plan<'a> {
        self.closures.rehearsal = Some(Box::new(rehearsal));
        self
    }

    pub fn warn(self, warning: impl Into<String>) -> Plan<'a> {
        Plan { proposal: self.proposal.warn(warning), ..self }
    }

    pub fn warn_in_preview(self, warning: impl Into<String>) -> Plan<'a> {
        Plan { proposal: self.proposal.warn_in_preview(warning), ..self }
    }

    pub fn named(self, name: impl Into<Value>) -> Plan<'a> {
        Plan { proposal: self.proposal.named(name), ..self }
    }

    pub fn creates(mut self, thing: Thing) -> Plan<'a> {
        self.closures.effects.push((thing, true));
        self
    }

    pub fn removes(mut self, thing: Thing) -> Plan<'a> {
        self.closures.effects.push((thing, false));
        self
    }

    pub fn simulated_by(mut self, simulation: impl FnOnce(&Simulator<'_>) + 'a) -> Plan<'a> {
        self.closures.simulation = Some(Box::new(simulation));
        self
    }

    pub fn effects_by(self, effects: impl FnOnce() -> Vec<(Thing, bool)> + 'a) -> Plan<'a> {
        self.simulated_by(|simulator| {
            effects().iter().for_each(|(thing, exists)| drop(thing.record(*exists, simulator)))
        })
    }

    pub fn unpredictable(mut self) -> Plan<'a> {
        self.closures.unpredictable = true;
        self
    }

    pub(crate) fn apply(self, actor: &mut Actor<'_>) -> Outcome {
        match self.closures.step {
            Some(step) => self.proposal.done(step(actor.host).unwrap_or_else(Outcome::from)).apply(actor),
            None => self.proposal.apply(actor),
        }
    }

    pub(crate) fn preview(self, actor: &mut Actor<'_>, simulator: Option<&Simulator<'_>>) -> Outcome {
        let Plan { mut proposal, closures, .. } = self;
        if let Some(rehearse) = closures.rehearsal {
            proposal.preview = rehearse().unwrap_or_else(Outcome::from);
        }
        let is_clear = proposal.obstacles.is_empty();
        let outcome = proposal.preview(actor, simulator);
        let Some(simulator) = simulator else { return outcome };
        if outcome.verdict != Verdict::Failed && (is_clear || simulator.simulation.is_uncertain()) {
            let _ = closures.effects.iter().try_for_each(|(thing, exists)| thing.record(*exists, simulator));
            if closures.unpredictable {
                simulator.note_unknown_changes();
            }
        }
        if let Some(simulate) = closures.simulation {
            simulate(simulator);
        }
        outcome
    }
}

impl Observer<'_> {
    pub fn call(&self, call: Call) -> CallResult<Value> {
        Ok(self.run.executor.call(&call)?.value)
    }

    pub fn is_dry(&self) -> bool {
        self.simulation.is_some()
    }

    pub fn foresees(&self, thing: &Thing) -> Option<bool> {
        match thing.id() {
            Ok(id) => self.would_exist(&id),
            Err(path) => self.foresees_at(path).map(|made| made.as_ref() == Some(thing)),
        }
    }

    pub fn foresees_at(&self, path: &Path) -> Option<Option<Thing>> {
        let disk = self.disk();
        if !disk.is_simulated_at_or_below(path).ok()? {
            return None;
        }
        Some(disk.stat(path, Links::NoFollow).ok()?.map(|stat| match stat {
            _ if stat.is_dir() => Thing::Directory(path.into()),
            _ if stat.is_symlink() => Thing::Symlink(path.into()),
            _ => Thing::File(path.into()),
        }))
    }
}

pub fn call_on(host: &Host, state: Observer<'_>, call: &Call) -> CallResult {
    state.run.executor.call_on(host, call)
}
